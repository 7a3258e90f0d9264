//! Two replicas under ten claims a second, while the leader or the API server goes.

use std::path::Path;
use std::time::{Duration, Instant};

use berm_harness::Berm;
use berm_harness::prelude::*;
use tokio::time::sleep;

use crate::gauges::{quantile, spread};
use crate::stage::{POOL_NAME, POOL_SIZE, Stage};

const RATE: u32 = 10;

pub async fn run(berm: &Path) -> Result<()> {
    let stage = Stage::new(berm).await?;
    let mut leader = stage.launch.clone().start().await?;
    stage.fill(POOL_NAME, POOL_SIZE).await?;
    for (how, is_killed, times) in [("stopped", false, 5), ("killed", true, 3)] {
        let mut longest = Vec::new();
        for _ in 0..times {
            let standby = stage.launch.clone().start().await?;
            longest.push(longest_wait(&stage, end(&leader, is_killed)).await?);
            leader = standby;
        }
        println!("The leader is {how}: the longest wait of a claim is {} s", spread(&longest, 2));
    }

    let (_standby, plane, mut away) =
        (stage.launch.clone().start().await?, stage.cluster.plane(), Duration::ZERO);
    let restart = async {
        let killed = Instant::now();
        plane.kill_api_server().await;
        plane.start_api_server().await?;
        away = killed.elapsed();
        Ok(())
    };
    let longest = longest_wait(&stage, restart).await?;
    println!("The API server is killed, and is ready {away:.1?} later: the longest wait is {longest:.2} s");

    stage.claims.check()?;
    let expected = (stage.claims.made() + POOL_SIZE) as usize;
    stage.namespace.wait_list(SANDBOX, |all| all.len() == expected).await?;
    println!("Each of {} claims was served once, and no Sandbox is left over", stage.claims.made());
    Ok(())
}

async fn end(leader: &Berm, is_killed: bool) -> Result<()> {
    if is_killed { leader.kill().await } else { leader.stop().await }
}

/// In seconds. The fault comes at a random point of the Lease's cycle.
async fn longest_wait(stage: &Stage, fault: impl Future<Output = Result<()>>) -> Result<f64> {
    let fault = async {
        sleep(Duration::from_millis(fastrand::u64(1000..3000))).await;
        fault.await
    };
    let (latencies, ()) = tokio::try_join!(stage.claims.at_rate(POOL_NAME, RATE, 6 * RATE), fault)?;
    stage.refilled(POOL_NAME, POOL_SIZE).await?;
    Ok(quantile(&latencies, 1.0) / 1000.0)
}
