//! `failedPodPolicy`, which is the default `rollback` policy's to apply.

use super::*;
use crate::BERM;
use crate::policies::{enforce, rules};

fn recreating(name: &str) -> Value {
    sandbox(name).with_volume("data").with_spec(json!({"failedPodPolicy": "Recreate"}))
}

#[tokio::test]
async fn recreate_replaces_only_a_failed_pod_and_keeps_its_volume() -> Result<()> {
    let test = Test::start(BERM).await?;
    let mut ended = Vec::new();
    for (manifest, end) in [(sandbox("kept"), "failed"), (recreating("done"), "succeeded")] {
        let name = serve(&test, SANDBOX, manifest).await?.name().to_owned();
        ended.push(test.annotate(POD, &name, BEHAVIOR, end).await?);
    }
    serve(&test, SANDBOX, recreating("s")).await?;
    let volume = test.get(VOLUME, "data-s").await?;
    let failed = test.annotate(POD, "s", BEHAVIOR, "failed").await?;

    event(&test, SANDBOX, "s", "Warning", "SandboxPodRecreateBackoff").await?;
    test.wait(POD, "s", |it| it.uid() != failed.uid()).await?;
    assert!(!test.wait(SANDBOX, "s", Value::is_ready).await?.is("Finished"));
    survivor(&test, VOLUME, &volume).await?;
    for pod in &ended {
        survivor(&test, POD, pod).await?;
    }
    event(&test, SANDBOX, "kept", "Warning", "PodFailed").await?;
    event(&test, SANDBOX, "done", "Normal", "PodSucceeded").await.map(drop)
}

#[tokio::test]
async fn a_rule_overrides_the_failed_pod_policy() -> Result<()> {
    let test = Test::start(BERM).await?;
    enforce(&test, rules("stop", "{when: {cause: PodFailed}, then: roll-back}")).await?;
    serve(&test, SANDBOX, recreating("s")).await?;
    test.annotate(POD, "s", BEHAVIOR, "failed").await?;
    test.wait(SANDBOX, "s", |it| it.is("RolledBack")).await.map(drop)
}
