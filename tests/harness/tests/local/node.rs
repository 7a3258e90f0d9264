//! The simulated node, as the real API server sees it.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use berm_harness::Namespace;
use berm_harness::prelude::*;
use berm_local::node;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{Patch, PatchParams};

use crate::cluster;

async fn namespace() -> Result<Namespace> {
    cluster().await?.namespace().await
}

/// The node's writes in `namespace`, as `verb resource`.
async fn node_writes(namespace: &Namespace) -> Result<Vec<String>> {
    let writes = cluster().await?.audit().writes_by(node::USER).await?;
    let here = writes.iter().filter(|write| write.namespace == namespace.name());
    Ok(here.map(|write| format!("{} {}", write.verb, write.resource)).collect())
}

fn waiting_reason(pod: &Value) -> &str {
    pod.text("/status/containerStatuses/0/state/waiting/reason")
}

#[tokio::test]
async fn a_pods_whole_life_takes_four_writes() -> Result<()> {
    let namespace = namespace().await?;
    let history = namespace.record(POD).await?;
    let sized = json!([{"name": "main", "image": "python", "resources": {"limits": {"cpu": "1000m"}}}]);
    namespace.create(pod("p").with(json!({"spec": {"containers": sized}}))).await?;
    let ready = namespace.wait(POD, "p", Value::is_ready).await?;
    assert_eq!(ready["spec"]["nodeName"], node::NAME);
    assert_eq!(ready["status"]["observedGeneration"], 1);

    namespace.delete(POD, "p").await?;
    let last = history.wait(|change| change.seen == Seen::Deleted).await?;
    assert_eq!(last.object["status"]["phase"], "Succeeded");
    let expected = ["create pods/binding", "update pods/status", "update pods/status", "delete pods"];
    assert_eq!(node_writes(&namespace).await?, expected);
    Ok(())
}

#[tokio::test]
async fn a_burst_of_pods_gets_distinct_loopback_addresses() -> Result<()> {
    const BURST: usize = 60;
    let namespace = namespace().await?;
    try_join_all((0..BURST).map(|index| namespace.create(pod(&format!("p{index}"))))).await?;
    let pods = namespace.wait_list(POD, |pods| pods.iter().all(Value::is_ready)).await?;
    let addresses = pods.iter().map(|pod| pod.text("/status/podIP").parse());
    let addresses: HashSet<Ipv4Addr> = addresses.collect::<Result<_, _>>()?;
    assert_eq!(addresses.len(), BURST);
    assert!(addresses.iter().all(Ipv4Addr::is_loopback));
    assert_eq!(node_writes(&namespace).await?.len(), 2 * BURST);
    Ok(())
}

#[tokio::test]
async fn delays_pass_in_real_time() -> Result<()> {
    let namespace = namespace().await?;
    let start = Instant::now();
    namespace.create(pod("p").with_annotation(START_DELAY, "1s").with_annotation(STOP_DELAY, "1s")).await?;
    namespace.wait(POD, "p", Value::is_ready).await?;
    assert!(start.elapsed() >= Duration::from_secs(1));

    let stop = Instant::now();
    namespace.delete(POD, "p").await?;
    namespace.wait_gone(POD, "p").await?;
    assert!(stop.elapsed() >= Duration::from_secs(1));
    Ok(())
}

#[tokio::test]
async fn a_missing_image_fails_to_pull_and_then_backs_off() -> Result<()> {
    let namespace = namespace().await?;
    let history = namespace.record(POD).await?;
    namespace
        .create(pod("p").with(json!({"spec": {"containers": [{"name": "main", "image": "missing"}]}})))
        .await?;
    namespace.wait(POD, "p", |pod| waiting_reason(pod) == "ImagePullBackOff").await?;
    let versions = history.versions("p").await?;
    let reasons: Vec<_> = versions.iter().map(waiting_reason).filter(|reason| !reason.is_empty()).collect();
    assert_eq!(reasons, ["ErrImagePull", "ImagePullBackOff"]);
    Ok(())
}

#[tokio::test]
async fn a_live_pod_follows_its_annotation() -> Result<()> {
    type Outcome = fn(&Value) -> bool;
    let steps: [(&str, Outcome); 4] = [
        ("unready", |pod| pod.reason("Ready") == "ContainersNotReady"),
        ("crash-loop", |pod| waiting_reason(pod) == "CrashLoopBackOff"),
        ("ready", Value::is_ready),
        ("evicted", |pod| pod["status"]["phase"] == "Failed" && pod["status"]["reason"] == "Evicted"),
    ];
    let namespace = namespace().await?;
    namespace.create(pod("p")).await?;
    namespace.wait(POD, "p", Value::is_ready).await?;
    for (behavior, outcome) in steps {
        namespace.annotate(POD, "p", BEHAVIOR, behavior).await?;
        namespace.wait(POD, "p", outcome).await?;
    }
    Ok(())
}

#[tokio::test]
async fn scheduling_waits_for_a_gate_and_then_for_a_node_label() -> Result<()> {
    let namespace = namespace().await?;
    let demands = json!({"schedulingGates": [{"name": "example.com/gate"}], "nodeSelector": {"gpu": "yes"}});
    let created = namespace.create(pod("p").with(json!({"spec": demands}))).await?;
    assert_eq!(created.reason("PodScheduled"), "SchedulingGated");

    namespace.patch(POD, "p", json!({"spec": {"schedulingGates": null}})).await?;
    namespace.wait(POD, "p", |pod| pod.reason("PodScheduled") == "Unschedulable").await?;

    let label = Patch::Merge(json!({"metadata": {"labels": {"gpu": "yes"}}}));
    Api::<Node>::all(namespace.client()).patch(node::NAME, &PatchParams::default(), &label).await?;
    namespace.wait(POD, "p", Value::is_ready).await.map(drop)
}

#[tokio::test]
async fn a_manual_pod_is_only_bound() -> Result<()> {
    let namespace = namespace().await?;
    namespace.create(pod("manual").with_annotation(BEHAVIOR, "manual")).await?;
    namespace.wait(POD, "manual", |pod| pod.is("PodScheduled")).await?;
    namespace.delete(POD, "manual").await?;
    // The node sees changes in order, so it has seen that deletion once a later pod is Ready.
    namespace.create(pod("later")).await?;
    namespace.wait(POD, "later", Value::is_ready).await?;

    let pod = namespace.get(POD, "manual").await?;
    assert!(pod.is_terminating() && pod.items("/status/containerStatuses").is_empty(), "{pod:#}");
    namespace.delete_now(POD, "manual").await?;
    namespace.wait_gone(POD, "manual").await
}
