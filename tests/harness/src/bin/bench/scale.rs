//! What a claim and a sandbox cost once there are many.

use std::path::Path;
use std::time::Instant;

use berm_harness::Berm;
use berm_harness::prelude::*;
use futures::{StreamExt, TryStreamExt};

use crate::floor;
use crate::gauges::{anonymous_mib, cpu, millis, peak_mib, quantile, spread};
use crate::stage::{POOL_NAME, POOL_SIZE, Stage};

const FEW: u32 = 2000;
const STRANGERS: u32 = 2000;
/// The other sandboxes are members of pools of this size, since those take the fewest writes to make.
const BULK: u32 = 1000;
const ROUNDS: u32 = 4;
/// The claims of all the rounds at one size. Half of them come before it is reached.
const CLAIMS: u32 = ROUNDS * 2 * POOL_SIZE;

/// The medians of the rounds.
struct Costs {
    over_floor: f64,
    cpu_millis: f64,
    /// After the last round.
    mib: f64,
}

pub async fn run(berm: &Path, many: u32) -> Result<()> {
    let (stage, many) = (Stage::new(berm).await?, many.max(FEW + CLAIMS));
    let mut berm = stage.launch.clone().start().await?;
    stage.fill(POOL_NAME, POOL_SIZE).await?;
    grow(&stage, POOL_SIZE..FEW - CLAIMS / 2).await?;
    let at_few = measure(&stage, &mut berm, FEW).await?;

    let (cpu_before, memory_before) = (cpu(&berm)?, anonymous_mib(&berm)?);
    let strangers = futures::stream::iter(0..STRANGERS)
        .map(|number| stage.namespace.create(pod(&format!("other-{number}"))));
    strangers.buffer_unordered(8).try_for_each(|_| async { Ok(()) }).await?;
    let (spent, grown) = (cpu(&berm)? - cpu_before, anonymous_mib(&berm)? - memory_before);
    println!("{STRANGERS} pods that are not Berm's: {spent:?} of CPU, and {grown:.1} MiB");

    grow(&stage, FEW + CLAIMS / 2..many - CLAIMS / 2).await?;
    let at_many = measure(&stage, &mut berm, many).await?;
    println!(
        "From the one size to the other: {:.2} times the latency over the floor, and {:.2} times the CPU",
        at_many.over_floor / at_few.over_floor,
        at_many.cpu_millis / at_few.cpu_millis
    );
    println!("Each extra sandbox: {:.1} KiB", (at_many.mib - at_few.mib) * 1024.0 / f64::from(many - FEW));

    berm.stop().await?;
    let started = Instant::now();
    let berm = stage.launch.clone().spawn()?;
    stage.claims.one(POOL_NAME).await?;
    let took = started.elapsed();
    stage.settle().await?;
    println!("A restart: {took:.1?} to the first claim served, and a peak of {:.0} MiB", peak_mib(&berm)?);
    stage.claims.check()
}

async fn grow(stage: &Stage, sandboxes: std::ops::Range<u32>) -> Result<()> {
    for so_far in sandboxes.clone().step_by(BULK as usize) {
        stage.fill(&format!("bulk-{so_far}"), BULK.min(sandboxes.end - so_far)).await?;
        eprintln!("Past {so_far} sandboxes");
    }
    Ok(())
}

/// Berm and the floor take turns at 20 claims a second.
async fn measure(stage: &Stage, berm: &mut Berm, sandboxes: u32) -> Result<Costs> {
    let load = async || stage.claims.at_rate(POOL_NAME, 20, POOL_SIZE).await.map(|all| quantile(&all, 0.5));
    let [mut own, mut floors, mut ratios, mut costs, mut server_costs] = <[Vec<f64>; 5]>::default();
    for _ in 0..ROUNDS {
        stage.settle().await?;
        let floor = floor::instead_of(berm, stage, load()).await?;
        let (before, server_before) = (cpu(berm)?, stage.api_server_cpu()?);
        let latency = load().await?;
        stage.refilled(POOL_NAME, POOL_SIZE).await?;
        costs.push(millis(cpu(berm)? - before) / f64::from(POOL_SIZE));
        server_costs.push(millis(stage.api_server_cpu()? - server_before) / f64::from(POOL_SIZE));
        own.push(latency);
        floors.push(floor);
        ratios.push(latency / floor);
    }
    let mib = anonymous_mib(berm)?;
    println!("{sandboxes} sandboxes: {} times the floor's median latency, {mib:.1} MiB", spread(&ratios, 2));
    println!("  Median latency (ms): Berm {}, the floor {}", spread(&own, 0), spread(&floors, 0));
    println!("  CPU per claim (ms): Berm {}, the API server {}", spread(&costs, 1), spread(&server_costs, 0));
    Ok(Costs { over_floor: quantile(&ratios, 0.5), cpu_millis: quantile(&costs, 0.5), mib })
}
