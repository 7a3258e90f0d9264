//! Installs CRDs so that they are usable at once.

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::wait::{await_condition, conditions};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

/// Creates a CRD and waits until it is established.
pub async fn install(client: &Client, manifest: &Value) -> Result<Crd> {
    let api = Api::<Crd>::all(client.clone());
    let create = kube::core::Request::new(api.resource_url())
        .create(&PostParams::default(), serde_json::to_vec(manifest)?)?;
    let created: Crd = client
        .request(create)
        .await
        .with_context(|| format!("cannot install the CRD {}", manifest["metadata"]["name"]))?;
    let name = created.name_any();
    let established = await_condition(api.clone(), &name, conditions::is_crd_established()).await?;

    // For five seconds after this condition's time, the API server delays each create of the kind
    // by two seconds so that its peers can catch up. It has none, so move the time back.
    let status = established.and_then(|crd| crd.status);
    let mut conditions = status.and_then(|status| status.conditions).unwrap_or_default();
    for time in conditions.iter_mut().filter_map(|condition| condition.last_transition_time.as_mut()) {
        time.0 -= jiff::SignedDuration::from_secs(5);
    }
    let backdate = Patch::Merge(json!({"status": {"conditions": conditions}}));
    Ok(api.patch_status(&name, &PatchParams::default(), &backdate).await?)
}

/// Whether discovery, which trails establishment, lists every one of `crds`.
pub async fn discoverable(client: &Client, crds: &[Crd]) -> bool {
    let Ok(groups) = client.list_api_groups_aggregated().await else { return false };
    crds.iter().all(|crd| {
        groups
            .items
            .iter()
            .filter(|group| {
                group.metadata.as_ref().and_then(|meta| meta.name.as_ref()) == Some(&crd.spec.group)
            })
            .flat_map(|group| &group.versions)
            .flat_map(|version| &version.resources)
            .any(|resource| resource.resource.as_ref() == Some(&crd.spec.names.plural))
    })
}
