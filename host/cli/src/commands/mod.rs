//! The command line, with a module for each command.

mod explain;
mod local;
mod local_router;
mod policy;
mod rollout;
mod router;
mod run;
mod status;
#[cfg(test)]
mod tests;

use std::ffi::OsString;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;

use self::explain::ExplainArgs;
use self::local::LocalArgs;
pub use self::policy::Changed;
use self::policy::PolicyCommand;
pub use self::rollout::RolledBack;
use self::rollout::RolloutCommand;
use self::router::RouterArgs;
use self::run::RunArgs;
use self::status::StatusArgs;
use crate::args::go_syntax;
use crate::logging::Logging;
use crate::output::print;
use crate::runtime::{block_on, until_signalled};

#[derive(Debug, Parser)]
#[command(name = "berm", version, about, long_about = None, after_help = include_str!("help/berm.txt"))]
pub enum Command {
    /// Run the controller, on the cluster that KUBECONFIG names or the one it is in
    #[command(after_help = include_str!("help/run.txt"))]
    Run(Box<RunArgs>),
    /// Run the router, which forwards the SDKs' requests to sandboxes and wakes those that sleep
    #[command(after_help = include_str!("help/router.txt"))]
    Router(Box<RouterArgs>),
    /// Print the four CustomResourceDefinitions, for `kubectl apply -f -`
    Crds,
    /// Run a local control plane, a simulated node, the controller and a router, until Ctrl-C
    Local(Box<LocalArgs>),
    /// Show the pools, the waiting claims and the policies on one screen
    Status(StatusArgs),
    /// Say why a claim, Sandbox or pool is as it is, and what happens next
    #[command(after_help = include_str!("help/explain.txt"))]
    Explain(Box<ExplainArgs>),
    /// Follow the gradual rollout of a pool's template
    #[command(subcommand)]
    Rollout(RolloutCommand),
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

impl Command {
    /// `words` starts with the program's name.
    pub fn read(words: impl IntoIterator<Item: Into<OsString>>) -> Result<Command, clap::Error> {
        let definition = Command::definition();
        let words = go_syntax::normalize(words, &definition);
        let matches = definition.try_get_matches_from(words)?;
        let mut command = Command::from_arg_matches(&matches)?;
        let subcommands = std::iter::successors(matches.subcommand(), |(_, flags)| flags.subcommand());
        let given = subcommands.flat_map(|(_, flags)| {
            let ids = flags.ids().map(clap::Id::as_str);
            ids.filter(|id| flags.value_source(id) == Some(ValueSource::CommandLine))
                .map(|id| id.replace('_', "-"))
        });
        match &mut command {
            Command::Run(args) => args.given = given.collect(),
            Command::Router(args) => args.given = given.collect(),
            Command::Explain(args) => args.given = given.collect(),
            Command::Policy(PolicyCommand::Plan(args)) => args.given = given.collect(),
            _ => {}
        }
        Ok(command)
    }

    pub fn run(self) -> Result<()> {
        match self {
            Command::Run(args) if args.version => print(concat!("berm ", env!("CARGO_PKG_VERSION"), "\n")),
            Command::Run(args) => until_signalled(args.logging.clone(), |stop| run::run(*args, stop)),
            Command::Router(args) => until_signalled(args.logging.clone(), |stop| router::run(*args, stop)),
            Command::Local(args) => until_signalled(Logging::default(), |stop| local::run(*args, stop)),
            Command::Explain(args) => block_on(explain::run(*args)),
            Command::Status(args) => block_on(status::run(args)),
            Command::Rollout(command) => block_on(rollout::run(command)),
            Command::Policy(command) => policy::run(command),
            Command::Crds => print(&serde_saphyr::to_string_multiple(&berm_cluster::crds())?),
            Command::Completions { shell } => print(&Command::completions(shell)),
            Command::CompilePlugin => berm_policy::compile_child(),
        }
    }

    /// Leaves out upstream's flags that do nothing.
    fn completions(shell: Shell) -> String {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Command::command(), "berm", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }

    fn definition() -> clap::Command {
        Command::command()
            .mut_subcommand("run", |command| run::upstream::UNUSED.add_to(command))
            .mut_subcommand("router", |command| router::upstream::UNUSED.add_to(command))
    }
}
