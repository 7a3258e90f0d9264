//! The inputs that were added after a hook's WIT was frozen.
//!
//! Each field is one fact. Its serde form is what plugins, journals and test cases see. A fact
//! without a value must be skipped, so that it is absent rather than null.

use serde::{Deserialize, Serialize};

use super::bounds;
use crate::{Labels, Text};

/// The facts of `rollback` and `snapshot`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodFacts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Text>,
    /// Those of the node's labels that the operator has chosen.
    #[serde(skip_serializing_if = "is_empty")]
    pub node_labels: Labels,
    /// The reason of the pod's condition `DisruptionTarget`, while that is True.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disruption: Option<Text>,
    /// Init containers first.
    #[serde(skip_serializing_if = "is_empty")]
    pub containers: Vec<ContainerFacts>,
    /// How a claim came by its Sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Text>,
    /// Some of the tenant's text was left out of the question.
    #[serde(skip_serializing_if = "is_empty")]
    pub truncated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerFacts {
    pub name: Text,
    pub restart_count: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_reason: Option<Text>,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit: Option<u64>,
}

impl PodFacts {
    pub(super) fn size(&self) -> usize {
        size_of_val(self.containers.as_slice()) + bounds::size(&self.node_labels)
    }
}

/// The facts of `scale`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolFacts {
    /// The pool's claims that have yet to be served.
    #[serde(skip_serializing_if = "is_empty")]
    pub waiting_claims: u32,
    /// Members that the API server refuses a pod, a volume or a Service.
    #[serde(skip_serializing_if = "is_empty")]
    pub refused_members: u32,
    /// The state of a gradual pool's rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Text>,
    /// Some of the tenant's text was left out of the question.
    #[serde(skip_serializing_if = "is_empty")]
    pub truncated: bool,
}

/// The facts of `admit` and `lifetime`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubjectFacts {
    /// Some of the tenant's text was left out of the question.
    #[serde(skip_serializing_if = "is_empty")]
    pub truncated: bool,
}

pub(super) fn is_empty<Facts: Default + PartialEq>(facts: &Facts) -> bool {
    *facts == Facts::default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fact_without_a_value_is_absent() {
        assert_eq!(json!([PodFacts::default(), PoolFacts::default()]), json!([{}, {}]));
    }
}
