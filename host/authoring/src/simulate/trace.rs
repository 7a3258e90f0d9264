//! The times at which claims arrive.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use berm_core::Time;
use berm_core::hook::{Hook, Input, SAMPLE_TIME};
use indicatif::ProgressBar;

use super::{DateOrder, spreadsheet};
use crate::{journal, text_file};

pub const MAX_CLAIMS: usize = 5_000_000;
pub const MAX_LENGTH: Duration = Duration::from_hours(31 * 24);
/// For claims without a date. It is a midnight in UTC, so that times of day keep their meaning.
pub const DEFAULT_START: Time = SAMPLE_TIME;
/// Times below this are not counted from 1970.
const EARLIEST_DATE: Duration = Duration::from_hours(365 * 24);

pub struct Trace {
    /// What the policies' clock says when it starts.
    pub start: Time,
    /// Offsets from the start, in order. There is at least one.
    pub claims: Vec<Duration>,
    pub length: Duration,
    /// The mean time that pods took to turn Ready, if the source says.
    pub warm_up: Option<Duration>,
}

impl Trace {
    /// `column` is the heading or number of the column that has the times.
    pub fn from_csv(path: &Path, column: Option<&str>, order: Option<DateOrder>) -> Result<Trace> {
        let times = spreadsheet::times(&text_file::read(path)?, column, order);
        times.and_then(|times| Trace::from_times(times, None)).with_context(|| path.display().to_string())
    }

    /// It starts at the first of `times`.
    fn from_times(mut times: Vec<Duration>, warm_up: Option<Duration>) -> Result<Trace> {
        times.sort_unstable();
        let (&first, &last) = times.first().zip(times.last()).context("there is no claim in it")?;
        ensure!(
            last - first <= MAX_LENGTH,
            "it spans more than the limit of 31 days; numbers must be seconds"
        );
        ensure!(times.len() <= MAX_CLAIMS, "it has more than the limit of {MAX_CLAIMS} claims");
        times.iter_mut().for_each(|time| *time -= first);
        let start = if first < EARLIEST_DATE { DEFAULT_START } else { Time(0) } + first;
        Ok(Trace { start, claims: times, length: (last - first).max(Duration::from_secs(1)), warm_up })
    }

    /// The claims on one pool. `wanted` names it, and is needed if the journals have several.
    pub fn from_journals(paths: &[PathBuf], wanted: Option<&str>) -> Result<Trace> {
        let (mut pools, progress) = (BTreeMap::<String, PoolHistory>::new(), ProgressBar::new(0));
        for path in paths {
            journal::read(path, Hook::Scale, &mut <_>::default(), &progress, |decision, _| {
                let (question, subject) = (&decision.question, &decision.question.subject);
                let Input::Scale(pool) = &question.input else { return };
                let history = pools.entry(format!("{}/{}", subject.namespace, subject.name)).or_default();
                // Each question repeats the last ten minutes. Its newest second was incomplete, so
                // keep the highest count.
                for (second, claims) in (0..=question.now.whole_seconds()).rev().zip(pool.claims.iter().rev())
                {
                    if let count @ 1.. = claims.warm.saturating_add(claims.cold) {
                        let known = history.claims_by_second.entry(second).or_default();
                        *known = count.max(*known);
                    }
                }
                let total = pool
                    .warm_ups
                    .iter()
                    .fold(Duration::ZERO, |sum, warm_up| sum.saturating_add(warm_up.took));
                history.warm_up = total.checked_div(pool.warm_ups.len() as u32).or(history.warm_up);
            })?;
        }
        progress.finish_and_clear();

        pools.retain(|_, history| !history.claims_by_second.is_empty());
        let names = Vec::from_iter(pools.keys().map(|name| format!("{name:?}"))).join(", ");
        ensure!(!pools.is_empty(), "the journal has no claim on any pool");
        pools.retain(|name, _| {
            wanted.is_none_or(|wanted| name == wanted || name.ends_with(&format!("/{wanted}")))
        });
        let [PoolHistory { claims_by_second, warm_up }] = Vec::from_iter(pools.values())[..] else {
            bail!("choose one of the journal's pools with --pool: {names}");
        };
        // A journal knows only the second, so its claims are spread evenly over it.
        let spread = |(&second, &count): (&u64, &u32)| {
            (0..count).map(move |index| Duration::from_secs(second) + Duration::from_secs(1) * index / count)
        };
        let warm_up = warm_up.map(|mean| Duration::from_millis(mean.as_millis().max(1) as u64));
        Trace::from_times(claims_by_second.iter().flat_map(spread).take(MAX_CLAIMS + 1).collect(), warm_up)
    }
}

/// What the scale hook was told of one pool.
#[derive(Default)]
struct PoolHistory {
    claims_by_second: BTreeMap<u64, u32>,
    warm_up: Option<Duration>,
}
