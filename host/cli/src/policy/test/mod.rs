//! `berm policy test`

mod files;
mod report;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berm_policy::{Bench, CaseFile, Trial};
use clap::Args;

use self::report::Report;
use super::folder::{FolderArgs, docker_login};
use crate::args::LimitArgs;
use crate::plugin_host::start_host;

#[derive(Debug, Args)]
pub struct TestArgs {
    #[command(flatten)]
    folder: FolderArgs,

    /// Take the cases from this file or directory, such as a journal [default: cases.yaml and cases/]
    #[arg(long, value_name = "PATH")]
    cases: Vec<PathBuf>,

    /// Run only the cases that have this in their name or place
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,

    /// Show only the cases that fail
    #[arg(long, short)]
    quiet: bool,

    /// Fail if there is a warning
    #[arg(long)]
    deny_warnings: bool,

    #[command(flatten)]
    limits: LimitArgs,
}

pub async fn run(args: TestArgs) -> Result<()> {
    // Every file is read before the compiler starts, so that a typo costs no wait.
    let folder = args.folder.read()?;
    let revision = &folder.revision;
    let CaseFile { mut cases, skipped, warnings } = files::read(&folder, &args.cases)?;
    if let Some(text) = &args.filter {
        cases.retain(|case| case.name.iter().chain([&case.place]).any(|name| name.contains(text)));
        ensure!(!cases.is_empty(), "no case has {text:?} in its name or place");
    }

    let host = start_host(args.limits.get()).await?;
    let rejected = "the controller would reject this policy";
    let plugin = host.compile_as(revision.code(), docker_login).await.context("cannot load the plugin")?;
    let bench = Bench::new(&host, revision, &plugin).context(rejected)?;
    let mut report = Report::start(&folder, args.quiet)?;

    // The cases still run after a failed call, since their logs are what explains it.
    let checked =
        host.try_out(&folder.name, revision, plugin.clone(), Trial::SettingsOnly).await.context(rejected)?;
    let trial = host.try_out(&folder.name, revision, plugin, Trial::Full).await;
    checked.warnings().iter().chain(&warnings).try_for_each(|warning| report.warning(warning))?;
    for case in &cases {
        report.case(case, &bench.run(case).await?)?;
    }

    let tally = report.finish(skipped)?;
    trial.context(rejected)?;
    ensure!(tally.failed == 0, "{} of {} cases failed", tally.failed, cases.len());
    ensure!(!args.deny_warnings || tally.warnings == 0, "there are warnings, and --deny-warnings is set");
    Ok(())
}
