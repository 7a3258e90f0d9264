//! The `berm` binary: arguments, wiring and output.

mod args;
mod controller;
mod dry_run;
mod endpoints;
mod explain;
mod local;
mod logging;
mod output;
mod plugin_host;
mod policy;
mod settings;
mod signals;
mod values;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use berm_cluster::Connection;
use tokio_util::sync::CancellationToken;

use crate::args::{Command, RunArgs};
use crate::logging::Logging;
use crate::output::print;

fn main() -> ExitCode {
    let outcome = match Command::read(std::env::args_os()).unwrap_or_else(|error| error.exit()) {
        Command::Run(args) if args.version => print(concat!("berm ", env!("CARGO_PKG_VERSION"), "\n")),
        Command::Run(args) => until_signalled(args.logging.clone(), |stop| run(*args, stop)),
        Command::Local(args) => until_signalled(Logging::default(), |stop| local::run(*args, stop)),
        Command::Explain(args) => block_on(explain::run(*args)),
        Command::Policy(command) => policy::run(command),
        Command::Crds => print_crds(),
        Command::Completions { shell } => print(&Command::completions(shell)),
        Command::CompilePlugin => berm_policy::compile_child(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            if error.is::<policy::Changed>() { ExitCode::from(3) } else { ExitCode::FAILURE }
        }
    }
}

/// Runs a long-lived command, which must end once its token is cancelled.
fn until_signalled<F: Future<Output = Result<()>>>(
    logging: Logging,
    command: impl FnOnce(CancellationToken) -> F,
) -> Result<()> {
    logging.start();
    block_on(async { command(signals::stop_token()?).await })
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    // The core is serial, so more threads would add only hand-overs and heaps. Plugins have their own.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the async runtime")?;
    let outcome = runtime.block_on(command);
    // A plain drop would wait for blocking work, such as a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}

async fn run(args: RunArgs, stop: CancellationToken) -> Result<()> {
    args.ignored().for_each(|(flag, why)| tracing::info!("Ignoring --{flag}: {why}"));
    let connection = connect(args.kubeconfig.as_deref().map(Path::new)).await?;
    if args.dry_run {
        dry_run::run(connection, args, stop).await
    } else {
        controller::run(connection, args, <_>::default(), stop).await
    }
}

async fn connect(kubeconfig: Option<&Path>) -> Result<Connection> {
    match kubeconfig.filter(|path| !path.as_os_str().is_empty()) {
        Some(path) => Connection::from_kubeconfig(path).await.context("--kubeconfig is unusable"),
        None => Connection::from_environment().await,
    }
}

fn print_crds() -> Result<()> {
    print(&serde_saphyr::to_string_multiple(&berm_cluster::crds())?)
}
