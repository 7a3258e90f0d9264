use std::collections::BTreeSet;

use super::Json;
use crate::util::Digest;
use crate::{Labels, Text};

/// What a Sandbox and a template have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blueprint {
    pub pod_metadata: PodMetadata,
    pub pod_spec: Json,
    pub failed_pod_policy: FailedPodPolicy,
    pub volumes: Vec<VolumeTemplate>,
    /// The volumes outlive the Sandbox.
    pub retains_volumes: bool,
    /// None keeps a Service that exists, and creates none.
    pub service: Option<bool>,
}

impl Blueprint {
    /// A hash of everything but metadata, which can change without a new pod.
    pub fn digest(&self) -> Digest {
        // Members carry this hash, so the spelling is fixed.
        let service = match self.service {
            None => "None ",
            Some(true) => "Some(true) ",
            Some(false) => "Some(false) ",
        };
        let head = self.pod_spec.digest().and(self.failed_pod_policy.name()).and_bytes(service.as_bytes());
        let head = head.and(if self.retains_volumes { "true" } else { "false" });
        self.volumes.iter().fold(head, |all, volume| all.and(&volume.name).and_digest(volume.spec.digest()))
    }

    /// A hash of all that a member copies.
    pub fn content_hash(&self) -> Text {
        smol_str::format_smolstr!("{}", self.pod_metadata.added_to(self.digest()))
    }
}

/// An entry of `volumeClaimTemplates`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct VolumeTemplate {
    pub name: Text,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: Json,
}

impl VolumeTemplate {
    /// What is wrong with these names, if anything. Older CRDs check none.
    pub(crate) fn misnamed(volumes: &[VolumeTemplate]) -> Option<Text> {
        let mut seen = BTreeSet::new();
        volumes.iter().enumerate().find_map(|(index, VolumeTemplate { name, .. })| match name.is_empty() {
            true => Some(smol_str::format_smolstr!("volumeClaimTemplates[{index}] has no name")),
            false => (!seen.insert(name)).then(|| {
                smol_str::format_smolstr!(
                    "volumeClaimTemplates has two entries named {}",
                    crate::util::quoted(name)
                )
            }),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodMetadata {
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FailedPodPolicy {
    #[default]
    Retain,
    Recreate,
}

impl FailedPodPolicy {
    pub fn name(self) -> &'static str {
        match self {
            FailedPodPolicy::Retain => "Retain",
            FailedPodPolicy::Recreate => "Recreate",
        }
    }
}

impl PodMetadata {
    pub(crate) fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }

    pub(crate) fn added_to(&self, digest: Digest) -> Digest {
        self.labels.iter().chain(&self.annotations).fold(digest, |all, (key, value)| all.and(key).and(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_hashes_do_not_change() {
        for (service, retains_volumes, flags) in [
            (None, false, "None false"),
            (Some(true), false, "Some(true) false"),
            (Some(false), true, "Some(false) true"),
        ] {
            let blueprint = Blueprint { service, retains_volumes, ..Blueprint::default() };
            assert_eq!(blueprint.digest(), blueprint.pod_spec.digest().and("Retain").and(flags));
        }
    }
}
