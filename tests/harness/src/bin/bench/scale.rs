//! What a claim and a sandbox cost once there are many.

use std::path::Path;
use std::time::Instant;

use berm_harness::Berm;
use berm_harness::prelude::*;
use futures::{StreamExt, TryStreamExt};

use crate::gauges::{anonymous_mib, cpu, millis, peak_mib, quantile};
use crate::stage::{POOL_NAME, POOL_SIZE, Stage};

const FEW: u32 = 2000;
const STRANGERS: u32 = 2000;
/// The other sandboxes are members of pools of this size, since those take the fewest writes to make.
const BULK: u32 = 1000;
const CLAIMS: u32 = 400;

pub async fn run(berm: &Path, many: u32) -> Result<()> {
    let stage = Stage::new(berm).await?;
    let berm = stage.launch.clone().start().await?;
    stage.fill(POOL_NAME, POOL_SIZE).await?;
    let mut sandboxes = POOL_SIZE;
    let mut measure_at = async |count: u32| {
        while sandboxes < count - CLAIMS {
            let size = BULK.min(count - CLAIMS - sandboxes);
            stage.fill(&format!("bulk-{sandboxes}"), size).await?;
            sandboxes += size;
            eprintln!("{sandboxes} sandboxes");
        }
        sandboxes += CLAIMS;
        measure(&stage, &berm, count).await
    };
    let (few_cpu, few_memory) = measure_at(FEW).await?;

    let (cpu_before, memory_before) = (cpu(&berm)?, anonymous_mib(&berm)?);
    let strangers = futures::stream::iter(0..STRANGERS)
        .map(|number| stage.namespace.create(pod(&format!("other-{number}"))));
    strangers.buffer_unordered(8).try_for_each(|_| async { Ok(()) }).await?;
    let (spent, grown) = (cpu(&berm)? - cpu_before, anonymous_mib(&berm)? - memory_before);
    println!("{STRANGERS} pods that are not Berm's: {spent:?} of CPU, and {grown:.1} MiB");

    let (many_cpu, many_memory) = measure_at(many.max(FEW + CLAIMS)).await?;
    println!("CPU per claim: {:+.0}%", (many_cpu / few_cpu - 1.0) * 100.0);
    println!(
        "Each extra sandbox: {:.1} KiB",
        (many_memory - few_memory) * 1024.0 / f64::from(many.max(FEW + CLAIMS) - FEW)
    );

    berm.stop().await?;
    let started = Instant::now();
    let berm = stage.launch.clone().spawn()?;
    stage.claims.one(POOL_NAME).await?;
    let took = started.elapsed();
    stage.refilled(POOL_NAME, POOL_SIZE).await?;
    println!("A restart: {took:.1?} to the first claim served, and a peak of {:.0} MiB", peak_mib(&berm)?);
    stage.claims.check()
}

/// Milliseconds of CPU per claim at 20 a second, and MiB afterwards.
async fn measure(stage: &Stage, berm: &Berm, sandboxes: u32) -> Result<(f64, f64)> {
    let before = cpu(berm)?;
    let latency = quantile(&stage.claims.at_rate(POOL_NAME, 20, CLAIMS).await?, 0.5);
    stage.refilled(POOL_NAME, POOL_SIZE).await?;
    let (cpu, memory) = (millis(cpu(berm)? - before) / f64::from(CLAIMS), anonymous_mib(berm)?);
    println!(
        "{sandboxes} sandboxes: {cpu:.2} ms of CPU per claim, a median latency of {latency:.0} ms, {memory:.1} MiB"
    );
    Ok((cpu, memory))
}
