//! The specs and statuses of the agent-sandbox API, as far as Berm acts on them.

use std::time::Duration;

use berm_core::view::{self, Blueprint, FailedPodPolicy, Json, Meta, PodMetadata};
use berm_core::{Labels, Text};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::conditions::{self, Condition};

/// A Sandbox's spec, or a template's. Each ignores the other's fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BlueprintSpec {
    pod_template: PodTemplate,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_pod_policy: Option<FailedPod>,
    #[serde(skip_serializing)]
    operating_mode: Option<OperatingMode>,
    #[serde(skip_serializing)]
    network_policy: Option<IgnoredAny>,
    #[serde(skip_serializing)]
    network_policy_management: Option<Management>,
}

#[derive(Default, Serialize, Deserialize)]
struct PodTemplate {
    #[serde(default)]
    metadata: TemplateMetadata,
    spec: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct TemplateMetadata {
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    annotations: Labels,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum FailedPod {
    Retain,
    Recreate,
}

#[derive(PartialEq, Deserialize)]
enum OperatingMode {
    Running,
    Suspended,
}

#[derive(PartialEq, Deserialize)]
enum Management {
    Managed,
    Unmanaged,
}

impl From<BlueprintSpec> for Blueprint {
    fn from(spec: BlueprintSpec) -> Blueprint {
        let PodTemplate { metadata: TemplateMetadata { labels, annotations }, spec: pod_spec } =
            spec.pod_template;
        let recreates = spec.failed_pod_policy == Some(FailedPod::Recreate);
        Blueprint {
            pod_metadata: PodMetadata { labels, annotations },
            pod_spec: Json::new(pod_spec),
            failed_pod_policy: if recreates { FailedPodPolicy::Recreate } else { FailedPodPolicy::Retain },
        }
    }
}

impl From<&Blueprint> for BlueprintSpec {
    fn from(blueprint: &Blueprint) -> BlueprintSpec {
        let PodMetadata { labels, annotations } = blueprint.pod_metadata.clone();
        let metadata = TemplateMetadata { labels, annotations };
        BlueprintSpec {
            pod_template: PodTemplate { metadata, spec: blueprint.pod_spec.to_map() },
            // Older CRDs do not know the field.
            failed_pod_policy: (blueprint.failed_pod_policy == FailedPodPolicy::Recreate)
                .then_some(FailedPod::Recreate),
            ..BlueprintSpec::default()
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SandboxStatus {
    conditions: Vec<Condition>,
    selector: Option<Text>,
    #[serde(rename = "podIPs", serialize_with = "null_if_empty")]
    pod_ips: Vec<Text>,
    node_name: Option<Text>,
    service: Option<Text>,
    #[serde(rename = "serviceFQDN")]
    service_fqdn: Option<Text>,
}

impl From<&view::SandboxStatus> for SandboxStatus {
    fn from(status: &view::SandboxStatus) -> SandboxStatus {
        SandboxStatus {
            conditions: conditions::write(&status.conditions),
            selector: status.selector.clone(),
            pod_ips: status.pod_ips.clone(),
            node_name: status.node.clone(),
            service: status.service.clone(),
            service_fqdn: status.service_fqdn.clone(),
        }
    }
}

pub(super) fn sandbox(meta: Meta, spec: BlueprintSpec, status: SandboxStatus) -> view::Sandbox {
    let status = view::SandboxStatus {
        conditions: conditions::read(status.conditions),
        selector: status.selector,
        pod_ips: status.pod_ips,
        node: status.node_name,
        service: status.service,
        service_fqdn: status.service_fqdn,
    };
    let suspended = spec.operating_mode == Some(OperatingMode::Suspended);
    view::Sandbox { meta, suspended, blueprint: spec.into(), status }
}

pub(super) fn template(meta: Meta, spec: BlueprintSpec, _: Option<IgnoredAny>) -> view::Template {
    let is_managed = spec.network_policy_management != Some(Management::Unmanaged);
    let default_network_policy = is_managed && spec.network_policy.is_none();
    view::Template { meta, blueprint: Blueprint::from(spec).secured(default_network_policy) }
}

#[derive(Default, Deserialize)]
struct Reference {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PoolSpec {
    replicas: Option<u32>,
    sandbox_template_ref: Reference,
    readiness_grace_period_seconds: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PoolStatus {
    replicas: u32,
    ready_replicas: u32,
    selector: Text,
    observed_generation: u64,
}

impl From<&view::PoolStatus> for PoolStatus {
    fn from(status: &view::PoolStatus) -> PoolStatus {
        let view::PoolStatus { replicas, ready_replicas, selector, observed_generation } = status.clone();
        PoolStatus { replicas, ready_replicas, selector, observed_generation }
    }
}

pub(super) fn pool(meta: Meta, spec: PoolSpec, status: PoolStatus) -> view::Pool {
    let PoolStatus { replicas, ready_replicas, selector, observed_generation } = status;
    view::Pool {
        meta,
        replicas: spec.replicas.unwrap_or(1),
        template: super::plain(&spec.sandbox_template_ref.name),
        grace_period: spec.readiness_grace_period_seconds.map(Duration::from_secs),
        status: view::PoolStatus { replicas, ready_replicas, selector, observed_generation },
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClaimSpec {
    warm_pool_ref: Reference,
    #[serde(default)]
    lifecycle: Lifecycle,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lifecycle {
    shutdown_time: Option<jiff::Timestamp>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct ClaimStatus {
    conditions: Vec<Condition>,
    sandbox: Bound,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Bound {
    name: Option<Text>,
    #[serde(rename = "podIPs", serialize_with = "null_if_empty")]
    pod_ips: Vec<Text>,
    #[serde(rename = "serviceFQDN")]
    service_fqdn: Option<Text>,
}

impl From<&view::ClaimStatus> for ClaimStatus {
    fn from(status: &view::ClaimStatus) -> ClaimStatus {
        let view::ClaimStatus { conditions, sandbox: name, pod_ips, service_fqdn } = status.clone();
        ClaimStatus {
            conditions: conditions::write(&conditions),
            sandbox: Bound { name, pod_ips, service_fqdn },
        }
    }
}

pub(super) fn claim(meta: Meta, spec: ClaimSpec, status: ClaimStatus) -> view::Claim {
    let Bound { name, pod_ips, service_fqdn } = status.sandbox;
    let (conditions, sandbox) = (conditions::read(status.conditions), name.filter(|name| !name.is_empty()));
    let status = view::ClaimStatus { conditions, sandbox, pod_ips, service_fqdn };
    let shutdown_time = spec.lifecycle.shutdown_time.map(super::time);
    view::Claim { meta, pool: super::plain(&spec.warm_pool_ref.name), shutdown_time, status }
}

fn null_if_empty<S: Serializer>(items: &[Text], serializer: S) -> Result<S::Ok, S::Error> {
    (!items.is_empty()).then_some(items).serialize(serializer)
}
