//! What the API server makes of `berm crds`, with no controller running.

use super::*;
use crate::BERM;

async fn namespace() -> Result<Namespace> {
    Cluster::shared(BERM).await?.namespace().await
}

#[track_caller]
fn assert_invalid(outcome: Result<Value>, mention: &str) {
    let error = outcome.expect_err(mention);
    assert!(matches!(error.downcast_ref(), Some(kube::Error::Api(it)) if it.code == 422), "{error:#}");
    assert_mentions(&format!("{error:#}"), &[mention]);
}

#[tokio::test]
async fn the_defaults_are_those_of_the_api() -> Result<()> {
    let namespace = namespace().await?;
    let empty_retention = json!({"persistentVolumeClaimRetentionPolicy": {}});
    let pool =
        object(POOL, "p").with_spec(json!({"sandboxTemplateRef": {"name": "t"}, "updateStrategy": {}}));
    for (manifest, defaults) in [
        (
            sandbox("s").with_spec(empty_retention),
            json!({"operatingMode": "Running", "shutdownPolicy": "Retain", "failedPodPolicy": "Retain"})
                .with(retention("Delete")["spec"].take()),
        ),
        (
            template("t"),
            json!({
                "failedPodPolicy": "Retain",
                "networkPolicyManagement": "Managed",
                "envVarsInjectionPolicy": "Disallowed",
                "volumeClaimTemplatesPolicy": "Disallowed",
            }),
        ),
        (pool, json!({"replicas": 1, "updateStrategy": {"type": "OnReplenish"}})),
        (
            claim("c", "p").with_spec(json!({"lifecycle": {}})),
            json!({"lifecycle": {"shutdownPolicy": "Retain"}}),
        ),
    ] {
        assert_eq!(
            namespace.create(manifest.clone()).await?["spec"],
            manifest["spec"].clone().with(defaults)
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_api_server_refuses_what_the_api_forbids() -> Result<()> {
    let namespace = namespace().await?;
    let twice = json!({"volumeClaimTemplates": [volume("data", "1Gi"), volume("data", "2Gi")]});
    let many = Vec::from_iter((0..129).map(|index| volume(&format!("v{index}"), "1Gi")));
    for (manifest, mention) in [
        (object(SANDBOX, "s").with_spec(json!({})), "podTemplate"),
        (sandbox("s").with(mode("Paused")), "operatingMode"),
        (sandbox("s").with(deadline("tomorrow", "Retain")), "shutdownTime"),
        (sandbox("s").with(deadline(FUTURE, "DeleteForeground")), "shutdownPolicy"),
        (sandbox(&"s".repeat(64)).with_service(), "63 characters"),
        (sandbox("s").with_volume(""), "metadata.name"),
        (sandbox("s").with_spec(twice.clone()), "a name of its own"),
        (template("t").with_spec(twice.clone()), "a name of its own"),
        (claim("c", "p").with_spec(twice), "a name of its own"),
        (template("t").with_spec(json!({"volumeClaimTemplates": many})), "128"),
        (object(POOL, "p").with_spec(json!({})), "sandboxTemplateRef"),
        (pool("p", "t", 1).with_spec(json!({"replicas": -1})), "replicas"),
        (pool("p", "t", 1).with_spec(json!({"readinessGracePeriodSeconds": 29})), "readinessGracePeriod"),
        (object(CLAIM, "c").with_spec(json!({})), "warmPoolRef"),
        (claim("c", "p").with_spec(json!({"lifecycle": {"ttlSecondsAfterFinished": -1}})), "ttlSeconds"),
        (claim("c", "p").with_spec(json!({"env": [{"name": "A"}]})), "value"),
    ] {
        assert_invalid(namespace.create(manifest).await, mention);
    }
    namespace.create(sandbox(&"s".repeat(63)).with_service()).await?;
    namespace.create(sandbox(&"s".repeat(64))).await.map(drop)
}

#[tokio::test]
async fn a_sandboxs_volumes_cannot_be_added_changed_or_removed() -> Result<()> {
    let namespace = namespace().await?;
    namespace.create(sandbox("without")).await?;
    namespace.create(sandbox("with").with_volume("data")).await?;
    let larger = json!([volume("data", "2Gi")]);
    for (name, volumes) in [("without", &larger), ("with", &larger), ("with", &Value::Null)] {
        let patch = json!({"spec": {"volumeClaimTemplates": volumes}});
        assert_invalid(namespace.patch(SANDBOX, name, patch).await, "cannot change");
    }
    namespace.patch(SANDBOX, "with", mode("Suspended")).await.map(drop)
}

#[tokio::test]
async fn a_pod_spec_keeps_fields_that_are_newer_than_berm() -> Result<()> {
    let stored =
        namespace().await?.create(sandbox("s").with_pod_spec(json!({"novelty": {"on": true}}))).await?;
    assert_eq!(stored.at("/spec/podTemplate/spec/novelty/on"), true);
    Ok(())
}
