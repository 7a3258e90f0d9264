//! The step of the demo that has the published SDK in it.

use anyhow::{Context, Result, ensure};
use berm_harness::{CLAIM, Object, POD, POOL, Seen};

use crate::stage::Stage;

pub async fn a_request_wakes_a_sandbox(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("An idle sandbox sleeps, and the SDK's next call wakes it");
    stage.run("apply -k examples/runtime").await?;
    stage.policy_in_force("nap").await?;
    stage.default.wait(POOL, "runtime", |pool| pool["status"]["readyReplicas"].as_u64() > Some(0)).await?;
    let (pods, claims) = (stage.default.record(POD).await?, stage.default.record(CLAIM).await?);

    let printed = stage.python("examples/runtime/agent.py").await?;
    stage.screen.quote(&printed);
    ensure!(printed.contains("= 42") && printed.contains("'Carry on.'"), "the SDK got the wrong answers");
    let asleep = claims.wait(|change| change.object.reason("Ready") == "SandboxAutoSuspended").await?;
    let name = asleep.object.text("/status/sandbox/name");
    let changes = pods.changes().await?;
    let new_pod = changes.iter().find(|it| it.seen == Seen::Added && it.object.name() == name);
    new_pod.context("the file was not read from a new pod")?;
    stage.screen.result("Its pod was deleted. The router held the call, and a new pod answered it.");
    stage.run("delete -k examples/runtime --cascade=foreground").await
}
