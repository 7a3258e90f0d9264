use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::Labels;
use crate::digest::Digest;

/// What a Sandbox and a template have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blueprint {
    pub pod_metadata: PodMetadata,
    pub pod_spec: Json,
    pub failed_pod_policy: FailedPodPolicy,
}

impl Blueprint {
    /// Stands for everything but the pod's metadata, which can change without a new pod.
    pub fn digest(&self) -> Digest {
        self.pod_spec.digest().and(self.failed_pod_policy.name())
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

/// A JSON object that passes through whole, so that fields unknown to Berm survive.
///
/// It is kept as text, a tenth the size of a parsed tree. Two are equal if they differ only in
/// the order of keys, and in values that are null or empty.
#[derive(Clone, Debug)]
pub struct Json {
    text: Arc<str>,
    digest: Digest,
}

impl Json {
    pub fn new(object: Map<String, Value>) -> Json {
        let value = Value::Object(object);
        Json { digest: digest(&value).unwrap_or(Digest::EMPTY), text: value.to_string().into() }
    }

    pub fn to_map(&self) -> Map<String, Value> {
        // `new` printed it from a map.
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }
}

/// None for a value that is as good as absent.
fn digest(value: &Value) -> Option<Digest> {
    match value {
        Value::Null => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) => {
            Some(items.iter().fold(Digest::EMPTY.and("["), |all, item| {
                all.and_digest(digest(item).unwrap_or(Digest::EMPTY))
            }))
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> =
                fields.iter().filter_map(|(key, value)| Some((key, digest(value)?))).collect();
            fields.sort_unstable();
            let start = (!fields.is_empty()).then(|| Digest::EMPTY.and("{"))?;
            Some(fields.into_iter().fold(start, |all, (key, value)| all.and(key).and_digest(value)))
        }
        scalar => Some(Digest::EMPTY.and(&scalar.to_string())),
    }
}

impl Default for Json {
    fn default() -> Json {
        Json::new(Map::new())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Json) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Json {}

impl Hash for Json {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Json {
        Json::new(serde_json::from_str(text).unwrap())
    }

    #[test]
    fn empty_equals_absent() {
        assert_eq!(json(r#"{"a":1,"b":[],"c":{"d":{}},"e":null}"#), json(r#"{"a":1}"#));
    }

    #[test]
    fn values_and_their_order_in_lists_count() {
        assert_ne!(json(r#"{"a":[1,2]}"#), json(r#"{"a":[2,1]}"#));
        assert_ne!(json(r#"{"a":"1"}"#), json(r#"{"a":1}"#));
        assert_ne!(json(r#"{"a":false}"#), json("{}"));
    }

    #[test]
    fn empty_values_still_pass_through() {
        assert!(json(r#"{"emptyDir":{}}"#).to_map().contains_key("emptyDir"));
    }
}
