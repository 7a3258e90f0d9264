//! The size that an admit policy chooses.

use berm_harness::prelude::*;

use super::{LIFETIME, gate, is_asleep, is_veto, on_request};
use crate::BERM;
use crate::api::pool_of;
use crate::policies::enforce;
use crate::support::*;

const MAX_SIZE: &str = "berm.dev/max-size";

fn small() -> Value {
    let resources =
        json!({"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "64Mi"}});
    let containers = json!([{"name": "main", "image": OTHER_IMAGE, "resources": resources}]);
    template("p")
        .with_pod_spec(json!({"containers": containers}))
        .with_annotation(MAX_SIZE, "cpu=4, memory=8Gi")
}

/// Serves a large claim from a pool of one. Returns the test, the member's pod, and the claim's.
async fn serve_large(
    template: Value,
    prepare: impl AsyncFnOnce(&Test) -> Result<()>,
) -> Result<(Test, Value, Value)> {
    let test = Test::start(BERM).await?;
    enforce(&test, gate("sizes", "sizes: {label: size, values: {large: {cpu: 2, memory: 1Gi}}}")).await?;
    let member = pool_of(&test, template, 1).await?.remove(0);
    let before = test.get(POD, member.name()).await?;
    prepare(&test).await?;
    let pods = test.record(POD).await?;
    test.apply(claim("c", member.controller().text("/name")).with_label("size", "large")).await?;
    let ready = test.wait(CLAIM, "c", Value::is_ready).await?;
    // One etcd numbers the versions of all kinds, so this is the pod as it was when the claim turned Ready.
    let mut versions = pods.versions(bound(&ready)).await?;
    versions.retain(|pod| pod.version() < ready.version());
    Ok((test, before, versions.pop().unwrap_or_default()))
}

fn in_effect(pod: &Value) -> &Value {
    pod.at("/status/containerStatuses/0/resources")
}

fn large() -> Value {
    json!({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "1Gi"}})
}

#[tokio::test]
async fn a_member_has_the_size_before_the_first_ready_and_keeps_it_through_a_sleep() -> Result<()> {
    let template = small().with_annotation(LIFETIME, "suspend");
    let (test, member, pod) =
        serve_large(template, async |test| enforce(test, on_request("")).await.map(drop)).await?;
    assert_eq!((pod.uid(), in_effect(&pod)), (member.uid(), &large()));
    assert!(!test.events(CLAIM, "c").await?.iter().any(is_warning));

    test.annotate(CLAIM, "c", "then", "suspend").await?;
    test.wait(SANDBOX, pod.name(), is_asleep).await?;
    test.patch(CLAIM, "c", json!({"metadata": {"annotations": {"then": null, "berm.dev/wake": "1"}}}))
        .await?;
    assert_eq!(in_effect(&test.wait(POD, pod.name(), Value::is_ready).await?), &large());
    Ok(())
}

#[tokio::test]
async fn a_size_that_does_not_come_starts_the_claim_cold_at_that_size() -> Result<()> {
    let (test, member, pod) =
        serve_large(small().with_pod_annotation(RESIZE, "infeasible"), async |_| Ok(())).await?;
    assert_eq!((pod.name(), in_effect(&pod)), ("c", &large()));
    test.wait_gone(SANDBOX, member.name()).await
}

#[tokio::test]
async fn so_does_a_resize_that_a_webhook_refuses() -> Result<()> {
    let mut webhook = None;
    let deny = async |test: &Test| {
        webhook =
            Some(Webhook::start(test, "pods/resize", &["UPDATE"], |_| Admission::Deny(403, "no")).await?);
        Ok(())
    };
    let (_, _, pod) = serve_large(small(), deny).await?;
    assert_eq!((pod.name(), in_effect(&pod)), ("c", &large()));
    Ok(())
}

#[tokio::test]
async fn a_change_of_qos_class_starts_cold_at_once_and_spares_the_member() -> Result<()> {
    let (test, member, pod) =
        serve_large(template("p").with_annotation(MAX_SIZE, "cpu=4,memory=8Gi"), async |_| Ok(())).await?;
    assert_eq!((pod.name(), pod.text("/status/qosClass")), ("c", "Guaranteed"));
    assert_eq!(test.get(POD, member.name()).await?, member);
    Ok(())
}

#[tokio::test]
async fn the_template_caps_a_size_or_vetoes_it() -> Result<()> {
    for (cap, cpu, words) in
        [("cpu=1", "1", "allows cpu=1"), ("cpu=4,memory=8GB", "200m", "8GB"), ("", "200m", "max-size")]
    {
        let (test, member, pod) =
            serve_large(small().with_annotation(MAX_SIZE, cap), async |_| Ok(())).await?;
        assert_eq!(
            (pod.uid(), &in_effect(&pod)["limits"]),
            (member.uid(), &json!({"cpu": cpu, "memory": "64Mi"}))
        );
        assert_mentions(test.wait_event(CLAIM, "c", is_veto).await?.text("/message"), &[words]);
    }
    Ok(())
}
