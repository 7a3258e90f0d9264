//! `berm policy simulate`

mod plot;
mod shape;
mod spreadsheet;
mod trace;
mod world;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berm_core::hook::Hook;
use berm_policy::{Revision, duration_text};
use clap::Args;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde::Serialize;

use self::trace::TraceArgs;
use self::world::{Run, Setting};
use super::folder::{Folder, FolderArgs};
use crate::args::LimitArgs;
use crate::output::{Format, print, print_json, table};
use crate::plugin_host::start_host;
use crate::values;

const DEFAULT_WARM_UP: Duration = Duration::from_secs(20);
const MAX_POLICIES: usize = 8;
const HEADINGS: [&str; 7] =
    ["POLICY", "WARM", "MISSES", "MEAN WAIT", "P99 WAIT", "IDLE HOURS", "TARGET CHANGES"];

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  berm policy simulate demand fixed:40 fixed:80 --shape sine --plot day.svg
  berm policy simulate my-policy fixed:20 --trace claims.csv --warm-up 45s")]
pub struct SimulateArgs {
    /// Each is a scale policy's directory or policy.yaml, `demand` for that built-in, or `fixed:N`
    #[arg(value_name = "POLICY", required = true, num_args = 1..=MAX_POLICIES)]
    policies: Vec<String>,

    /// How long a pod takes to turn Ready [default: a journal's mean, else 20s]
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration)]
    warm_up: Option<Duration>,

    /// The pool's spec.replicas, except under fixed:N
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=10_000))]
    replicas: u32,

    /// Draw demand, target, ready members and misses into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// The form of the results
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    trace: TraceArgs,

    #[command(flatten)]
    limits: LimitArgs,
}

/// As JSON, this is a public format.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Figures<'a> {
    policy: &'a str,
    claims: usize,
    misses: usize,
    hit_rate: f64,
    mean_wait_seconds: f64,
    p99_wait_seconds: f64,
    idle_hours: f64,
    target_changes: u64,
    failed_calls: u64,
}

pub async fn run(args: SimulateArgs) -> Result<()> {
    let entrants =
        args.policies.iter().map(|text| entrant(text, args.replicas)).collect::<Result<Vec<_>>>()?;
    let trace = Arc::new(args.trace.read()?);
    let warm_up = args.warm_up.or(trace.warm_up).unwrap_or(DEFAULT_WARM_UP);
    ensure!(warm_up <= Duration::from_hours(1), "the warm-up must be an hour at most");
    if let Some(path) = &args.plot {
        // A bad path must not show only after minutes of work.
        let opened = std::fs::OpenOptions::new().create(true).append(true).open(path);
        opened.with_context(|| format!("cannot write {}", path.display()))?;
    }

    let (host, bars) = (start_host(args.limits.get()).await?, MultiProgress::new());
    let style = ProgressStyle::with_template("{prefix:20} {wide_bar} {percent:>3}%, {eta} left")?;
    let mut running = Vec::new();
    for ((folder, replicas), name) in entrants.into_iter().zip(&args.policies) {
        let bar =
            ProgressBar::new(trace.claims.len() as u64).with_style(style.clone()).with_prefix(name.clone());
        let (host, candidate, trace, bar) =
            (host.clone(), folder.load(&host).await?, trace.clone(), bars.add(bar));
        let setting = Setting { replicas, warm_up };
        running.push(tokio::spawn(async move {
            host.hear(candidate, move |policy| world::play(policy, setting, &trace, &bar)).await
        }));
    }
    let mut runs = Vec::new();
    for (name, run) in args.policies.iter().zip(running) {
        runs.push((name.as_str(), run.await??));
    }
    bars.clear()?;

    let figures = Vec::from_iter(runs.iter().map(|(name, run)| Figures::of(name, run)));
    if let Some(path) = &args.plot {
        let svg = plot::draw(&trace, &runs, &figures)?;
        std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    }
    for (name, Run { failed_calls, first_failure, .. }) in &runs {
        first_failure.iter().for_each(|error| {
            eprintln!("warning: {failed_calls} calls to {name} failed, the first as: {error}")
        });
    }
    let Format::Text = args.output else { return print_json(&figures) };
    let lines = table([HEADINGS.map(String::from)].into_iter().chain(figures.iter().map(Figures::cells)));
    let (claims, length) = (trace.claims.len(), duration_text(Duration::from_secs(trace.length.as_secs())));
    print(&format!(
        "{claims} claims in {length}, with a warm-up of {}\n\n{}\n",
        duration_text(warm_up),
        lines.join("\n")
    ))
}

/// A policy, and the `spec.replicas` to run it with.
fn entrant(text: &str, replicas: u32) -> Result<(Folder, u32)> {
    let (builtin, replicas) = match text.strip_prefix("fixed:") {
        Some(count) => {
            let count = count.parse().ok().filter(|count| *count <= 10_000);
            ("fixed", count.with_context(|| format!("{text:?}: expected fixed:N, with N from 0 to 10000"))?)
        }
        None if text == "demand" && !std::path::Path::new(text).exists() => (text, replicas),
        None => return Ok((FolderArgs::new(text.into(), Hook::Scale).read()?, replicas)),
    };
    let revision = Revision::parse(Hook::Scale, &format!("plugin: builtin:{builtin}"), |_| None)?;
    Ok((Folder { directory: PathBuf::new(), name: text.into(), revision }, replicas))
}

impl<'a> Figures<'a> {
    fn of(policy: &'a str, run: &Run) -> Figures<'a> {
        let (claims, misses) = (run.claims, run.waits.len());
        let mut waits = run.waits.clone();
        waits.sort_unstable();
        // The other claims waited for no time, and so come first.
        let p99 = misses.checked_sub(claims / 100 + 1).map(|index| waits[index]).unwrap_or_default();
        Figures {
            policy,
            claims,
            misses,
            hit_rate: 1.0 - misses as f64 / claims as f64,
            mean_wait_seconds: waits.iter().sum::<Duration>().as_secs_f64() / claims as f64,
            p99_wait_seconds: p99.as_secs_f64(),
            idle_hours: run.idle.as_secs_f64() / 3600.0,
            target_changes: run.target_changes,
            failed_calls: run.failed_calls,
        }
    }

    /// Rounded down, so that a miss of 99% never reads as a hit.
    fn percent_warm(&self) -> String {
        format!("{:.2}%", ((self.claims - self.misses) * 10_000 / self.claims) as f64 / 100.0)
    }

    fn cells(&self) -> [String; HEADINGS.len()] {
        [
            self.policy.into(),
            self.percent_warm(),
            self.misses.to_string(),
            format!("{:.3}s", self.mean_wait_seconds),
            format!("{:.1}s", self.p99_wait_seconds),
            format!("{:.1}", self.idle_hours),
            self.target_changes.to_string(),
        ]
    }
}
