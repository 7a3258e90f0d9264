//! A late request never hits another object than the one it was meant for.

use berm_harness::Effect;
use berm_harness::prelude::*;

use super::rig::Rig;
use crate::support::*;

#[tokio::test]
async fn a_late_pod_delete_spares_a_namesake() -> Result<()> {
    let mut rig = Rig::start().await?;
    serve(&rig, SANDBOX, sandbox("s")).await?;
    let delete = rig.proxy.once("delete pods s", Effect::HoldRequest);
    rig.patch(SANDBOX, "s", mode("Suspended")).await?;
    delete.fired().await?;

    rig.berm.kill().await?;
    rig.delete_now(POD, "s").await?;
    rig.patch(SANDBOX, "s", mode("Running")).await?;
    rig.restart().await?;
    let namesake = rig.wait(POD, "s", Value::is_ready).await?;

    assert_eq!(delete.lift().await?, [409]);
    assert_eq!(rig.get(POD, "s").await?, namesake);
    rig.judge().await
}

#[tokio::test]
async fn a_late_member_delete_spares_the_member_once_it_is_claimed() -> Result<()> {
    let mut rig = Rig::start().await?;
    let member = warm_pool(&rig, "p", 1).await?.remove(0);
    let delete = rig.proxy.once("delete sandboxes", Effect::HoldRequest);
    scale(&rig, "p", 0).await?;
    delete.fired().await?;

    // Only a Berm that does not know of the delete would hand this member out.
    rig.berm.kill().await?;
    scale(&rig, "p", 1).await?;
    rig.restart().await?;
    let served = serve(&rig, CLAIM, claim("c", "p")).await?;
    assert_eq!(bound(&served), member.name());

    assert_eq!(delete.lift().await?, [409]);
    assert_eq!(rig.get(SANDBOX, member.name()).await?.uid(), member.uid());
    rig.judge().await
}

#[tokio::test]
async fn a_stranger_that_wins_the_race_for_the_pods_name_is_left_alone() -> Result<()> {
    let rig = Rig::start().await?;
    let create = rig.proxy.once("create pods s", Effect::HoldRequest);
    rig.apply(sandbox("s")).await?;
    create.fired().await?;
    rig.create(pod("s")).await?;
    let stranger = rig.wait(POD, "s", Value::is_ready).await?;
    assert_eq!(create.lift().await?, [409]);

    let blocked = rig.wait(SANDBOX, "s", |sandbox| sandbox.reason("Ready") == "ReconcilerError").await?;
    assert_mentions(&blocked.message("Ready").to_lowercase(), &["pod"]);
    rig.delete(SANDBOX, "s").await?;
    witness(&rig).await?;
    assert_eq!(rig.get(POD, "s").await?, stranger);
    rig.judge().await
}
