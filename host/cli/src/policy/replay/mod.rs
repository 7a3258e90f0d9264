//! `berm policy replay`

mod tally;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;

use self::tally::Tally;
use super::folder::FolderArgs;
use super::journal;
use crate::args::LimitArgs;
use crate::output::print;
use crate::plugin_host::start_host;

#[derive(Debug, Args)]
#[command(
    after_help = "It compares single decisions. It cannot show what would have followed from one that changes."
)]
pub struct ReplayArgs {
    #[command(flatten)]
    folder: FolderArgs,

    /// What `berm run --journal` wrote, plain or gzipped. - is standard input
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    journal: Vec<PathBuf>,

    /// The ConfigMap that this policy would replace or become [default: the directory's name]
    #[arg(long, value_parser = crate::values::domain)]
    name: Option<String>,

    /// Which changes make the exit status 3
    #[arg(long, value_name = "CHANGES", default_value = "any")]
    fail_on: FailOn,

    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FailOn {
    Any,
    Destructive,
    None,
}

/// The replay worked, and found what it was to fail on.
#[derive(Debug)]
pub struct Changed;

impl std::fmt::Display for Changed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the policy changes decisions; --fail-on says which changes fail")
    }
}

impl std::error::Error for Changed {}

pub async fn run(ReplayArgs { folder, journal: journals, name, fail_on, limits }: ReplayArgs) -> Result<()> {
    let mut folder = folder.read()?;
    folder.name = name.map_or_else(|| folder.config_map_name(), Ok)?;
    let (host, hook) = (start_host(limits.get()).await?, folder.revision.hook());
    let replay = host.hear(folder.load(&host).await?, move |hearing| {
        let (mut tally, mut skipped, progress) =
            (Tally::default(), journal::Skipped::default(), ProgressBar::new(0));
        for path in &journals {
            journal::read(path, hook, &mut skipped, &progress, |decision, line| {
                tally.count(&decision, hearing.replay(&decision), || format!("{}:{line}", path.display()));
            })?;
        }
        progress.finish_and_clear();
        anyhow::Ok((tally, skipped))
    });
    let (tally, skipped) = replay.await??;

    // A check in CI must not pass by checking nothing.
    ensure!(tally.decisions > 0, "the journal has no decision of the {hook} hook");
    print(&tally.report(&folder, &skipped))?;
    let failing = match fail_on {
        FailOn::Any => tally.changed(),
        FailOn::Destructive => tally.destructive(),
        FailOn::None => 0,
    };
    ensure!(failing == 0, Changed);
    Ok(())
}
