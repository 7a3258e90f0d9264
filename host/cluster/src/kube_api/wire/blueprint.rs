//! The spec of a Sandbox or of a template. Each ignores the other's fields.

use std::sync::LazyLock;

use berm_core::view::{self, Blueprint, FailedPodPolicy, Injection, Json, Network, PodMetadata, Shutdown};
use berm_core::{Labels, Text};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::deadline::Deadline;
use super::memo::Memo;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BlueprintSpec {
    pod_template: PodTemplate,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    volume_claim_templates: Vec<VolumeTemplate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<bool>,
    // Older CRDs do not know these two, so their defaults are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_pod_policy: Option<FailedPod>,
    #[serde(skip_serializing_if = "Option::is_none")]
    persistent_volume_claim_retention_policy: Option<Retention>,

    #[serde(skip_serializing)]
    operating_mode: Option<OperatingMode>,
    #[serde(skip_serializing)]
    shutdown_time: Option<Deadline>,
    #[serde(default, skip_serializing)]
    shutdown_policy: Shutdown,

    #[serde(skip_serializing)]
    network_policy: Option<Map<String, Value>>,
    #[serde(skip_serializing)]
    network_policy_management: Option<Management>,
    #[serde(default, skip_serializing)]
    pub env_vars_injection_policy: Injection,
    #[serde(default, skip_serializing)]
    pub volume_claim_templates_policy: Injection,
}

#[derive(Default, Serialize, Deserialize)]
struct PodTemplate {
    #[serde(default)]
    metadata: TemplateMetadata,
    #[serde(deserialize_with = "read_pod_spec", serialize_with = "write_pod_spec")]
    spec: Json,
}

/// The Sandboxes of one template share a spec, which a change of status leaves as it is.
fn read_pod_spec<'de, D: Deserializer<'de>>(from: D) -> Result<Json, D::Error> {
    static RECENT: LazyLock<Memo<Json>> = LazyLock::new(Memo::default);
    let text = Box::<RawValue>::deserialize(from)?;
    RECENT
        .get_or((), text.get(), || serde_json::from_str(text.get()).map(Json::new))
        .map_err(D::Error::custom)
}

fn write_pod_spec<S: Serializer>(spec: &Json, to: S) -> Result<S::Ok, S::Error> {
    spec.to_map().serialize(to)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TemplateMetadata {
    #[serde(skip_serializing_if = "str::is_empty")]
    name: Text,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    labels: Labels,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    annotations: Labels,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct VolumeTemplate {
    metadata: TemplateMetadata,
    spec: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    when_deleted: Option<WhenDeleted>,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum WhenDeleted {
    Delete,
    Retain,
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

impl BlueprintSpec {
    pub fn is_suspended(&self) -> bool {
        self.operating_mode == Some(OperatingMode::Suspended)
    }

    pub fn lifecycle(&self) -> view::Lifecycle {
        let shutdown_time = self.shutdown_time.map(|deadline| deadline.0);
        view::Lifecycle { shutdown_time, ttl_after_finished: None, policy: self.shutdown_policy }
    }

    pub fn network(&self) -> Network {
        match &self.network_policy {
            _ if self.network_policy_management == Some(Management::Unmanaged) => Network::Unmanaged,
            Some(rules) => Network::Custom(Json::new(rules.clone())),
            None => Network::Standard,
        }
    }
}

impl From<TemplateMetadata> for PodMetadata {
    fn from(TemplateMetadata { labels, annotations, .. }: TemplateMetadata) -> PodMetadata {
        PodMetadata { labels, annotations }
    }
}

impl From<VolumeTemplate> for view::VolumeTemplate {
    fn from(VolumeTemplate { metadata, spec }: VolumeTemplate) -> view::VolumeTemplate {
        let TemplateMetadata { name, labels, annotations } = metadata;
        view::VolumeTemplate { name, labels, annotations, spec: Json::new(spec) }
    }
}

impl From<BlueprintSpec> for Blueprint {
    fn from(spec: BlueprintSpec) -> Blueprint {
        let recreates = spec.failed_pod_policy == Some(FailedPod::Recreate);
        let when_deleted = spec.persistent_volume_claim_retention_policy.and_then(|it| it.when_deleted);
        Blueprint {
            pod_metadata: spec.pod_template.metadata.into(),
            pod_spec: spec.pod_template.spec,
            failed_pod_policy: if recreates { FailedPodPolicy::Recreate } else { FailedPodPolicy::Retain },
            volumes: spec.volume_claim_templates.into_iter().map(Into::into).collect(),
            retains_volumes: when_deleted == Some(WhenDeleted::Retain),
            service: spec.service,
        }
    }
}

impl From<&Blueprint> for BlueprintSpec {
    fn from(blueprint: &Blueprint) -> BlueprintSpec {
        let PodMetadata { labels, annotations } = blueprint.pod_metadata.clone();
        let metadata = TemplateMetadata { labels, annotations, name: Text::default() };
        let volume = |view::VolumeTemplate { name, labels, annotations, spec }| VolumeTemplate {
            metadata: TemplateMetadata { name, labels, annotations },
            spec: spec.to_map(),
        };
        let retention = Retention { when_deleted: Some(WhenDeleted::Retain) };
        BlueprintSpec {
            pod_template: PodTemplate { metadata, spec: blueprint.pod_spec.clone() },
            volume_claim_templates: blueprint.volumes.iter().cloned().map(volume).collect(),
            service: blueprint.service,
            failed_pod_policy: (blueprint.failed_pod_policy == FailedPodPolicy::Recreate)
                .then_some(FailedPod::Recreate),
            persistent_volume_claim_retention_policy: blueprint.retains_volumes.then_some(retention),
            ..BlueprintSpec::default()
        }
    }
}
