//! The flags of upstream's controller that Berm has no use for.

use crate::args::unused::Flag::{Boolean, Valued};
use crate::args::unused::Unused;

pub const UNUSED: Unused = Unused {
    ignored: &[
        (
            "Berm has no workers to count",
            &[
                Valued("sandbox-concurrent-workers"),
                Valued("sandbox-claim-concurrent-workers"),
                Valued("sandbox-warm-pool-concurrent-workers"),
                Valued("sandbox-template-concurrent-workers"),
            ],
        ),
        (
            "Berm opens connections as it needs them",
            &[Boolean("separate-watch-connection"), Valued("api-connections")],
        ),
        (
            "it tunes a mechanism that Berm does not have",
            &[
                Boolean("cache-label-selectors"),
                Boolean("disable-claim-observability-annotations"),
                Valued("sandbox-warm-pool-unschedulable-recheck-interval"),
                Valued("sandbox-write-behind-window"),
            ],
        ),
        (
            "Berm always counts its requests, in berm_api_requests_total",
            &[Boolean("enable-rest-client-metrics")],
        ),
        (
            "Berm has no Go profiler",
            &[
                Boolean("enable-pprof"),
                Boolean("enable-pprof-debug"),
                Valued("pprof-block-profile-rate"),
                Valued("pprof-mutex-profile-fraction"),
            ],
        ),
        (
            "Berm serves only v1beta1, and has no conversion webhook",
            &[
                Boolean("enable-webhook"),
                Boolean("manage-webhook-certs"),
                Valued("webhook-port"),
                Valued("webhook-cert-dir"),
                Valued("webhook-cert-name"),
                Valued("webhook-key-name"),
                Valued("webhook-service-name"),
                Valued("webhook-namespace"),
            ],
        ),
        (
            "Berm logs times in RFC 3339, and no stack traces",
            &[Valued("zap-stacktrace-level"), Valued("zap-time-encoding")],
        ),
    ],
    refused: &[(
        "Berm serves metrics over plain HTTP only. Put a TLS proxy in front of it, and drop this flag",
        &[
            Boolean("metrics-secure-serving"),
            Valued("metrics-cert-dir"),
            Valued("tls-min-version"),
            Valued("tls-cipher-suites"),
        ],
    )],
};
