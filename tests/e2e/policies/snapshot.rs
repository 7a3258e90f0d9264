//! The snapshot hook.

use berm_harness::prelude::*;

use super::enforce;
use crate::BERM;
use crate::support::*;

/// Holds readiness until the pod has a condition, which only a test sets.
const NEEDS_APPROVAL: &str = "plugin: builtin:settle
match: {matchLabels: {tier: careful}}
settings: {requireConditions: [example.com/approved]}";

fn is_held(object: &Value) -> bool {
    object.message("Ready").contains("approval")
}

async fn approve(test: &Test, name: &str) -> Result<Value> {
    let mut conditions = test.get(POD, name).await?.items("/status/conditions").to_vec();
    conditions.push(json!({"type": "example.com/approved", "status": "True"}));
    test.patch_subresource(POD, name, "status", json!({"status": {"conditions": conditions}})).await
}

#[tokio::test]
async fn readiness_is_held_until_the_policy_accepts_or_goes() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, policy("approval", "snapshot", NEEDS_APPROVAL)).await?;
    for name in ["approved", "waiting"] {
        test.apply(sandbox(name).with_label("tier", "careful")).await?;
        let held = test.wait(SANDBOX, name, |sandbox| is_held(sandbox) || sandbox.is_ready()).await?;
        assert_eq!(state(&held, "Ready"), ("False", "DependenciesNotReady"));
        assert!(test.get(POD, name).await?.is_ready());
    }
    serve(&test, SANDBOX, sandbox("unmatched")).await?;

    approve(&test, "approved").await?;
    test.wait(SANDBOX, "approved", Value::is_ready).await?;
    assert!(!test.get(SANDBOX, "waiting").await?.is_ready());

    test.delete(CONFIG_MAP, "approval").await?;
    test.wait(SANDBOX, "waiting", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn a_member_is_judged_again_for_a_claim_that_a_policy_matches() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, policy("approval", "snapshot", NEEDS_APPROVAL)).await?;
    let member = warm_pool(&test, "p", 1).await?.remove(0);

    test.apply(claim("c", "p").with_label("tier", "careful")).await?;
    let held = test.wait(CLAIM, "c", |claim| is_held(claim) || claim.is_ready()).await?;
    assert!(!held.is_ready(), "{held:#}");

    approve(&test, member.name()).await?;
    assert_eq!(bound(&test.wait(CLAIM, "c", Value::is_ready).await?), member.name());
    Ok(())
}

#[tokio::test]
async fn a_rejected_pod_goes_to_the_rollback_hook() -> Result<()> {
    let test = Test::start(BERM).await?;
    let give_up =
        "plugin: builtin:rules\nsettings: {rules: [{when: {cause: SnapshotRejected}, then: roll-back}]}";
    enforce(&test, policy("give-up", "rollback", give_up)).await?;
    enforce(&test, policy("steady", "snapshot", "plugin: builtin:settle\nsettings: {maxRestarts: 1}"))
        .await?;
    let history = test.record(SANDBOX).await?;

    test.apply(sandbox("shaky").with_pod_annotation(RESTARTS, "2")).await?;
    serve(&test, SANDBOX, sandbox("fine").with_pod_annotation(RESTARTS, "1")).await?;
    test.wait(SANDBOX, "shaky", |sandbox| sandbox.is("RolledBack")).await?;
    test.wait_gone(POD, "shaky").await?;
    assert!(!history.versions("shaky").await?.iter().any(Value::is_ready));
    Ok(())
}

#[tokio::test]
async fn a_loss_of_readiness_is_held_but_not_for_a_member_or_a_terminating_pod() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, policy("lenient", "snapshot", "plugin: builtin:settle\nsettings: {unreadyGrace: 50s}"))
        .await?;
    let member = warm_pool(&test, "p", 1).await?.remove(0);
    serve(&test, SANDBOX, sandbox("blip")).await?;
    serve(&test, SANDBOX, sandbox("leaving")).await?;

    test.annotate(POD, "blip", BEHAVIOR, "unready").await?;
    test.wait(POD, "blip", |pod| !pod.is_ready()).await?;
    test.annotate(POD, member.name(), BEHAVIOR, "unready").await?;
    test.annotate(POD, "leaving", STOP_DELAY, "1h").await?;
    test.delete(POD, "leaving").await?;
    test.wait(SANDBOX, member.name(), |member| !member.is_ready()).await?;
    test.wait(SANDBOX, "leaving", |sandbox| state(sandbox, "Ready") == ("False", "PodTerminating")).await?;
    // It lost readiness first, so with an equal grace it would have been reported first.
    assert!(test.get(SANDBOX, "blip").await?.is_ready());
    Ok(())
}
