//! The `berm` binary: arguments, wiring and output.

mod args;
mod controller;
mod dry_run;
mod endpoints;
mod local;
mod logging;
mod policies;
mod policy;
mod settings;
mod signals;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use berm_cluster::Connection;
use tokio_util::sync::CancellationToken;

use crate::args::{Command, RunArgs};
use crate::logging::Logging;

fn main() -> ExitCode {
    let outcome = match Command::read(std::env::args_os()).unwrap_or_else(|error| error.exit()) {
        Command::Run(args) if args.version => print(concat!("berm ", env!("CARGO_PKG_VERSION"), "\n")),
        Command::Run(args) => until_signalled(args.logging.clone(), |stop| run(*args, stop)),
        Command::Local(args) => until_signalled(Logging::default(), |stop| local::run(*args, stop)),
        Command::Policy(command) => policy::run(command),
        Command::Crds => print_crds(),
        Command::Completions { shell } => print(&Command::completions(shell)),
        Command::CompilePlugin => berm_policy::compile_child(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Runs a long-lived command, which must end once its token is cancelled.
fn until_signalled<F: Future<Output = Result<()>>>(
    logging: Logging,
    command: impl FnOnce(CancellationToken) -> F,
) -> Result<()> {
    logging.start();
    let runtime = tokio::runtime::Runtime::new().context("cannot start the async runtime")?;
    let outcome = runtime.block_on(async { command(signals::stop_token()?).await });
    // A plain drop would wait for blocking work, such as a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}

async fn run(args: RunArgs, stop: CancellationToken) -> Result<()> {
    args.ignored().for_each(|(flag, why)| tracing::info!("Ignoring --{flag}: {why}"));
    let connection = match args.kubeconfig.as_ref().filter(|path| !path.is_empty()) {
        Some(path) => Connection::from_kubeconfig(path.as_ref()).await.context("--kubeconfig is unusable")?,
        None => Connection::from_environment().await?,
    };
    if args.dry_run {
        dry_run::run(connection, args, stop).await
    } else {
        controller::run(connection, args, <_>::default(), stop).await
    }
}

fn print_crds() -> Result<()> {
    print(&serde_saphyr::to_string_multiple(&berm_cluster::crds())?)
}

/// Unlike `print!`, it does not panic when the reader has had enough, as `head` soon has.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}
