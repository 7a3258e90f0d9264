//! When claims come.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use berm_core::hook::{Hook, Input};
use clap::Args;
use indicatif::ProgressBar;

use super::shape::ShapeArgs;
use super::spreadsheet;
use crate::policy::folder::read_text;
use crate::policy::journal;

pub const MAX_CLAIMS: usize = 5_000_000;
pub const MAX_LENGTH: Duration = Duration::from_hours(31 * 24);

#[derive(Debug, Args)]
#[command(next_help_heading = "Claims from a file")]
pub struct TraceArgs {
    /// A CSV file with a row for each claim: a number of seconds, a time of day, or a date and time
    #[arg(long, value_name = "FILE", conflicts_with_all = ["journal", "ShapeArgs"])]
    trace: Option<PathBuf>,

    /// The heading or number of the column that has the times, if there are several
    #[arg(long, value_name = "NAME", requires = "trace")]
    column: Option<String>,

    /// What `berm run --journal` wrote
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with = "ShapeArgs")]
    journal: Vec<PathBuf>,

    /// The pool whose claims to take from the journal, if it has several
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "journal")]
    pool: Option<String>,

    #[command(flatten)]
    shape: ShapeArgs,
}

pub struct Trace {
    /// Since the start, in order. There is at least one.
    pub claims: Vec<Duration>,
    pub length: Duration,
    /// As it was observed.
    pub warm_up: Option<Duration>,
}

impl TraceArgs {
    pub fn read(&self) -> Result<Trace> {
        match &self.trace {
            Some(path) => {
                let times = spreadsheet::times(&read_text(path)?, self.column.as_deref());
                times
                    .and_then(|times| Trace::of_times(times, None))
                    .with_context(|| path.display().to_string())
            }
            None if self.journal.is_empty() => self.shape.draw(),
            None => of_journals(&self.journal, self.pool.as_deref()),
        }
    }
}

impl Trace {
    /// It starts at the first of `times`.
    fn of_times(mut times: Vec<Duration>, warm_up: Option<Duration>) -> Result<Trace> {
        times.sort_unstable();
        let (&first, &last) = times.first().zip(times.last()).context("there is no claim in it")?;
        ensure!(
            last - first <= MAX_LENGTH,
            "it spans more than the limit of 31 days; numbers must be seconds"
        );
        ensure!(times.len() <= MAX_CLAIMS, "it has more than the limit of {MAX_CLAIMS} claims");
        times.iter_mut().for_each(|time| *time -= first);
        Ok(Trace { claims: times, length: (last - first).max(Duration::from_secs(1)), warm_up })
    }
}

/// What the scale hook was told of one pool.
#[derive(Default)]
struct Record {
    claims_by_second: BTreeMap<u64, u32>,
    warm_up: Option<Duration>,
}

fn of_journals(paths: &[impl AsRef<Path>], wanted: Option<&str>) -> Result<Trace> {
    let (mut pools, progress) = (BTreeMap::<String, Record>::new(), ProgressBar::new(0));
    for path in paths {
        journal::read(path.as_ref(), Hook::Scale, &mut <_>::default(), &progress, |decision, _| {
            let (question, subject) = (&decision.question, &decision.question.subject);
            let Input::Scale(pool) = &question.input else { return };
            let record = pools.entry(format!("{}/{}", subject.namespace, subject.name)).or_default();
            // Each question repeats the last ten minutes, of which the newest second was not over.
            for (second, claims) in (0..=question.now.whole_seconds()).rev().zip(pool.claims.iter().rev()) {
                if let count @ 1.. = claims.warm.saturating_add(claims.cold) {
                    let known = record.claims_by_second.entry(second).or_default();
                    *known = count.max(*known);
                }
            }
            let total =
                pool.warm_ups.iter().fold(Duration::ZERO, |sum, warm_up| sum.saturating_add(warm_up.took));
            record.warm_up = total.checked_div(pool.warm_ups.len() as u32).or(record.warm_up);
        })?;
    }
    progress.finish_and_clear();

    pools.retain(|_, record| !record.claims_by_second.is_empty());
    let names = Vec::from_iter(pools.keys().map(|name| format!("{name:?}"))).join(", ");
    ensure!(!pools.is_empty(), "the journal has no claim on any pool");
    pools.retain(|name, _| {
        wanted.is_none_or(|wanted| name == wanted || name.ends_with(&format!("/{wanted}")))
    });
    let [Record { claims_by_second, warm_up }] = Vec::from_iter(pools.values())[..] else {
        bail!("choose one of the journal's pools with --pool: {names}");
    };
    // A journal knows only the second, so its claims are spread evenly over that.
    let spread = |(&second, &count): (&u64, &u32)| {
        (0..count).map(move |index| Duration::from_secs(second) + Duration::from_secs(1) * index / count)
    };
    let warm_up = warm_up.map(|mean| Duration::from_millis(mean.as_millis().max(1) as u64));
    Trace::of_times(claims_by_second.iter().flat_map(spread).take(MAX_CLAIMS + 1).collect(), warm_up)
}
