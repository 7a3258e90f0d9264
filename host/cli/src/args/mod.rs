//! The command line. A flag that means the same as one of upstream's has the same name.

mod plugins;
mod spelling;
#[cfg(test)]
mod tests;
mod tuning;
mod upstream;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use berm_cluster::preflight::Reach;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;

pub use self::plugins::{LimitArgs, PluginArgs};
pub use self::spelling::go_boolean;
pub use self::tuning::Tuning;
use crate::explain::ExplainArgs;
use crate::logging::Logging;
use crate::policy::PolicyCommand;
use crate::values::{self, BindAddress};

#[derive(Debug, Parser)]
#[command(name = "berm", version, about, long_about = None, after_help = include_str!("help/berm.txt"))]
pub enum Command {
    /// Run the controller, on the cluster that KUBECONFIG names or the one it is in
    #[command(after_help = include_str!("help/run.txt"))]
    Run(Box<RunArgs>),
    /// Print the four CustomResourceDefinitions, for `kubectl apply -f -`
    Crds,
    /// Run a local control plane, a simulated node and the controller, until Ctrl-C
    Local(Box<LocalArgs>),
    /// Say why a claim, Sandbox or pool is as it is, and what happens next
    #[command(after_help = include_str!("help/explain.txt"))]
    Explain(Box<ExplainArgs>),
    /// Write, test and ship policies
    #[command(subcommand, after_help = include_str!("help/policy.txt"))]
    Policy(PolicyCommand),
    /// Print a script that completes these commands in your shell
    #[command(after_help = include_str!("help/completions.txt"))]
    Completions { shell: Shell },
    /// The child process in which the controller compiles a plugin
    #[command(hide = true)]
    CompilePlugin,
}

#[derive(Debug, Args)]
#[command(args_override_self = true, mut_args = spelling::go_boolean)]
pub struct RunArgs {
    /// Print what the controller would change, write nothing, and exit
    #[arg(long)]
    pub dry_run: bool,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<OsString>,

    /// Serve only this namespace [default: all]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub namespace: Option<String>,

    /// Read policy ConfigMaps from this namespace [default: the controller's own]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub policy_namespace: Option<String>,

    /// Act only while holding the leader Lease
    #[arg(long, default_value = "true")]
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

    /// Read the ConfigMap agent-sandbox-config from this namespace [default: that of the policies]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub config_namespace: Option<String>,

    /// Where agent-sandbox-config is mounted, if it is
    #[arg(long, value_name = "DIRECTORY", default_value = "/etc/sandbox-config")]
    pub config_dir: Option<PathBuf>,

    /// Append each policy decision to this file as a JSON line, for `berm policy replay`. - is standard output
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,

    /// Send spans for the claims and Sandboxes that carry a trace annotation, by OTLP over HTTP to
    /// OTEL_EXPORTER_OTLP_ENDPOINT
    #[arg(long)]
    pub enable_tracing: bool,

    /// Print the version and exit
    #[arg(long)]
    pub version: bool,

    #[command(flatten)]
    pub tuning: Tuning,

    #[command(flatten)]
    pub logging: Logging,

    #[command(flatten)]
    pub plugins: PluginArgs,

    /// The names of the flags on the command line.
    #[arg(skip)]
    pub given: BTreeSet<String>,
}

#[derive(Debug, Args)]
#[command(args_override_self = true, mut_args = spelling::go_boolean)]
pub struct LocalArgs {
    /// Serve /metrics here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    pub metrics_bind_address: BindAddress,

    /// Append each policy decision to this file as a JSON line, for `berm policy replay`. - is standard output
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,

    /// Also run Valkey, as the session store
    #[arg(long)]
    pub sessions: bool,

    #[command(flatten)]
    pub tuning: Tuning,

    #[command(flatten)]
    pub plugins: PluginArgs,
}

impl Command {
    /// `words` starts with the program's name.
    pub fn read(words: impl IntoIterator<Item: Into<OsString>>) -> Result<Command, clap::Error> {
        let definition = Command::definition();
        let words = spelling::normalize(words, &definition);
        let matches = definition.try_get_matches_from(words)?;
        let mut command = Command::from_arg_matches(&matches)?;
        let given = matches.subcommand().into_iter().flat_map(|(_, flags)| {
            let ids = flags.ids().map(clap::Id::as_str);
            ids.filter(|id| flags.value_source(id) == Some(ValueSource::CommandLine))
                .map(|id| id.replace('_', "-"))
        });
        match &mut command {
            Command::Run(args) => args.given = given.collect(),
            Command::Explain(args) => args.given = given.collect(),
            _ => {}
        }
        Ok(command)
    }

    /// Leaves out upstream's flags that do nothing.
    pub fn completions(shell: Shell) -> String {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Command::command(), "berm", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }

    fn definition() -> clap::Command {
        Command::command().mut_subcommand("run", upstream::add_flags)
    }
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
            read_only: self.dry_run,
        }
    }

    /// The flags that were given and do nothing here, each with the reason.
    pub fn ignored(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.given.iter().filter_map(|flag| Some((flag.as_str(), upstream::why_ignored(flag)?)))
    }
}
