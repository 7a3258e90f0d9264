//! The main table. Each round has a new control plane, on which Berm and the floor take turns.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use berm_harness::Berm;
use berm_harness::prelude::*;
use jiff::Timestamp;
use tokio::time::sleep;

use crate::floor;
use crate::gauges::{cpu, millis, peak_mib, quantile, spread};
use crate::stage::{POOL_NAME, POOL_SIZE, QUIET, Stage, open_connections};

const SANDBOXES: u32 = 2000;
const LONE_CLAIMS: u32 = 40;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
enum Load {
    Lone,
    Steady,
    Burst,
}

impl Load {
    fn name(self) -> &'static str {
        match self {
            Load::Lone => "one at a time",
            Load::Steady => "20 a second for 15 s",
            Load::Burst => "300 at once",
        }
    }

    async fn apply(self, Stage { claims, namespace, .. }: &Stage) -> Result<Vec<f64>> {
        match self {
            Load::Lone => {
                let mut latencies = Vec::new();
                for _ in 0..LONE_CLAIMS {
                    latencies.push(claims.one(POOL_NAME).await?.1);
                    sleep(PAUSE).await;
                }
                Ok(latencies)
            }
            Load::Steady => claims.at_rate(POOL_NAME, 20, POOL_SIZE).await,
            Load::Burst => {
                open_connections(namespace, POOL_SIZE as usize).await?;
                claims.at(POOL_NAME, [Duration::ZERO; POOL_SIZE as usize]).await
            }
        }
    }
}

/// A sample from each round, by measure, in the order in which they first came.
#[derive(Default)]
struct Table {
    order: Vec<String>,
    samples: BTreeMap<String, Vec<f64>>,
}

impl Table {
    fn add(&mut self, measure: impl Into<String>, sample: f64) {
        let measure = measure.into();
        eprintln!("  {measure}: {sample:.2}");
        self.order.extend((!self.samples.contains_key(&measure)).then(|| measure.clone()));
        self.samples.entry(measure).or_default().push(sample);
    }
}

pub async fn run(berm: &Path, rounds: usize) -> Result<()> {
    let mut table = Table::default();
    for number in 1..=rounds {
        eprintln!("Round {number} of {rounds}");
        round(&Stage::new(berm).await?, number % 2 == 1, &mut table).await?;
        table.add("One call of a Rust plugin, instance included (µs)", plugin_call(berm).await?);
    }
    println!("| Measure | Median of {rounds} rounds (range) |\n|---|---|");
    for measure in &table.order {
        let samples = &table.samples[measure];
        println!(
            "| {measure} | {} |",
            spread(
                samples,
                if quantile(samples, 0.5) < 10.0 { 2 } else { usize::from(quantile(samples, 0.5) < 100.0) }
            )
        );
    }
    Ok(())
}

async fn round(stage: &Stage, floor_first: bool, table: &mut Table) -> Result<()> {
    let (mut berm, began) = (stage.launch.clone().start().await?, Timestamp::now());
    stage.fill(POOL_NAME, POOL_SIZE).await?;
    table.add(
        "Writes per member while a pool fills",
        writes_since(&berm, began).await? / f64::from(POOL_SIZE),
    );

    for load in [Load::Lone, Load::Steady, Load::Burst] {
        let early = if floor_first {
            Some(floor::instead_of(&mut berm, stage, load.apply(stage)).await?)
        } else {
            None
        };
        let (began, cpu_before, server_before) = (Timestamp::now(), cpu(&berm)?, stage.api_server_cpu()?);
        let own = load.apply(stage).await?;
        let refill = stage.refilled(POOL_NAME, POOL_SIZE).await?;
        let (writes, cpu) = (writes_since(&berm, began).await?, cpu(&berm)? - cpu_before);
        let server_cpu = stage.api_server_cpu()? - server_before;
        let floor = match early {
            Some(floor) => floor,
            None => floor::instead_of(&mut berm, stage, load.apply(stage)).await?,
        };

        let mut add = |measure, sample| table.add(format!("{}: {measure}", load.name()), sample);
        add("median latency over the floor", quantile(&own, 0.5) / quantile(&floor, 0.5));
        add("Berm's median (ms)", quantile(&own, 0.5));
        add("the floor's median (ms)", quantile(&floor, 0.5));
        add("Berm's p99 (ms)", quantile(&own, 0.99));
        add("the floor's p99 (ms)", quantile(&floor, 0.99));
        add("writes per claim, refill included", writes / own.len() as f64);
        add("CPU per claim, refill included (ms)", millis(cpu) / own.len() as f64);
        add("that as a share of the API server's (%)", 100.0 * cpu.div_duration_f64(server_cpu));
        add("last claim served to pool full (s)", refill.as_secs_f64());
    }

    stage.claims.at_rate(POOL_NAME, 40, SANDBOXES - POOL_SIZE - stage.claims.made()).await?;
    stage.refilled(POOL_NAME, POOL_SIZE).await?;
    let grown = peak_mib(&berm)?;
    berm.stop().await?;
    let started = Instant::now();
    let berm = stage.launch.clone().spawn()?;
    stage.claims.one(POOL_NAME).await?;
    table.add("Start to first claim served, with 2,000 sandboxes (s)", started.elapsed().as_secs_f64());
    stage.refilled(POOL_NAME, POOL_SIZE).await?;
    table.add("Peak memory with 2,000 sandboxes (MiB)", peak_mib(&berm)?.max(grown));
    stage.claims.check()
}

/// Waits until Berm is at rest, and counts all: refused ones, Events and renewals of the Lease too.
async fn writes_since(berm: &Berm, start: Timestamp) -> Result<f64> {
    let mut earlier = None;
    loop {
        let writes = berm.writes().await?;
        let work = writes.iter().filter(|write| write.resource != "leases").count();
        if earlier.replace(work) == Some(work) {
            return Ok(writes.iter().filter(|write| write.received >= start).count() as f64);
        }
        sleep(QUIET).await;
    }
}

/// The median of the times that `berm policy test` prints, for the built-in `rules` with one rule.
async fn plugin_call(berm: &Path) -> Result<f64> {
    let directory = tempfile::tempdir()?;
    let rule = "{when: {cause: ImagePullBackOff, after: 30s}, then: roll-back}";
    std::fs::write(
        directory.path().join("policy.yaml"),
        format!("{{plugin: builtin:rules, settings: {{rules: [{rule}]}}}}"),
    )?;
    std::fs::write(
        directory.path().join("cases.yaml"),
        "- input: {cause: ImagePullBackOff, elapsed: 1m}\n".repeat(1000),
    )?;
    let output =
        tokio::process::Command::new(berm).args(["policy", "test"]).arg(directory.path()).output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let time = |line: &str| Some(line.split_once('[')?.1.split_once(" ms")?.0.parse::<f64>().ok()? * 1000.0);
    Ok(quantile(&Vec::from_iter(String::from_utf8(output.stdout)?.lines().filter_map(time)), 0.5))
}
