//! `berm policy simulate`

mod trace;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berm_authoring::policy_dir::PolicyDir;
use berm_authoring::simulate::{HEADINGS, Run, Scenario, Stats, plot, simulate};
use berm_core::Time;
use berm_core::hook::Hook;
use berm_policy::{Revision, duration_text};
use clap::Args;

use self::trace::TraceArgs;
use crate::args::{LimitArgs, values};
use crate::output::{Format, print, print_json, rounded, table};
use crate::plugin_host::start_caching_host;

const DEFAULT_WARM_UP: Duration = Duration::from_secs(20);
const MAX_POLICIES: usize = 8;

#[derive(Debug, Args)]
#[command(after_help = "\
Examples:
  berm policy simulate demand fixed:40 fixed:80 --shape sine --plot day.svg
  berm policy simulate my-policy fixed:20 --trace claims.csv --warm-up 45s
  berm policy simulate my-schedule+demand fixed:100 --batch 100 --period 1h")]
pub struct SimulateArgs {
    /// Each is a scale policy's directory or policy.yaml, `demand` for that built-in, or `fixed:N`.
    /// In `A+B`, B decides where A has no opinion. What none decides is left to --replicas
    #[arg(value_name = "POLICY", required = true, num_args = 1..=MAX_POLICIES)]
    policies: Vec<String>,

    /// How long a pod takes to turn Ready [default: a journal's mean, else 20s]
    #[arg(long, value_name = "DURATION", value_parser = values::positive_duration)]
    warm_up: Option<Duration>,

    /// The pool's spec.replicas, except under fixed:N
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=10_000))]
    replicas: u32,

    /// When the trace starts, such as 2027-01-04T09:00:00+01:00 [default: a file's first claim, with
    /// UTC and 2026-01-01 for what it leaves out]
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    start: Option<Time>,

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

pub async fn run(args: SimulateArgs) -> Result<()> {
    let scenarios =
        args.policies.iter().map(|text| scenario(text, args.replicas)).collect::<Result<Vec<_>>>()?;
    let trace = Arc::new(args.trace.read(args.start)?);
    let warm_up = args.warm_up.or(trace.warm_up).unwrap_or(DEFAULT_WARM_UP);
    ensure!(warm_up <= Duration::from_hours(1), "the warm-up must be an hour at most");
    if let Some(path) = &args.plot {
        // Report a bad path now, rather than after minutes of work.
        let opened = std::fs::OpenOptions::new().create(true).append(true).open(path);
        opened.with_context(|| format!("cannot write {}", path.display()))?;
    }

    let host = start_caching_host(args.limits.get()).await?;
    let runs = simulate(&host, scenarios, &trace, warm_up).await?;

    let stats = Vec::from_iter(runs.iter().map(|(name, run)| Stats::of(name, run)));
    if let Some(path) = &args.plot {
        let svg = plot(&trace, &runs, &stats)?;
        std::fs::write(path, svg).with_context(|| format!("cannot write {}", path.display()))?;
    }
    for (name, Run { failed_calls, first_failure, .. }) in &runs {
        first_failure.iter().for_each(|error| {
            eprintln!("warning: {failed_calls} calls to {name} failed, the first as: {error}")
        });
    }
    let Format::Text = args.output else { return print_json(&stats) };
    let lines = table([HEADINGS.map(String::from)].into_iter().chain(stats.iter().map(Stats::cells)));
    let (claims, length) = (trace.claims.len(), rounded(trace.length));
    print(&format!(
        "{claims} claims in {length}, with a warm-up of {}\n\n{}\n",
        duration_text(warm_up),
        lines.join("\n")
    ))
}

fn start_time(text: &str) -> Result<Time, &'static str> {
    let time = text.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_millisecond().try_into().ok());
    time.map(Time).ok_or("expected a time from 1970 on, with its offset, such as 2027-01-04T09:00:00Z")
}

fn scenario(text: &str, replicas: u32) -> Result<Scenario> {
    let chain = text.split_once('+').filter(|_| !Path::new(text).exists());
    ensure!(
        chain.is_none() || !text.split('+').any(str::is_empty),
        "{text:?}: expected a policy on each side of +"
    );
    let (first, rest) = chain.unzip();
    let (policy, mut fixed) = read_policy(first.unwrap_or(text))?;
    let mut followers = Vec::new();
    for part in rest.into_iter().flat_map(|rest| rest.split('+')) {
        ensure!(fixed.is_none(), "{text:?}: fixed:N always decides, so it must come last");
        let (follower, count) = read_policy(part)?;
        followers.push(follower);
        fixed = count;
    }
    Ok(Scenario { name: text.into(), policy, followers, replicas: fixed.unwrap_or(replicas) })
}

/// The policy, and the N of `fixed:N`.
fn read_policy(text: &str) -> Result<(PolicyDir, Option<u32>)> {
    let builtin = |name: &str| {
        let revision = Revision::parse(Hook::Scale, &format!("plugin: builtin:{name}"), |_| None)?;
        anyhow::Ok(PolicyDir { directory: PathBuf::new(), name: text.into(), namespace: None, revision })
    };
    Ok(match text.strip_prefix("fixed:") {
        Some(count) => {
            let count = count.parse().ok().filter(|count| *count <= 10_000);
            let count =
                count.with_context(|| format!("{text:?}: expected fixed:N, with N from 0 to 10000"))?;
            (builtin("fixed")?, Some(count))
        }
        None if text == "demand" && !Path::new(text).exists() => (builtin(text)?, None),
        None => (PolicyDir::read(Path::new(text), Some(Hook::Scale))?, None),
    })
}
