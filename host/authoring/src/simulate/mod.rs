//! Runs scale policies on a trace of claims, each with the real core and a pool of its own.

mod batches;
mod cell;
mod plot;
mod pool;
mod shape;
mod spreadsheet;
mod stats;
mod trace;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use berm_policy::Host;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

pub use self::batches::batches;
pub use self::cell::DateOrder;
pub use self::plot::plot;
pub use self::pool::Run;
pub use self::shape::{RandomClaims, Shape};
pub use self::stats::{HEADINGS, Stats};
pub use self::trace::Trace;
use crate::policy_dir::PolicyDir;

pub struct Scenario {
    /// Its label in the results.
    pub name: String,
    pub policy: PolicyDir,
    /// Asked in turn where it has no opinion, before the default.
    pub followers: Vec<PolicyDir>,
    /// The pool's `spec.replicas`.
    pub replicas: u32,
}

/// Runs the scenarios in parallel, and returns each one's name and run, in order.
pub async fn simulate(
    host: &Host,
    scenarios: Vec<Scenario>,
    trace: &Arc<Trace>,
    warm_up: Duration,
) -> Result<Vec<(String, Run)>> {
    let bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{prefix:20} {wide_bar} {percent:>3}%, {eta} left")?;
    let mut tasks = Vec::new();
    for Scenario { name, policy, followers, replicas } in scenarios {
        let mut loaded = Vec::new();
        for follower in followers {
            loaded.push(follower.load(host).await?);
        }
        let bar =
            ProgressBar::new(trace.claims.len() as u64).with_style(style.clone()).with_prefix(name.clone());
        let (host, candidate, trace, bar) =
            (host.clone(), policy.load(host).await?, trace.clone(), bars.add(bar));
        tasks.push(tokio::spawn(async move {
            host.with_evaluator(candidate, move |policy| {
                (name, pool::run(&policy.followed_by(&loaded), replicas, warm_up, &trace, &bar))
            })
            .await
        }));
    }
    let mut runs = Vec::new();
    for task in tasks {
        runs.push(task.await??);
    }
    bars.clear()?;
    Ok(runs)
}
