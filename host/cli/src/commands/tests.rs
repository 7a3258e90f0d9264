use std::collections::BTreeSet;
use std::time::Duration;

use berm_cluster::RateLimit;
use berm_core::Config;
use berm_core::view::Kind;

use super::*;
use crate::args::Tuning;
use crate::args::values::BindAddress;

fn run(flags: &str) -> Result<RunArgs, clap::Error> {
    match Command::read(["berm", "run"].into_iter().chain(flags.split_whitespace()))? {
        Command::Run(args) => Ok(*args),
        other => panic!("parsed as {other:?}"),
    }
}

/// The core's own has no node labels, since it would then wait for a watch.
fn defaults() -> Config {
    let node_labels = [
        "topology.kubernetes.io/zone",
        "node.kubernetes.io/instance-type",
        "karpenter.sh/capacity-type",
        "eks.amazonaws.com/capacityType",
        "cloud.google.com/gke-spot",
        "cloud.google.com/gke-preemptible",
        "kubernetes.azure.com/scalesetpriority",
    ];
    Config { node_labels: node_labels.map(Into::into).into(), ..Config::default() }
}

#[test]
fn the_defaults_are_those_of_the_core_and_of_upstream() {
    let args = run("").unwrap();
    assert_eq!(args.tuning.config(0), defaults());
    assert_eq!(args.metrics_bind_address, BindAddress::EveryInterface { port: 8080 });
    assert_eq!(args.health_probe_bind_address, BindAddress::EveryInterface { port: 8081 });
}

#[test]
fn each_tuning_flag_reaches_the_core() {
    let args = run("--extensions=false --max-pool-size 7 --destructive-verdict-rate=0.5 \
         --sandbox-warm-pool-readiness-grace-period=1m30s --sandbox-claim-warm-candidate-grace-period=0 \
         --enable-warm-pool-eviction=false --cluster-domain=k8s.example. --allowed-label-domains=a.io,B.io \
         --sandbox-warm-pool-max-batch-size=3 --sandbox-warm-pool-max-refill-rate=4 --sandbox-warm-pool-replenish-delay=2s");
    let expected = Config {
        max_pool_size: 7,
        destructive_verdict_rate: 0.5,
        grace_period: Duration::from_secs(90),
        candidate_grace_period: Duration::ZERO,
        pool_eviction: false,
        max_batch: 3,
        refill_interval: Duration::from_millis(250),
        replenish_delay: Duration::from_secs(2),
        cluster_domain: "k8s.example".into(),
        label_domains: vec!["a.io".into(), "b.io".into()],
        extensions: false,
        seed: 9,
        ..defaults()
    };
    assert_eq!(args.unwrap().tuning.config(9), expected);
}

#[test]
fn booleans_take_the_forms_of_go_and_the_last_one_counts() {
    for (flags, expected) in [
        ("--leader-elect --extensions", true),
        ("--leader-elect=false", false),
        ("--leader-elect false", false),
        ("--leader-elect=0", false),
        ("--leader-elect=false --leader-elect=true", true),
    ] {
        assert_eq!(run(flags).unwrap().leader_elect, expected, "{flags}");
    }
}

#[test]
fn namespaces_that_are_unset_or_empty_take_their_defaults() {
    let namespaces = |flags| {
        let scope = run(flags).unwrap().scope("own");
        (scope.namespaces.to_string(), scope.policy_namespace, scope.lease_namespace)
    };
    let defaults = ("(all)".into(), "own".into(), Some("own".into()));
    assert_eq!(namespaces(""), defaults);
    assert_eq!(namespaces("--namespace= --policy-namespace= --leader-election-namespace="), defaults);
    assert_eq!(
        namespaces("--namespace=a --policy-namespace=b --leader-election-namespace=c"),
        ("a".into(), "b".into(), Some("c".into()))
    );
    assert_eq!(namespaces("--leader-elect=false --leader-election-namespace=c").2, None);
}

#[test]
fn a_bad_value_is_refused_under_the_name_of_its_flag() {
    for (flag, value) in [
        ("--namespace", "a,B"),
        ("--policy-namespace", "Team/a"),
        ("--leader-elect", "maybe"),
        ("--metrics-bind-address", "8080"),
        ("--max-pool-size", "-1"),
        ("--cluster-domain", "a/b"),
        ("--allowed-label-domains", "a.io,*.b.io"),
        ("--allowed-label-domains", ","),
        ("--sandbox-warm-pool-max-batch-size", "0"),
        ("--sandbox-warm-pool-max-refill-rate", "-1"),
        ("--kube-api-qps", "inf"),
        ("--kube-api-burst", "0"),
        ("--zap-log-level", "loud"),
        ("--metrics-secure-serving", "true"),
        ("--metrics-cert-dir", "/certs"),
        ("--tls-min-version", "VersionTLS13"),
        ("--tls-cipher-suites", "TLS_AES_128_GCM_SHA256"),
        ("--destructive-verdict-rate", "0"),
        ("--destructive-verdict-rate", "NaN"),
        ("--sandbox-warm-pool-readiness-grace-period", "0s"),
    ] {
        let error = run(&format!("{flag}={value}")).unwrap_err().to_string();
        assert!(error.contains(flag) && error.contains(value), "{error}");
    }
}

#[test]
fn upstreams_arguments_start_run_as_they_are() {
    let words = "berm -leader-elect=false -extensions -kube-api-qps -1 -enable-pprof --webhook-port 9443 \
         -metrics-secure-serving=false --tls-min-version= -cluster-domain extensions";
    let Ok(Command::Run(args)) = Command::read(words.split(' ')) else { panic!("not run") };
    assert!(!args.leader_elect && args.tuning.rate_limit().is_none());
    assert_eq!(args.tuning.config(0).cluster_domain, "extensions");
    assert_eq!(Vec::from_iter(args.ignored().map(|(flag, _)| flag)), ["enable-pprof", "webhook-port"]);
    assert!(run("-version").unwrap().version);
    assert!(run("--metrics-secure-serving").is_err() && run("--no-such-flag").is_err());
}

#[test]
fn a_setting_changes_its_own_flag_and_no_other() {
    let mut tuning = run("--max-pool-size=7 --disable-claim-events --kube-api-burst=3").unwrap().tuning;
    assert!(
        tuning.set("kube-api-qps", "0").unwrap() && tuning.set("disable-sandbox-events", "true").unwrap()
    );
    assert!(!tuning.set("extensions", "false").unwrap() && !tuning.set("help", "x").unwrap());
    assert_eq!(tuning.config(0), Config { max_pool_size: 7, ..defaults() });
    assert_eq!(tuning.rate_limit(), Some(RateLimit { interval: Duration::from_millis(200), burst: 3 }));
    assert_eq!(tuning.muted(), [Kind::Claim, Kind::Sandbox]);
}

#[test]
fn the_docs_name_every_flag() {
    let docs =
        concat!(include_str!("../../../../docs/commands.md"), include_str!("../../../../docs/scaling.md"),);
    let docs = [docs, include_str!("../../../../docs/router.md")].concat();
    let berm = Command::definition();
    let commands = berm.get_subcommands().flat_map(|command| command.get_subcommands().chain([command]));
    for name in commands.flat_map(clap::Command::get_arguments).filter_map(clap::Arg::get_long) {
        assert!(docs.contains(&format!("`--{name}`")), "the docs lack --{name}");
    }
}

#[test]
fn the_chart_takes_just_the_flags_that_its_config_map_can_set() {
    let schema: serde_json::Value =
        serde_json::from_str(include_str!("../../../../charts/berm/values.schema.json")).unwrap();
    let in_chart = schema["properties"]["config"]["properties"].as_object().unwrap();
    let command = <Tuning as clap::Args>::augment_args(clap::Command::new(""));
    let flags = command.get_arguments().filter_map(clap::Arg::get_long).filter(|flag| *flag != "extensions");
    assert_eq!(BTreeSet::from_iter(in_chart.keys().map(String::as_str)), BTreeSet::from_iter(flags));
}

#[test]
fn the_router_takes_upstreams_arguments_and_refuses_what_it_leaves_out_by_name() {
    let router =
        |flags: &str| match Command::read(["berm", "router"].into_iter().chain(flags.split_whitespace())) {
            Ok(Command::Router(args)) => Ok(args.options()),
            other => Err(other.unwrap_err().to_string()),
        };
    let options = router(
        "-authz-mode rbac -cache-enabled=true -cache-namespace=a -mtls-mode=off --authz-tokenreview-audiences=",
    );
    let options = options.unwrap();
    assert_eq!(
        (options.namespaces.to_string(), options.authz.audiences),
        ("a".into(), vec!["berm.dev/router".into()])
    );
    assert!(router("").err().unwrap().contains("--authz-mode"));
    for (flag, value) in [
        ("--authz-mode", "scoped-token"),
        ("--path-routing-prefix", "/s"),
        ("--authz-cookie-name", "token"),
        ("--mtls-mode", "required"),
        ("--controller", "berm"),
        ("--hold-timeout", "50"),
    ] {
        let error = router(&format!("--authz-mode=rbac {flag}={value}")).err().unwrap();
        assert!(error.contains(flag) && error.contains(value), "{error}");
    }
}
