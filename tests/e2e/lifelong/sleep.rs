//! The verdict `suspend`, and what wakes a sandbox or keeps it awake.

use berm_harness::prelude::*;

use super::{LIFETIME, inspect, is_asleep, is_veto, on_request};
use crate::BERM;
use crate::api::{claim_deadline, ensure_alive, has_reason};
use crate::kubectl::assert_exit;
use crate::policies::enforce;
use crate::sessions::{Store, session};
use crate::support::*;

const WAKE: &str = "berm.dev/wake";
const KEEP_AWAKE: &str = "berm.dev/keep-awake-until";

async fn start(template: Value) -> Result<Test> {
    let test = Test::start(BERM).await?;
    prepare(&test, template).await.map(|()| test)
}

async fn prepare(test: &Test, template: Value) -> Result<()> {
    enforce(test, on_request("")).await?;
    test.apply(template).await?;
    test.apply(pool("p", "t", 0)).await.map(drop)
}

fn may_sleep() -> Value {
    template("t").with_annotation(LIFETIME, "suspend")
}

fn sleepy(manifest: Value) -> Value {
    manifest.with_annotation("then", "suspend")
}

#[tokio::test]
async fn a_sleeping_sandbox_keeps_all_but_its_pod_and_wakes_by_annotation() -> Result<()> {
    let store = Store::start().await?;
    let mut test =
        Test::start_with(BERM, |launch| launch.flag("--session-store", &store.valkey.url())).await?;
    prepare(&test, may_sleep().with_volume("data").with_service()).await?;
    let claim = serve(&test, CLAIM, session("c")).await?;
    let (volume, service) = (test.get(VOLUME, "data-c").await?, test.get(SERVICE, "c").await?);

    hold(&test, "c").await?;
    test.annotate(CLAIM, "c", "then", "suspend").await?;
    let stopping = test.wait(SANDBOX, "c", has_reason("SandboxAutoSuspended")).await?;
    assert_eq!(state(&stopping, "Suspended"), ("False", "PodTerminating"));
    test.wait(POD, "c", Value::is_terminating).await?;
    release(&test, "c").await?;
    let asleep = test.wait(SANDBOX, "c", is_asleep).await?;
    assert_ne!(asleep.text("/spec/operatingMode"), "Suspended");
    assert_mentions(asleep.message("Ready"), &["policy on-request"]);
    assert_eq!(bound(&test.wait(CLAIM, "c", has_reason("SandboxAutoSuspended")).await?), "c");
    store.wait(&claim, |record| record["status"] == "not-ready").await?;
    assert_exit(inspect(&test, "explain sandboxclaim/c").await?, 0, &["SandboxAutoSuspended", WAKE]);
    assert_exit(inspect(&test, "status").await?, 0, &["Claims:    1, of which 0 ready and 1 asleep"]);
    assert_eq!(test.berm.metrics().await?.sum("berm_sandboxes_asleep", &[]), Some(1.0));
    assert_quiet_across_a_restart(&mut test).await?;

    // The policy still says `suspend`, and yet whoever woke it gets to see it Ready.
    test.annotate(CLAIM, "c", WAKE, "1").await?;
    let awake = test.wait(CLAIM, "c", Value::is_ready).await?;
    assert_eq!(awake.condition("InService"), claim.condition("InService"), "a sleep restarts no age");
    ensure_alive(&test, VOLUME, &volume).await?;
    ensure_alive(&test, SERVICE, &service).await?;
    test.wait(SANDBOX, "c", is_asleep).await?;

    test.patch(CLAIM, "c", claim_deadline(&in_seconds(1), "Delete")).await?;
    test.wait_gone(SANDBOX, "c").await?;
    store.wait_gone(&claim).await
}

#[tokio::test]
async fn a_users_suspension_wins_and_a_return_to_running_wakes() -> Result<()> {
    let mut test = start(may_sleep()).await?;
    for name in ["seen", "unseen"] {
        test.apply(sleepy(sandbox(name)).with_annotation(LIFETIME, "suspend")).await?;
        test.wait(SANDBOX, name, is_asleep).await?;
        test.annotate(SANDBOX, name, "then", "keep").await?;
    }
    test.patch(SANDBOX, "seen", mode("Suspended")).await?;
    test.annotate(SANDBOX, "seen", WAKE, "1").await?;
    witness(&test).await?;
    let suspended = test.get(SANDBOX, "seen").await?;
    assert_eq!(
        [state(&suspended, "Ready"), state(&suspended, "Suspended")],
        [("False", "SandboxSuspended"), ("True", "PodTerminated")]
    );
    assert!(is_asleep(&test.get(SANDBOX, "unseen").await?), "only a wake ends a sleep");

    test.berm.stop().await?;
    test.patch(SANDBOX, "unseen", mode("Suspended")).await?;
    for name in ["seen", "unseen"] {
        test.patch(SANDBOX, name, mode("Running")).await?;
    }
    test.berm.restart().await?;
    test.wait(SANDBOX, "seen", Value::is_ready).await?;
    test.wait(SANDBOX, "unseen", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn only_the_templates_own_annotation_allows_it() -> Result<()> {
    let test = start(template("t")).await?;
    let smuggled = json!({"additionalPodMetadata": {"annotations": {LIFETIME: "expire"}}});
    serve(&test, CLAIM, sleepy(claim("c", "p")).with_annotation(LIFETIME, "expire").with_spec(smuggled))
        .await?;
    assert_mentions(
        test.wait_event(SANDBOX, "c", is_veto).await?.text("/message"),
        &[LIFETIME, "not set on t"],
    );
    assert_exit(inspect(&test, "explain sandboxclaim/c").await?, 0, &["Ready", LIFETIME]);
    assert!(test.get(CLAIM, "c").await?.is_ready());

    test.annotate(TEMPLATE, "t", LIFETIME, "suspend").await?;
    test.wait(SANDBOX, "c", is_asleep).await.map(drop)
}

#[tokio::test]
async fn a_user_keeps_it_awake_for_as_long_as_the_template_allows() -> Result<()> {
    let test = start(may_sleep().with_annotation("berm.dev/max-keep-awake", "1h30m")).await?;
    let until = [
        ("kept", in_seconds(5000)),
        ("brief", in_seconds(3)),
        ("greedy", in_seconds(6000)),
        ("typo", "noon".into()),
    ];
    for (name, until) in &until {
        test.apply(sleepy(claim(name, "p")).with_annotation(KEEP_AWAKE, until)).await?;
    }
    let brief = test.wait(SANDBOX, "brief", is_asleep).await?;
    assert!(brief.condition("Ready").text("/lastTransitionTime") >= until[1].1.as_str());
    assert_mentions(
        test.wait(SANDBOX, "greedy", is_asleep).await?.message("Ready"),
        &["more than 1h30m ahead"],
    );
    assert_mentions(
        test.wait(SANDBOX, "typo", is_asleep).await?.message("Ready"),
        &["\"noon\" is not a time"],
    );
    assert!(test.wait(CLAIM, "kept", Value::is_ready).await?.is_ready());
    assert_exit(
        inspect(&test, "explain sandboxclaim/kept").await?,
        0,
        &["may not put the sandbox to sleep yet", "removes the pod"],
    );
    Ok(())
}

#[tokio::test]
async fn a_failing_policy_and_unknown_activity_keep_a_sandbox() -> Result<()> {
    let test = start(may_sleep()).await?;
    let failing = "plugin: builtin:cel\npriority: 1\nmatch: {matchLabels: {fails: 'yes'}}\n\
                   settings: {rules: [{if: \"subject.name != 'c' || subject.labels['missing'] == 'x'\", then: keep}]}";
    enforce(&test, policy("failing", "lifetime", failing)).await?;
    enforce(&test, policy("idle", "lifetime", "plugin: builtin:idle\nsettings: {suspendAfter: 1s}")).await?;
    let held = serve(&test, CLAIM, sleepy(claim("c", "p")).with_label("fails", "yes")).await?;
    let quiet = serve(&test, CLAIM, claim("quiet", "p")).await?;
    test.wait_event(SANDBOX, "c", |event| event["reason"] == "PolicyFailed").await?;
    witness(&test).await?;
    assert_eq!([test.get(CLAIM, "c").await?, test.get(CLAIM, "quiet").await?], [held, quiet]);
    Ok(())
}
