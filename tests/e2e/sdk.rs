//! The published Python SDK, on Berm's CRDs and on older ones. Its steps are in tests/sdk.

use anyhow::Context;
use berm_harness::prelude::*;
use berm_harness::python;

use crate::BERM;
use crate::kubectl::{command, kubectl, run};
use crate::support::*;

/// What the API gained in 1.0.x: a kind, and a pointer into its schema.
const ADDITIONS: [(Kind, &str); 10] = [
    (SANDBOX, "/x-kubernetes-validations"),
    (SANDBOX, "/properties/spec/properties/volumeClaimTemplates/x-kubernetes-validations"),
    (SANDBOX, "/properties/spec/properties/failedPodPolicy"),
    (SANDBOX, "/properties/spec/properties/persistentVolumeClaimRetentionPolicy"),
    (TEMPLATE, "/properties/spec/properties/failedPodPolicy"),
    (TEMPLATE, "/properties/spec/properties/persistentVolumeClaimRetentionPolicy"),
    (TEMPLATE, "/properties/spec/properties/volumeClaimTemplates/x-kubernetes-validations"),
    (POOL, "/properties/spec/properties/readinessGracePeriodSeconds"),
    (CLAIM, "/properties/spec/properties/volumeClaimTemplates/x-kubernetes-validations"),
    (CLAIM, "/properties/status/properties/sandbox/properties/serviceFQDN"),
];

async fn older_crds() -> Result<Vec<Value>> {
    let mut crds = Cluster::crds_of(BERM).await?;
    for (kind, pointer) in ADDITIONS {
        let (parent, key) = pointer.rsplit_once('/').context("not a pointer")?;
        crds.iter_mut()
            .find(|crd| crd["spec"]["names"]["kind"] == kind.name)
            .and_then(|crd| crd.pointer_mut(&format!("/spec/versions/0/schema/openAPIV3Schema{parent}")))
            .and_then(|parent| parent.as_object_mut()?.remove(key))
            .with_context(|| format!("the schema of {} has no {pointer}", kind.name))?;
    }
    Ok(crds)
}

async fn run_the_sdk(cluster: Cluster) -> Result<Test> {
    let namespace = cluster.namespace().await?;
    kubectl(&cluster, &namespace, "apply -f tests/sdk/fixtures.yaml").await?;
    let berm = cluster.berm(&namespace).start().await?;
    full(&namespace, "warm", 1).await?;

    let mut sdk = command(&cluster, python()?);
    sdk.env("KUBECTL", cluster.plane().kubectl()).env("NAMESPACE", namespace.name());
    run(sdk.args(["-I", "tests/sdk/test_sdk.py"])).await?;
    Ok(Test { berm, namespace, cluster })
}

#[tokio::test]
async fn the_sdk_works_on_berms_crds() -> Result<()> {
    run_the_sdk(Cluster::shared(BERM).await?).await.map(drop)
}

#[tokio::test]
async fn the_sdk_works_on_older_crds_and_a_pruned_field_is_not_written_again() -> Result<()> {
    let mut test = run_the_sdk(Cluster::with_crds(BERM, older_crds().await?).await?).await?;

    full(&test, "warm", 1).await?;
    let claim = serve(&test, CLAIM, claim("named", "warm")).await?;
    assert_ne!(test.get(SANDBOX, bound(&claim)).await?.text("/status/serviceFQDN"), "");
    assert!(claim.at("/status/sandbox/serviceFQDN").is_null(), "the CRD kept the field: {claim:#}");
    full(&test, "warm", 1).await?;
    assert_quiet_across_a_restart(&mut test).await?;
    Ok(())
}
