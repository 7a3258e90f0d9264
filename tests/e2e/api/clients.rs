//! What the router, OpenShell and the SDK's extensions read.

use super::*;
use crate::BERM;

#[tokio::test]
async fn the_router_can_find_a_claimed_pod_by_name_and_uid() -> Result<()> {
    let test = Test::start(BERM).await?;
    let member = pool_of(&test, template("p").with_service(), 1).await?.remove(0);
    assert_eq!(test.get(POD, member.name()).await?.label(POOL_HASH), Some(&*hash("p")));

    let claim = serve(&test, CLAIM, claim("c", "p")).await?;
    let pod = test.wait(POD, bound(&claim), |it| it.label(POOL_HASH).is_none()).await?;
    assert_owned(&pod, &member);
    assert_eq!(pod.label(NAME_HASH), Some(&*hash(member.name())));
    assert_eq!(claim.text("/status/sandbox/podIPs/0"), pod.text("/status/podIP"));
    assert_owned(&test.get(SERVICE, bound(&claim)).await?, &member);
    Ok(())
}

#[tokio::test]
async fn openshell_can_create_stop_and_start_a_sandbox() -> Result<()> {
    const ID: &str = "openshell.io/sandbox-id";
    let test = Test::start(BERM).await?;
    let history = test.record(SANDBOX).await?;
    let mounts = json!([{"name": "workspace", "mountPath": "/sandbox"}]);
    let manifest = sandbox("s")
        .with_pod_spec(
            json!({"containers": [{"name": "main", "image": OTHER_IMAGE, "volumeMounts": mounts}]}),
        )
        .with_pod_annotation(ID, "42")
        .with_volume("workspace")
        .with_spec(json!({"agentSocket": "/run/agent.sock"}));
    test.create(manifest).await?;
    test.wait(SANDBOX, "s", Value::is_ready).await?;
    test.patch(SANDBOX, "s", mode("Suspended")).await?;
    test.wait(SANDBOX, "s", |it| it.is("Suspended")).await?;
    test.patch(SANDBOX, "s", mode("Running")).await?;
    let sandbox = test.wait(SANDBOX, "s", Value::is_ready).await?;
    assert_eq!(state(&sandbox, "Suspended"), ("False", "NotSuspended"));

    let pod = test.get(POD, "s").await?;
    assert_owned(&pod, &sandbox);
    assert_eq!(pod.annotation(ID), Some("42"));
    // OpenShell takes any other reason for an error.
    for version in history.versions("s").await? {
        let expected = ["", "DependenciesNotReady", "DependenciesReady", "SandboxSuspended"];
        assert!(expected.contains(&version.reason("Ready")), "{version:#}");
    }
    for reason in ["SandboxPodCreated", "SandboxReady", "SandboxSuspended"] {
        let event = test.wait_event(SANDBOX, "s", |it| it["reason"] == reason).await?;
        assert_eq!([&event["type"], &event["reportingComponent"]], ["Normal", "sandbox-controller"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_claims_annotation_reaches_its_suspended_sandbox() -> Result<()> {
    const SNAPSHOT: &str = "podsnapshot.gke.io/ps-name";
    let test = Test::start(BERM).await?;
    warm_pool(&test, "p", 1).await?;
    let claim = serve(&test, CLAIM, claim("c", "p")).await?;
    let name = bound(&claim);
    test.patch(SANDBOX, name, mode("Suspended")).await?;
    test.wait(SANDBOX, name, |it| it.is("Suspended")).await?;

    test.patch(CLAIM, "c", json!({"spec": {"additionalPodMetadata": {"annotations": {SNAPSHOT: "one"}}}}))
        .await?;
    test.wait(SANDBOX, name, |it| it["spec"]["podTemplate"]["metadata"]["annotations"][SNAPSHOT] == "one")
        .await?;
    test.patch(SANDBOX, name, mode("Running")).await?;
    assert_eq!(test.wait(POD, name, |_| true).await?.annotation(SNAPSHOT), Some("one"));
    Ok(())
}

#[tokio::test]
async fn claims_pools_and_refused_pods_have_the_events_of_the_api() -> Result<()> {
    let test = Test::start(BERM).await?;
    test.apply(pool("warm", "warm", 1)).await?;
    event(&test, POOL, "warm", "Warning", "WarmPoolNotProgressing").await?;
    warm_pool(&test, "warm", 1).await?;
    event(&test, POOL, "warm", "Normal", "WarmPoolProgressing").await?;
    warm_pool(&test, "cold", 0).await?;
    for (name, reason) in [("warm", "SandboxAdopted"), ("cold", "SandboxProvisioned")] {
        test.apply(claim(name, name)).await?;
        let event = test.wait_event(CLAIM, name, |it| it["reason"] == reason).await?;
        assert_eq!([&event["type"], &event["reportingComponent"]], ["Normal", "sandboxclaim-controller"]);
    }
    test.apply(invalid_sandbox("invalid")).await?;
    event(&test, SANDBOX, "invalid", "Warning", "SandboxPodCreateFailed").await.map(drop)
}
