//! Claims that come all at once, at fixed times, as those of a scheduled job do.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::trace::{DEFAULT_START, MAX_CLAIMS, MAX_LENGTH, Trace};

/// `size` claims at the start of each `period`, which is an hour unless it is given.
pub fn batches(size: u32, period: Option<Duration>, length: Duration) -> Result<Trace> {
    ensure!(length <= MAX_LENGTH, "--duration is above the limit of 31 days");
    let period = period.unwrap_or(Duration::from_hours(1));
    let starts = (0..).map_while(|number| period.checked_mul(number).filter(|at| *at < length));
    let claims = starts.flat_map(|at| (0..size).map(move |_| at));
    let claims = Vec::from_iter(claims.take(MAX_CLAIMS + 1));
    ensure!(
        claims.len() <= MAX_CLAIMS,
        "--batch for all of --duration is above the limit of {MAX_CLAIMS} claims"
    );
    Ok(Trace { start: DEFAULT_START, claims, length, warm_up: None })
}
