//! What a process uses, from Linux's `/proc`, and how to sum up samples.

use std::time::Duration;

use anyhow::{Context, Result};
use berm_harness::Berm;
use rustix::process::Pid;

fn mib(process: Pid, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(value.with_context(|| format!("no {field} in /proc"))?.trim().parse::<f64>()? / 1024.0)
}

/// The most that was ever resident, with the pages of the program's own file.
pub fn peak_mib(berm: &Berm) -> Result<f64> {
    peak_mib_of(berm.pid())
}

pub fn peak_mib_of(process: Pid) -> Result<f64> {
    mib(process, "VmHWM:")
}

/// Heap, stacks and plugins' machine code. The pages of the program's own file are left out: the
/// kernel drops them at will, which would hide a leak.
pub fn anonymous_mib(berm: &Berm) -> Result<f64> {
    Ok(mib(berm.pid(), "RssAnon:")? + mib(berm.pid(), "VmSwap:")?)
}

/// User and system time, of all its threads.
pub fn cpu(berm: &Berm) -> Result<Duration> {
    cpu_of(berm.pid())
}

pub fn cpu_of(process: Pid) -> Result<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit_once(") ").context("no name in /proc")?.1.split(' ');
    let ticks: u64 = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
    // Linux reports hundredths, whatever its own tick.
    Ok(Duration::from_millis(ticks * 10))
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// 0 is the least, and 1 the most.
pub fn quantile(samples: &[f64], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((share * sorted.len().saturating_sub(1) as f64).round() as usize).copied().unwrap_or(f64::NAN)
}

/// The median, and the range.
pub fn spread(samples: &[f64], decimals: usize) -> String {
    let [least, median, most] = [0.0, 0.5, 1.0].map(|share| quantile(samples, share));
    format!("{median:.decimals$} ({least:.decimals$} to {most:.decimals$})")
}
