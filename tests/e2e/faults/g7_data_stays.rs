//! No verdict deletes what was handed out.

use berm_harness::Effect;
use berm_harness::prelude::*;

use super::rig::Rig;
use crate::policies::{enforce, rules};
use crate::support::*;

/// Makes a claim `c` that waits for a pod that crashes.
async fn crashing_claim(rig: &Rig) -> Result<Value> {
    rig.cold_pool(|template| template.with_pod_annotation(BEHAVIOR, "crash-loop")).await?;
    rig.apply(claim("c", "p")).await?;
    let has_address = |claim: &Value| claim["status"]["sandbox"]["podIPs"].is_array();
    rig.wait(CLAIM, "c", |claim| claim.message("Ready").contains("CrashLoopBackOff") && has_address(claim))
        .await
}

async fn give_up(rig: &Rig) -> Result<Value> {
    enforce(rig, rules("give-up", "{when: {operation: provision, cause: CrashLoopBackOff}, then: roll-back}"))
        .await
}

#[tokio::test]
async fn a_pod_that_turns_ready_under_a_held_delete_is_not_handed_out() -> Result<()> {
    let mut rig = Rig::start().await?;
    let delete = rig.proxy.always("delete * c", Effect::HoldRequest);
    crashing_claim(&rig).await?;
    give_up(&rig).await?;
    delete.fired().await?;
    rig.recover("c").await?;
    rig.proxy.delivered(POD, Value::is_ready).await?;
    rig.heartbeat().await?;

    // A new leader knows nothing of the delete, only what was recorded before it.
    rig.restart().await?;
    witness(&rig).await?;
    delete.lift().await?;

    rig.wait_gone(SANDBOX, "c").await?;
    rig.wait_gone(POD, "c").await?;
    assert_eq!(rig.claims.versions("c").await?.into_iter().find(Value::is_ready), None);
    rig.judge().await
}

#[tokio::test]
async fn a_verdict_that_is_recorded_too_late_does_not_touch_a_served_claim() -> Result<()> {
    let mut rig = Rig::start().await?;
    crashing_claim(&rig).await?;
    let record = rig.proxy.once("patch sandboxclaims/status c", Effect::HoldRequest);
    give_up(&rig).await?;
    assert!(record.fired().await?.is("RolledBack"));
    rig.berm.kill().await?;
    rig.recover("c").await?;
    rig.wait(POD, "c", Value::is_ready).await?;
    let pod = rig.get(POD, "c").await?;
    rig.restart().await?;
    let served = rig.wait(CLAIM, "c", Value::is_ready).await?;

    assert_eq!(record.lift().await?, [409]);
    assert_eq!((rig.get(CLAIM, "c").await?, rig.get(POD, "c").await?), (served, pod));
    rig.judge().await
}
