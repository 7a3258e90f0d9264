//! The steps of the demo. Each acts through kubectl, and checks the outcome through a watch.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use berm_harness::{CLAIM, CONFIG_MAP, Change, Object, POD, POOL, SANDBOX, TEMPLATE, Write};
use jiff::Timestamp;
use serde_json::Value;

use crate::stage::{ADMIN, CONTROLLER, Stage};

pub async fn tell(stage: &Stage<'_>) -> Result<()> {
    a_pool_fills(stage).await?;
    a_claim_is_served_warm(stage).await?;
    the_pool_refills(stage).await?;
    a_bad_template_is_survived(stage).await?;
    a_bad_image_waits(stage).await?;
    a_rule_rolls_it_back(stage).await?;
    a_policy_holds_readiness(stage).await?;
    let revision = a_plugin_grows_the_pool(stage).await?;
    a_broken_revision_is_refused(stage, &revision).await?;
    crate::sleep::a_request_wakes_a_sandbox(stage).await?;
    nothing_is_written_at_rest(stage).await
}

async fn a_pool_fills(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("A pool fills");
    stage.run("apply -f examples/pool.yaml").await?;
    pool_of(stage, 3).await?;
    stage.show("get sandboxes").await?;
    stage.screen.result("Three sandboxes are warm.");
    Ok(())
}

async fn a_claim_is_served_warm(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("A claim is served from the pool");
    let warm = stage.default.list(SANDBOX).await?;
    let claims = stage.default.record(CLAIM).await?;
    stage.run("apply -f examples/claim.yaml").await?;
    let created = claims.wait(|_| true).await?;
    let ready = claims.wait(|change| change.object.is_ready()).await?;

    let sandbox = ready.object.text("/status/sandbox/name");
    ensure!(
        warm.iter().any(|member| member.name() == sandbox),
        "the claim got {sandbox}, which was not warm"
    );
    let latency = (ready.at - created.at).as_millis();
    stage.screen.result(&format!("It got {sandbox}, and was Ready {latency} ms after its creation."));

    let writes = writes_to_serve(stage, "agent").await?;
    let resources: Vec<_> = writes.iter().map(|write| write.resource.as_str()).collect();
    ensure!(resources == ["sandboxes", "sandboxclaims/status"], "serving the claim took {writes:#?}");
    stage.screen.result("The API server's audit log shows two writes by Berm in that time:");
    writes.iter().for_each(|write| stage.screen.quote(&write.to_string()));
    Ok(())
}

/// Berm's writes from the creation of a claim up to its first status.
async fn writes_to_serve(stage: &Stage<'_>, claim: &str) -> Result<Vec<Write>> {
    let by_admin = stage.audit.writes_by(ADMIN).await?;
    let creation = by_admin.iter().find(|write| write.resource == "sandboxclaims" && write.name == claim);
    let creation = creation.context("the audit log lacks the claim's creation")?;
    let mut writes = stage.audit.writes_by(CONTROLLER).await?;
    writes.retain(|write| write.received > creation.received);
    let status = writes.iter().position(|write| write.resource == "sandboxclaims/status");
    writes.truncate(status.context("the audit log lacks the claim's status")? + 1);
    Ok(writes)
}

async fn the_pool_refills(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("The pool refills");
    pool_of(stage, 3).await?;
    stage.show("get sandboxwarmpools").await?;
    stage.screen.result("Three are warm again, beside the one that was claimed.");
    Ok(())
}

async fn a_bad_template_is_survived(stage: &Stage<'_>) -> Result<()> {
    const IMAGE: &str = "/spec/podTemplate/spec/containers/0/image";
    let says = |cause| move |pool: &Value| pool.json_annotation("berm.dev/status")["cause"] == cause;
    stage.screen.step("A bad image goes to the pool's template, and costs no claim");
    stage.run("annotate sandboxwarmpool python berm.dev/rollout=gradual").await?;
    stage.default.wait(POOL, "python", |pool| pool.annotation("berm.dev/rollout-status").is_some()).await?;
    let good = stage.default.get(TEMPLATE, "python").await?;
    stage.run("patch sandboxtemplate python --type=json\n--patch-file=examples/rollout/typo.yaml").await?;
    let pool = stage.default.wait(POOL, "python", says("ImagePullBackOff")).await?;
    stage.show("get sandboxes -l berm.dev/canary").await?;
    stage.screen.result("Only a canary has it, and the pool says why that fails:");
    stage.screen.quote(pool.json_annotation("berm.dev/status").text("/message"));

    stage.run("apply -f examples/rollout/claim.yaml").await?;
    let claim = stage.default.wait(CLAIM, "meanwhile", Value::is_ready).await?;
    let sandbox = stage.default.get(SANDBOX, claim.text("/status/sandbox/name")).await?;
    ensure!(sandbox.text(IMAGE) == good.text(IMAGE), "the claim got {}", sandbox.text(IMAGE));
    stage.screen.result(&format!("A claim is still served, with {}.", good.text(IMAGE)));

    stage.run("apply -f examples/policies/bad-rollout.yaml").await?;
    stage.policy_in_force("bad-rollout").await?;
    let pool = stage.default.wait(POOL, "python", says("RolledBack")).await?;
    pool_of(stage, 3).await?;
    stage.screen.result("The canary is gone, and three are warm:");
    stage.screen.quote(pool.json_annotation("berm.dev/status").text("/message"));
    stage.run("apply -f examples/pool.yaml").await?;
    stage.default.wait(POOL, "python", |pool| pool.annotation("berm.dev/status").is_none()).await?;
    stage.screen.result("With the template reverted, the pool is no longer held.");
    Ok(())
}

async fn a_bad_image_waits(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("A claim with a bad image waits, and says why");
    stage.run("apply -f examples/bad-image.yaml").await?;
    let claim = stage
        .default
        .wait(CLAIM, "typo", |claim| claim.message("Ready").contains("ImagePullBackOff"))
        .await?;
    ensure!(!claim.is_ready() && !claim.is("RolledBack"), "the claim is not waiting: {claim:#}");
    stage.screen.result("With no policy, it keeps waiting:");
    quote_condition(stage, &claim, "Ready");
    Ok(())
}

async fn a_rule_rolls_it_back(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("A ConfigMap tells the running controller to give up on it");
    stage.run("apply -f examples/policies/fail-fast.yaml").await?;
    stage.policy_in_force("fail-fast").await?;
    let claim = stage.default.wait(CLAIM, "typo", |claim| claim.is("RolledBack")).await?;
    ensure!(claim.reason("Ready") == "PodFailed", "clients would keep waiting for {claim:#}");
    stage.default.wait_gone(SANDBOX, "typo").await?;
    stage.default.wait_gone(POD, "typo").await?;
    stage.screen.result("The claim is rolled back, and its sandbox and pod are gone:");
    quote_condition(stage, &claim, "RolledBack");
    Ok(())
}

async fn a_policy_holds_readiness(stage: &Stage<'_>) -> Result<()> {
    stage.screen.step("A snapshot policy holds back readiness");
    stage.run("apply -f examples/policies/settle-first.yaml").await?;
    stage.policy_in_force("settle-first").await?;
    let (pods, claims) = (stage.default.record(POD).await?, stage.default.record(CLAIM).await?);
    stage.run("apply -f examples/careful-claim.yaml").await?;

    let is_ready = |change: &Change| change.object.name() == "careful" && change.object.is_ready();
    let pod_ready = pods.wait(is_ready).await?;
    let held = claims.wait(|change| change.object.message("Ready").contains("settle-first")).await?;
    stage.screen.result("The pod is Ready, but the claim is not:");
    quote_condition(stage, &held.object, "Ready");

    let (pod, claim) = (pod_ready.object, claims.wait(is_ready).await?.object);
    let delay = ready_since(&claim)?.duration_since(ready_since(&pod)?).as_secs();
    ensure!(delay >= 4, "the claim was Ready only {delay} s after its pod");
    stage.screen.result(&format!("The claim turned Ready {delay} s after its pod."));
    Ok(())
}

/// Returns the revision that is in force.
async fn a_plugin_grows_the_pool(stage: &Stage<'_>) -> Result<String> {
    stage.screen.step("A scale plugin, written in Rust, grows the pool");
    let files = "--from-file=plugins/dist/headroom.wasm\n--from-file=examples/policies/headroom/policy.yaml";
    stage.run(&format!("-n berm-system create configmap headroom\n{files}")).await?;
    stage.run("-n berm-system label configmap headroom berm.dev/policy=scale").await?;
    let policy = stage.policy_in_force("headroom").await?;
    pool_of(stage, 5).await?;
    let status = |pool: &Value| pool.json_annotation("berm.dev/status");
    let pool = stage.default.wait(POOL, "python", |pool| status(pool)["target"] == 5).await?;
    ensure!(status(&pool).text("/policy").contains("headroom"), "another policy decided: {}", status(&pool));
    stage.show("get sandboxwarmpool python").await?;
    stage.screen.result("Five are warm, though the pool asks for three. It says why:");
    stage.screen.quote(status(&pool).text("/message"));
    Ok(policy.annotation("berm.dev/revision").context("the policy names no revision")?.into())
}

async fn a_broken_revision_is_refused(stage: &Stage<'_>, good_revision: &str) -> Result<()> {
    stage.screen.step("A broken edit is refused, and the last good revision keeps working");
    stage.run("-n berm-system patch configmap headroom\n--patch-file=examples/policies/headroom/broken-patch.yaml").await?;
    let is_rejected = |policy: &Value| policy.annotation("berm.dev/state") == Some("Rejected");
    let policy = stage.policies.wait(CONFIG_MAP, "headroom", is_rejected).await?;
    stage.quote_policy(&policy);
    ensure!(policy.annotation("berm.dev/revision") == Some(good_revision), "the good revision was displaced");
    stage.screen.result("Rejected, with the cause on the ConfigMap:");
    stage.screen.quote(policy.annotation("berm.dev/error").context("the policy names no error")?);

    stage.run("scale sandboxwarmpool python --replicas=4").await?;
    pool_of(stage, 6).await?;
    stage.screen.result("Six are warm: four, and still two spare.");
    Ok(())
}

async fn nothing_is_written_at_rest(stage: &Stage<'_>) -> Result<()> {
    const QUIET: Duration = Duration::from_secs(3);
    stage.screen.step("At rest, Berm writes nothing");
    let mut before = stage.audit.writes_by(CONTROLLER).await?.len();
    let mut late = Vec::new();
    // Events and coalesced status may trail the last step into the first window.
    for _ in 0..2 {
        tokio::time::sleep(QUIET).await;
        late = stage.audit.writes_by(CONTROLLER).await?.split_off(before);
        if late.is_empty() {
            stage.screen.result(&format!(
                "{before} writes in the whole demo, and none in the last {} s.",
                QUIET.as_secs()
            ));
            return Ok(());
        }
        before += late.len();
    }
    bail!("Berm keeps writing: {late:#?}")
}

/// Waits until the pool has exactly `size` members, all Ready, and its status says so.
async fn pool_of(stage: &Stage<'_>, size: usize) -> Result<()> {
    let is_full = |sandboxes: &[Value]| {
        let members: Vec<_> =
            sandboxes.iter().filter(|sandbox| sandbox.controller()["kind"] == POOL.name).collect();
        members.len() == size && members.iter().all(|member| member.is_ready())
    };
    stage.default.wait_list(SANDBOX, is_full).await?;
    stage.default.wait(POOL, "python", |pool| pool["status"]["readyReplicas"] == size).await?;
    Ok(())
}

fn ready_since(object: &Value) -> Result<Timestamp> {
    let time = object.condition("Ready").text("/lastTransitionTime");
    time.parse().with_context(|| format!("{} does not say when it turned Ready", object.name()))
}

fn quote_condition(stage: &Stage<'_>, object: &Value, type_: &str) {
    let status = object.condition(type_).text("/status");
    stage.screen.quote(&format!("{type_}={status} ({})\n{}", object.reason(type_), object.message(type_)));
}
