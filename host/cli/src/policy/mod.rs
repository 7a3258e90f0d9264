//! `berm policy …`: the plugin author's loop.

mod apply;
mod build;
mod cluster;
mod folder;
mod list;
mod new;
mod project;
mod push;
mod test;

use anyhow::{Context, Result};
use clap::Subcommand;

#[derive(Debug, Subcommand)]
pub enum PolicyCommand {
    /// Write a small working plugin, with its policy.yaml, cases and SDK
    New(new::NewArgs),
    /// Compile a plugin's source to plugin.wasm
    Build(build::BuildArgs),
    /// Run a policy's cases through the controller's own plugin host
    Test(Box<test::TestArgs>),
    /// Write a policy's ConfigMap and wait for the controller's answer, or print it
    Apply(apply::ApplyArgs),
    /// Show each policy's hook, priority, state, revision and error
    List(list::ListArgs),
    /// Send a plugin to an OCI registry, and print its address for policy.yaml
    Push(push::PushArgs),
}

pub fn run(command: PolicyCommand) -> Result<()> {
    match command {
        PolicyCommand::New(args) => new::run(args),
        PolicyCommand::Build(args) => build::run(args),
        PolicyCommand::Test(args) => block_on(test::run(*args)),
        PolicyCommand::Apply(args) => block_on(apply::run(args)),
        PolicyCommand::List(args) => block_on(list::run(args)),
        PolicyCommand::Push(args) => block_on(push::run(args)),
    }
}

fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the async runtime")?;
    let outcome = runtime.block_on(command);
    // A plain drop would wait for blocking work, such as a name lookup that hangs.
    runtime.shutdown_background();
    outcome
}
