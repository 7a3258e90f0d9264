//! Activity keeps a sandbox awake, and a request wakes it.

use berm_harness::Router;
use berm_harness::prelude::*;

use super::{Rig, is_draining, may_sleep, wait_for_gauge};
use crate::kubectl::assert_exit;
use crate::lifelong::{inspect, is_asleep, on_request};
use crate::policies::enforce;
use crate::support::*;

fn is_kept_by(cause: &str) -> impl Fn(&Value) -> bool {
    move |sandbox| sandbox.is_ready() && sandbox.message("Suspended").contains(cause)
}

#[tokio::test]
async fn an_idle_claim_sleeps_and_a_request_wakes_it_past_a_finalizer_a_quota_and_a_webhook() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    rig.delete(SANDBOX, "s").await?;
    rig.apply(may_sleep(template("t"))).await?;
    rig.apply(pool("p", "t", 0)).await?;
    rig.servers.set_busy(true);
    serve(&rig, CLAIM, claim("c", "p")).await?;
    let long = rig.call(&router, "c").path("/wait").in_background();
    rig.servers.received("/wait", 1).await?;
    enforce(&rig, policy("idle", "lifetime", "plugin: builtin:idle\nsettings: {suspendAfter: 2s}")).await?;
    let cause = format!("open connections to port {}", rig.servers.port);
    rig.wait(SANDBOX, "c", is_kept_by(&cause)).await?;
    assert_exit(
        inspect(&rig, "explain sandboxclaim/c").await?,
        0,
        &["Its lifetime policy keeps it awake", &cause],
    );

    let sandboxes = rig.record(SANDBOX).await?;
    hold(&rig, "c").await?;
    rig.servers.set_busy(false);
    let first = long.await??;
    rig.wait(POD, "c", Value::is_terminating).await?;
    let versions = sandboxes.versions("c").await?;
    let drain = versions.iter().position(is_draining).expect("no drain");
    assert!(versions[drain].is_ready() && versions[..drain].iter().all(Value::is_ready));

    forbid_pods(&rig, "none").await?;
    let webhook = Webhook::start(&rig, "pods", &["CREATE"], |_| Admission::Deny(403, "not now")).await?;
    let waking = rig.call(&router, "c").in_background();
    rig.wait(SANDBOX, "c", |it| it.reason("Progressing") == "Resume").await?;
    release(&rig, "c").await?;
    webhook.called(1).await?;
    webhook.lift();
    rig.wait(SANDBOX, "c", has_cause("QuotaExceeded")).await?;
    rig.delete(QUOTA, "none").await?;
    assert_ne!(waking.await??["pod"], first["pod"]);

    rig.wait(SANDBOX, "c", is_asleep).await?;
    let slept = |it: &berm_harness::Metrics| it.sum("berm_sandbox_slept_seconds_total", &[]) > Some(1.0);
    assert!(slept(&rig.berm.metrics_once(slept).await?));
    assert_eq!(router.process.writes().await?, []);
    Ok(())
}

#[tokio::test]
async fn a_request_that_is_held_while_no_controller_runs_wakes_its_sandbox_once_one_does() -> Result<()> {
    let (mut rig, router) = Rig::with_router(|it| it).await?;
    enforce(&rig, on_request("")).await?;
    rig.annotate(SANDBOX, "s", "then", "suspend").await?;
    rig.wait(SANDBOX, "s", is_asleep).await?;
    rig.berm.kill().await?;
    // Nothing that this router has seen tells it of the sleep.
    rig.routers.stop(&router).await?;
    let pod = rig.routers.create_pod("two").await?;
    let router = Router::start(rig.routers.launch(&pod).await?, pod).await?;
    let call = rig.call(&router, "s").in_background();
    wait_for_gauge(&router, "held_requests", 1.0).await?;
    rig.test.berm.restart().await?;
    call.await?.map(drop)
}

#[tokio::test]
async fn a_router_that_is_silent_keeps_every_sandbox_awake_until_its_pod_ends() -> Result<()> {
    let (rig, _router) = Rig::with_router(|it| it).await?;
    rig.routers.create_pod("silent").await?;
    let silent = |it: &berm_harness::Metrics| it.sum("berm_routers", &[("state", "silent")]) == Some(1.0);
    assert!(silent(&rig.berm.metrics_once(silent).await?));
    enforce(&rig, on_request("")).await?;
    rig.annotate(SANDBOX, "s", "then", "suspend").await?;
    witness(&rig).await?;
    assert_eq!(state(&rig.get(SANDBOX, "s").await?, "Suspended"), ("False", "NotSuspended"));

    rig.routers.namespace.annotate(POD, "silent", BEHAVIOR, "succeeded").await?;
    rig.wait(SANDBOX, "s", is_asleep).await.map(drop)
}

#[tokio::test]
async fn a_router_that_does_not_confirm_has_the_drain_called_off() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    let frozen = rig.routers.start("frozen", |it| it).await?;
    enforce(&rig, on_request("")).await?;
    let (pod, sandboxes) = (rig.get(POD, "s").await?, rig.record(SANDBOX).await?);
    frozen.process.signal(rustix::process::Signal::STOP);
    rig.annotate(SANDBOX, "s", "then", "suspend").await?;
    sandboxes.wait(|change| is_draining(&change.object)).await?;
    assert_eq!(rig.call(&router, "s").served().await?["pod"], pod.uid());
    witness(&rig).await?;
    assert!(sandboxes.versions("s").await?.iter().all(Value::is_ready));
    Ok(())
}

#[tokio::test]
async fn a_200_from_the_busy_probe_vetoes_a_sleep() -> Result<()> {
    let (rig, _router) = Rig::with_router(|it| it).await?;
    rig.servers.set_busy(true);
    enforce(&rig, on_request("")).await?;
    // One guard's veto must not hide the next one's.
    rig.annotate(SANDBOX, "s", "berm.dev/keep-awake-until", &in_seconds(600)).await?;
    rig.annotate(SANDBOX, "s", "berm.dev/busy-probe", "busy").await?;
    rig.annotate(SANDBOX, "s", "then", "suspend").await?;
    rig.wait(SANDBOX, "s", is_kept_by("keep-awake-until")).await?;
    rig.annotate(SANDBOX, "s", "berm.dev/keep-awake-until", &in_seconds(-1)).await?;
    let veto = rig.wait_event(SANDBOX, "s", |event| event["reason"] == "VerdictVetoed").await?;
    assert_mentions(veto.text("/message"), &["berm.dev/busy-probe", "8888/busy"]);

    rig.annotate(SANDBOX, "s", "berm.dev/busy-probe", &format!("{}/busy", rig.servers.port)).await?;
    rig.wait(SANDBOX, "s", is_kept_by("busy-probe")).await?;
    rig.servers.set_busy(false);
    rig.annotate(SANDBOX, "s", "ask", "again").await?;
    rig.wait(SANDBOX, "s", is_asleep).await?;
    rig.servers.received("/busy", 2).await
}

#[tokio::test]
async fn routers_report_to_whichever_replica_leads() -> Result<()> {
    let cluster = Cluster::shared(crate::BERM).await?;
    let namespace = cluster.namespace().await?;
    let (routers, launch) = berm_harness::Routers::prepare(&cluster, &namespace).await?;
    let launch = launch.flag("--leader-elect", "true").flag("--leader-election-namespace", namespace.name());
    let leader = launch.clone().start().await?;
    let router = routers.start("one", |it| it).await?;
    let berm = routers.as_replica(launch, 0).start().await?;
    let servers = super::Servers::start(&namespace).await?;
    let rig = Rig { test: Test { berm, namespace, cluster }, routers, servers };

    enforce(&rig, on_request("")).await?;
    rig.apply(may_sleep(sandbox("s")).with_annotation("then", "suspend")).await?;
    rig.wait(SANDBOX, "s", is_asleep).await?;
    leader.stop().await?;
    rig.call(&router, "s").served().await.map(drop)
}
