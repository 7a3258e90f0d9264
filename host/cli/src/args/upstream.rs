//! Upstream's flags that do nothing in Berm. They are hidden, and there so that its arguments carry over.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};

use super::spelling::go_boolean;

struct Ignored {
    why: &'static str,
    switches: &'static [&'static str],
    valued: &'static [&'static str],
}

const IGNORED: [Ignored; 7] = [
    Ignored {
        why: "Berm has no workers to count",
        switches: &[],
        valued: &[
            "sandbox-concurrent-workers",
            "sandbox-claim-concurrent-workers",
            "sandbox-warm-pool-concurrent-workers",
            "sandbox-template-concurrent-workers",
        ],
    },
    Ignored {
        why: "Berm opens connections as it needs them",
        switches: &["separate-watch-connection"],
        valued: &["api-connections"],
    },
    Ignored {
        why: "it tunes a mechanism that Berm does not have",
        switches: &["cache-label-selectors", "disable-claim-observability-annotations"],
        valued: &["sandbox-warm-pool-unschedulable-recheck-interval", "sandbox-write-behind-window"],
    },
    Ignored {
        why: "Berm always counts its requests, in berm_api_requests_total",
        switches: &["enable-rest-client-metrics"],
        valued: &[],
    },
    Ignored {
        why: "Berm has no Go profiler",
        switches: &["enable-pprof", "enable-pprof-debug"],
        valued: &["pprof-block-profile-rate", "pprof-mutex-profile-fraction"],
    },
    Ignored {
        why: "Berm serves only v1beta1, and has no conversion webhook",
        switches: &["enable-webhook", "manage-webhook-certs"],
        valued: &[
            "webhook-port",
            "webhook-cert-dir",
            "webhook-cert-name",
            "webhook-key-name",
            "webhook-service-name",
            "webhook-namespace",
        ],
    },
    Ignored {
        why: "Berm logs times in RFC 3339, and no stack traces",
        switches: &[],
        valued: &["zap-stacktrace-level", "zap-time-encoding"],
    },
];

const SECURE_SERVING: &str = "metrics-secure-serving";
const TLS_SETTINGS: [&str; 3] = ["metrics-cert-dir", "tls-min-version", "tls-cipher-suites"];
const NO_TLS: &str =
    "Berm serves metrics over plain HTTP only. Put a TLS proxy in front of it, and drop this flag";

pub(super) fn add_flags(run: Command) -> Command {
    let flag = |name: &'static str| Arg::new(name).long(name).hide(true);
    let switch = |name| go_boolean(flag(name).action(ArgAction::SetTrue));
    let ignored = IGNORED.iter().flat_map(|group| {
        let valued = group.valued.iter().map(|name| flag(name).allow_negative_numbers(true));
        group.switches.iter().map(|name| switch(name)).chain(valued)
    });
    let only_false = clap::builder::TypedValueParser::try_map(BoolishValueParser::new(), refuse_if);
    run.args(ignored)
        .arg(switch(SECURE_SERVING).value_parser(only_false))
        .args(TLS_SETTINGS.map(|name| flag(name).value_parser(|text: &str| refuse_if(!text.is_empty()))))
}

fn refuse_if(asks_for_tls: bool) -> Result<bool, &'static str> {
    if asks_for_tls { Err(NO_TLS) } else { Ok(false) }
}

/// Why a flag is ignored, if it is.
pub(super) fn why_ignored(flag: &str) -> Option<&'static str> {
    let group = IGNORED.iter().find(|group| group.switches.contains(&flag) || group.valued.contains(&flag));
    group.map(|group| group.why)
}
