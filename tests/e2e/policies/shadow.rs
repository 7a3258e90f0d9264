//! `mode: shadow`.

use anyhow::{Context, ensure};
use berm_harness::poll;
use berm_harness::prelude::*;

use super::{HEADROOM, STATE, enforce, submit};
use crate::BERM;
use crate::support::*;

async fn shadow(test: &Test, policy: Value) -> Result<()> {
    let policy = submit(test, policy).await?;
    ensure!(policy.annotation(STATE) == Some("Shadow"), "{:#}", policy["metadata"]["annotations"]);
    Ok(())
}

async fn wait_for_outcome(test: &Test, policy: &str, outcome: &str) -> Result<()> {
    let labels = [("policy", policy), ("outcome", outcome)];
    let count =
        || async { Ok(test.berm.metrics().await?.sum("berm_policy_shadow_comparisons_total", &labels)) };
    poll(count).await?.with_context(|| format!("{policy} never had the outcome {outcome}")).map(drop)
}

#[tokio::test]
async fn a_shadow_tells_where_it_differs_and_acts_only_once_enforced() -> Result<()> {
    let headroom = |mode: &str, spare: u32| {
        policy("next", "scale", &format!("plugin: plugin.wasm\nmode: {mode}\nsettings: {{spare: {spare}}}"))
            .with_binary("plugin.wasm", HEADROOM)
    };
    let test = Test::start(BERM).await?;
    let history = test.record(SANDBOX).await?;
    warm_pool(&test, "p", 1).await?;

    shadow(&test, headroom("shadow", 0)).await?;
    test.wait_event(CONFIG_MAP, "next", |event| event["reason"] == "PolicyShadow").await?;
    wait_for_outcome(&test, "next", "same").await?;

    shadow(&test, headroom("shadow", 2)).await?;
    wait_for_outcome(&test, "next", "different").await?;
    let line = test.berm.log().wait_for("A shadow differs on SandboxWarmPool").await?;
    assert_mentions(&line, &["next", "would=\"target 3\"", "real=\"target 1 by (default)\""]);
    serve(&test, SANDBOX, sandbox("later")).await?;
    assert_eq!(members(&created(&history).await?, "p").len(), 1);

    enforce(&test, headroom("enforce", 2)).await?;
    full(&test, "p", 3).await?;
    shadow(&test, headroom("shadow", 2)).await?;
    full(&test, "p", 1).await.map(drop)
}

#[tokio::test]
async fn a_shadow_sees_an_operation_that_goes_on_waiting() -> Result<()> {
    let test = Test::start(BERM).await?;
    let rule = "{when: {cause: ImagePullBackOff, after: 3s}, then: roll-back}";
    let yaml = format!("plugin: builtin:rules\nmode: shadow\nsettings: {{rules: [{rule}]}}");
    shadow(&test, policy("impatient", "rollback", &yaml)).await?;
    test.apply(sandbox("stuck").with_image(BAD_IMAGE)).await?;

    let line = test.berm.log().wait_for("A shadow differs on Sandbox").await?;
    assert_mentions(&line, &["/stuck", "would=\"roll-back\"", "real=\"no opinion\""]);
    serve(&test, SANDBOX, sandbox("later")).await?;
    assert!(!test.get(SANDBOX, "stuck").await?.is("RolledBack"));
    test.get(POD, "stuck").await.map(drop)
}

#[tokio::test]
async fn a_shadow_that_would_hold_back_readiness_does_not() -> Result<()> {
    let test = Test::start(BERM).await?;
    let yaml = "plugin: builtin:settle\nmode: shadow\nsettings: {minReady: 1h}";
    shadow(&test, policy("wary", "snapshot", yaml)).await?;
    warm_pool(&test, "p", 1).await?;
    serve(&test, CLAIM, claim("mine", "p")).await?;
    wait_for_outcome(&test, "wary", "different").await
}
