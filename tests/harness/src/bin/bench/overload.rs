//! One pool gets more claims than can be served, while another gets one a second.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use berm_harness::Berm;
use berm_harness::prelude::*;
use k8s_openapi::api::flowcontrol::v1::{FlowSchema, PriorityLevelConfiguration};
use kube::Api;

use crate::gauges::{anonymous_mib, quantile};
use crate::stage::{POOL_NAME, POOL_SIZE, Stage};

const QUIET_POOL: &str = "quiet";
const SECONDS: u32 = 15;

pub async fn run(berm: &Path) -> Result<()> {
    let stage = Stage::new(berm).await?;
    // An administrator's requests are exempt from the API server's limits.
    let launch = stage.cluster.berm(&stage.namespace).quiet().with_the_charts_rights(&[]).await?;
    let user = launch.user().to_owned();
    let berm = launch.start().await?;
    stage.fill(QUIET_POOL, SECONDS).await?;
    stage.fill(POOL_NAME, POOL_SIZE).await?;

    let started = Instant::now();
    stage.claims.at(POOL_NAME, [Duration::ZERO; POOL_SIZE as usize]).await?;
    let served = started.elapsed();
    let capacity =
        f64::from(POOL_SIZE) / (served + stage.refilled(POOL_NAME, POOL_SIZE).await?).as_secs_f64();
    println!("The API server takes {capacity:.0} claims a second, refill included");
    flood(&stage, &berm, (3.0 * capacity) as u32).await?;

    println!("With the API server refusing all but a few of Berm's requests at a time");
    ration(&stage, &user).await?;
    flood(&stage, &berm, 20).await?;
    let (mut refused_at, mut pauses) = (HashMap::new(), Vec::new());
    for write in berm.writes().await?.into_iter().filter(|write| write.verb == "patch") {
        let key = (write.resource, write.name);
        pauses.extend(refused_at.remove(&key).map(|at| write.received.duration_since(at).as_secs_f64()));
        refused_at.extend((write.code == 429).then_some((key, write.received)));
    }
    ensure!(!pauses.is_empty(), "the API server refused nothing");
    println!(
        "  {} patches were sent again after a 429, the soonest after {:.2} s",
        pauses.len(),
        quantile(&pauses, 0.0)
    );
    stage.claims.check()
}

async fn flood(stage: &Stage, berm: &Berm, rate: u32) -> Result<()> {
    let (started, memory_before, (mut queue, mut memory)) =
        (Instant::now(), anonymous_mib(berm)?, (0f64, 0f64));
    let watch = async {
        loop {
            queue = queue.max(berm.metrics().await?.sum("berm_api_open_requests", &[]).unwrap_or(0.0));
            memory = memory.max(anonymous_mib(berm)?);
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let claims = async {
        tokio::try_join!(
            stage.claims.at_rate(POOL_NAME, rate, rate * SECONDS),
            stage.claims.at_rate(QUIET_POOL, 1, SECONDS)
        )
    };
    let (busy, quiet) = tokio::select! {
        served = claims => served?,
        failed = watch => return failed,
    };
    println!("  {rate} a second for {SECONDS} s: all {} served after {:.0?}", busy.len(), started.elapsed());
    for (pool, latencies) in [("busy", busy), ("quiet", quiet)] {
        let [median, longest] = [0.5, 1.0].map(|share| quantile(&latencies, share) / 1000.0);
        println!("  the {pool} pool's claims: a median of {median:.2} s, and at most {longest:.2} s");
    }
    println!(
        "  at most {queue} open requests; memory went from {memory_before:.0} to at most {memory:.0} MiB"
    );
    stage.refilled(QUIET_POOL, SECONDS).await?;
    stage.refilled(POOL_NAME, POOL_SIZE).await.map(drop)
}

/// Gives the user a small share of the API server, with no queue.
async fn ration(stage: &Stage, user: &str) -> Result<()> {
    let limited = json!({"nominalConcurrencyShares": 4, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    let level = json!({"metadata": {"name": "rationed"}, "spec": {"type": "Limited", "limited": limited}});
    let writes = json!({"verbs": ["create", "patch", "delete"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]});
    let rules = json!([{"subjects": [{"kind": "User", "user": {"name": user}}], "resourceRules": [writes]}]);
    let spec =
        json!({"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "rationed"}, "rules": rules});
    let (client, params) = (stage.namespace.client(), <_>::default());
    Api::<PriorityLevelConfiguration>::all(client.clone())
        .create(&params, &serde_json::from_value(level)?)
        .await?;
    let schema = serde_json::from_value(json!({"metadata": {"name": "rationed"}, "spec": spec}))?;
    Api::<FlowSchema>::all(client).create(&params, &schema).await?;
    Ok(())
}
