use anyhow::Context;
use berm_harness::prelude::*;
use berm_harness::{Effect, poll};

use crate::BERM;
use crate::faults::rig::Rig;
use crate::support::*;

#[tokio::test]
async fn a_dead_watch_shows_in_the_readiness_probe_until_it_is_back() -> Result<()> {
    let rig = Rig::start().await?;
    let outage = rig.proxy.always("watch pods", Effect::Refuse(403));
    rig.proxy.expire(POD).await?;

    let unready =
        poll(|| async { Ok(Some(rig.berm.probe("/readyz").await?).filter(|(status, _)| *status == 503)) });
    assert_mentions(&unready.await?.context("it stayed ready")?.1, &["watch of Pod", "403"]);
    let metrics = rig.berm.metrics().await?;
    assert_eq!(
        ["Pod", "Sandbox"].map(|kind| metrics.sum("berm_watch_up", &[("kind", kind)])),
        [Some(0.0), Some(1.0)]
    );

    outage.lift().await?;
    serve(&rig, SANDBOX, sandbox("s")).await?;
    rig.berm.ready().await
}

#[tokio::test]
async fn the_log_is_json_on_request_and_says_nothing_of_routine_work() -> Result<()> {
    let cluster = Cluster::shared(BERM).await?;
    let namespace = cluster.namespace().await?;
    let berm = cluster.berm(&namespace).flag("--zap-encoder", "json").spawn()?;
    warm_pool(&namespace, "p", 1).await?;
    serve(&namespace, CLAIM, claim("c", "p")).await?;
    berm.stop().await?;

    let lines = berm.log().text().lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let mut messages = Vec::from_iter(lines.iter().map(|line| line.text("/message")));
    messages.retain(|message| !message.starts_with("Abandoning"));
    assert_eq!(messages, ["Starting", "Serving metrics", "Serving health probes", "Stopping"]);
    Ok(())
}
