//! Object metadata, which the API server has always validated.

use std::sync::Arc;

use berm_core::keys::annotation;
use berm_core::view::{Deletion, Key, Meta, Owner, Uid, Version};
use berm_core::{Labels, Text};
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::clock::time;
use crate::sanitize::sanitize;

/// A status names them, and a tenant can add any number.
const MAX_FINALIZERS: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    namespace: Text,
    name: Text,
    uid: Text,
    #[serde(deserialize_with = "version")]
    pub resource_version: Version,
    generation: u64,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    finalizers: Vec<Text>,
    labels: Labels,
    annotations: Labels,
    owner_references: Vec<OwnerReference>,
    /// Only on a page of a list.
    #[serde(rename = "continue")]
    pub next_page: Option<String>,
}

#[derive(Deserialize)]
struct OwnerReference {
    #[serde(rename = "apiVersion")]
    api_version: Text,
    kind: Text,
    name: Text,
    uid: Text,
    controller: Option<bool>,
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Version, D::Error> {
    let text = Text::deserialize(deserializer)?;
    let not_a_number = |_| serde::de::Error::custom(format!("the resourceVersion {text:?} is not a number"));
    text.parse().map(Version).map_err(not_a_number)
}

impl From<Metadata> for Meta {
    fn from(mut metadata: Metadata) -> Meta {
        metadata.annotations.remove(annotation::LAST_APPLIED);
        let controller = metadata.owner_references.into_iter().find(|owner| owner.controller == Some(true));
        let deletion = metadata.deletion_timestamp.map(|due| {
            metadata.finalizers.sort_by_key(|it| !Deletion::is_gc_finalizer(it));
            let finalizers = metadata.finalizers.iter().take(MAX_FINALIZERS).map(|it| sanitize(it)).collect();
            Arc::new(Deletion { due: time(due), finalizers })
        });
        Meta {
            key: Key { namespace: metadata.namespace, name: metadata.name },
            uid: Uid(metadata.uid),
            version: metadata.resource_version,
            generation: metadata.generation,
            created: metadata.creation_timestamp.map(time).unwrap_or_default(),
            terminating: deletion.is_some(),
            deletion,
            labels: metadata.labels,
            annotations: metadata.annotations,
            has_dated_owner: controller
                .as_ref()
                .is_some_and(|it| it.api_version.ends_with("agents.x-k8s.io/v1alpha1")),
            controller: controller.map(|it| Owner {
                kind: sanitize(&it.kind),
                name: sanitize(&it.name),
                uid: Uid(it.uid),
            }),
            parse_error: None,
        }
    }
}
