//! The command line. A flag that means the same as one of upstream's has the same name.

use std::time::Duration;

use berm_cluster::preflight::Reach;
use berm_core::Config;
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, Parser};

use crate::values::{self, BindAddress};

#[derive(Debug, Parser)]
#[command(name = "berm", version, about, long_about = None)]
pub enum Command {
    /// Run the controller, on the cluster that KUBECONFIG names or the one it is in
    Run(RunArgs),
    /// Print the four CustomResourceDefinitions, for `kubectl apply -f -`
    Crds,
    /// Run a local control plane, a simulated node and the controller, until Ctrl-C
    Local(LocalArgs),
    /// The child process in which the controller compiles a plugin
    #[command(hide = true)]
    CompilePlugin,
}

#[derive(Debug, Args)]
#[command(args_override_self = true, mut_arg("leader_elect", on_by_default))]
pub struct RunArgs {
    /// Serve only this namespace [default: all]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub namespace: Option<String>,

    /// Read policy ConfigMaps from this namespace [default: the controller's own]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub policy_namespace: Option<String>,

    /// Act only while holding the leader Lease
    #[arg(long)]
    pub leader_elect: bool,

    /// Keep the leader Lease in this namespace [default: the controller's own]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub leader_election_namespace: Option<String>,

    /// Serve /metrics here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_bind_address: BindAddress,

    /// Serve /healthz and /readyz here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub health_probe_bind_address: BindAddress,

    /// Keep session records in this Valkey or Redis: redis://HOST[:PORT], or rediss:// for TLS.
    /// The password comes from BERM_SESSION_STORE_PASSWORD
    // Checked later, since clap would quote a bad URL with any password in it.
    #[arg(long, value_name = "URL")]
    pub session_store: Option<String>,

    #[command(flatten)]
    pub tuning: Tuning,
}

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub struct LocalArgs {
    /// Serve /metrics here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    pub metrics_bind_address: BindAddress,

    /// Also run Valkey, as the session store
    #[arg(long)]
    pub sessions: bool,

    #[command(flatten)]
    pub tuning: Tuning,
}

#[derive(Debug, Args)]
#[command(mut_arg("extensions", on_by_default))]
#[expect(clippy::duplicated_attributes, reason = "the two differ in the flag that they name")]
#[command(mut_arg("enable_warm_pool_eviction", on_by_default))]
pub struct Tuning {
    /// Serve templates, pools and claims as well as Sandboxes
    #[arg(long)]
    extensions: bool,

    /// The most members that a scale policy may ask for, unless the pool itself allows more
    #[arg(long, value_name = "COUNT", default_value_t = Config::default().max_pool_size)]
    max_pool_size: u32,

    /// The destructive verdicts a second that each policy may have carried out, after a short burst
    #[arg(long, value_name = "RATE", value_parser = values::rate)]
    #[arg(default_value_t = Config::default().destructive_verdict_rate)]
    destructive_verdict_rate: f64,

    /// How long a pool member may take to turn Ready, unless its pool says otherwise
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration, default_value = "5m")]
    sandbox_warm_pool_readiness_grace_period: Duration,

    /// How long a claim waits for a member that has no address yet, before it starts cold
    #[arg(long, value_name = "DURATION", value_parser = values::duration, default_value = "2s")]
    sandbox_claim_warm_candidate_grace_period: Duration,

    /// Tell the cluster autoscaler that it may evict pool members
    #[arg(long)]
    enable_warm_pool_eviction: bool,
}

/// A Go-style boolean: `--flag`, `--flag=true` or `--flag=false`.
fn on_by_default(flag: Arg) -> Arg {
    flag.action(ArgAction::Set)
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
        .num_args(0..=1)
        .default_value("true")
        .default_missing_value("true")
}

impl RunArgs {
    /// `own_namespace` is the pod's, or that of the kubeconfig's context.
    pub fn reach(&self, own_namespace: &str) -> Reach {
        let given = |flag: &Option<String>| flag.clone().filter(|name| !name.is_empty());
        let or_own = |flag| given(flag).unwrap_or_else(|| own_namespace.to_owned());
        Reach {
            namespace: given(&self.namespace),
            policy_namespace: or_own(&self.policy_namespace),
            lease_namespace: self.leader_elect.then(|| or_own(&self.leader_election_namespace)),
            extensions: self.tuning.extensions,
        }
    }
}

impl Tuning {
    pub fn config(&self, seed: u64) -> Config {
        Config {
            max_pool_size: self.max_pool_size,
            destructive_verdict_rate: self.destructive_verdict_rate,
            grace_period: self.sandbox_warm_pool_readiness_grace_period,
            candidate_grace_period: self.sandbox_claim_warm_candidate_grace_period,
            pool_eviction: self.enable_warm_pool_eviction,
            extensions: self.extensions,
            seed,
            ..Config::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn run(flags: &str) -> Result<RunArgs, clap::Error> {
        match Command::try_parse_from(["berm", "run"].into_iter().chain(flags.split_whitespace()))? {
            Command::Run(args) => Ok(args),
            other => panic!("parsed as {other:?}"),
        }
    }

    #[test]
    fn the_defaults_are_those_of_the_core_and_of_upstream() {
        let args = run("").unwrap();
        assert_eq!(args.tuning.config(0), Config::default());
        assert_eq!(args.metrics_bind_address, BindAddress::EveryInterface { port: 8080 });
        assert_eq!(args.health_probe_bind_address, BindAddress::EveryInterface { port: 8081 });
    }

    #[test]
    fn each_tuning_flag_reaches_the_core() {
        let args = run("--extensions=false --max-pool-size 7 --destructive-verdict-rate=0.5 \
             --sandbox-warm-pool-readiness-grace-period=1m30s --sandbox-claim-warm-candidate-grace-period=0 \
             --enable-warm-pool-eviction=false");
        let expected = Config {
            max_pool_size: 7,
            destructive_verdict_rate: 0.5,
            grace_period: Duration::from_secs(90),
            candidate_grace_period: Duration::ZERO,
            pool_eviction: false,
            extensions: false,
            seed: 9,
            ..Config::default()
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
            let reach = run(flags).unwrap().reach("own");
            (reach.namespace, reach.policy_namespace, reach.lease_namespace)
        };
        let defaults = (None, "own".into(), Some("own".into()));
        assert_eq!(namespaces(""), defaults);
        assert_eq!(namespaces("--namespace= --policy-namespace= --leader-election-namespace="), defaults);
        assert_eq!(
            namespaces("--namespace=a --policy-namespace=b --leader-election-namespace=c"),
            (Some("a".into()), "b".into(), Some("c".into()))
        );
        assert_eq!(namespaces("--leader-elect=false --leader-election-namespace=c").2, None);
    }

    #[test]
    fn a_bad_value_is_refused_under_the_name_of_its_flag() {
        for (flag, value) in [
            ("--namespace", "a,b"),
            ("--policy-namespace", "Team/a"),
            ("--leader-elect", "maybe"),
            ("--metrics-bind-address", "8080"),
            ("--max-pool-size", "-1"),
            ("--destructive-verdict-rate", "0"),
            ("--destructive-verdict-rate", "NaN"),
            ("--sandbox-warm-pool-readiness-grace-period", "0s"),
        ] {
            let error = run(&format!("{flag}={value}")).unwrap_err().to_string();
            assert!(error.contains(flag) && error.contains(value), "{error}");
        }
    }

    #[test]
    fn the_docs_name_every_flag() {
        let docs = include_str!("../../../docs/commands.md");
        for flag in Command::command().get_subcommands().flat_map(clap::Command::get_arguments) {
            let name = flag.get_long().unwrap();
            assert!(docs.contains(&format!("`--{name}`")), "docs/commands.md lacks --{name}");
        }
    }
}
