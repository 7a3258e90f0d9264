//! The CPU and memory of a pod's containers: all that can change while it runs.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Json, Quantity};
use crate::util::Digest;
use crate::{SmallMap, Text};

/// By container name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size(pub SmallMap<Text, Resources>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Amounts,
    pub limits: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Amounts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
}

impl Resources {
    fn amounts(&self) -> [&Option<Quantity>; 4] {
        [&self.requests.cpu, &self.requests.memory, &self.limits.cpu, &self.limits.memory]
    }
}

impl FromIterator<(Text, Resources)> for Size {
    fn from_iter<T: IntoIterator<Item = (Text, Resources)>>(containers: T) -> Size {
        Size(containers.into_iter().filter(|(_, resources)| *resources != Resources::default()).collect())
    }
}

impl Size {
    /// What a new pod of this spec would have, before admission adds anything.
    pub fn of_spec(spec: &Json) -> Size {
        let mut spec = spec.to_map();
        let sizes = resizable(&mut spec).filter_map(|container| {
            let Resources { requests, limits } = Resources::deserialize(container.get("resources")?).ok()?;
            let requests = Amounts {
                cpu: requests.cpu.or(limits.cpu.clone()),
                memory: requests.memory.or(limits.memory.clone()),
            };
            Some((container["name"].as_str()?.into(), Resources { requests, limits }))
        });
        sizes.collect()
    }

    /// Whether it has every amount that `wanted` names. It may have more.
    pub fn covers(&self, wanted: &Size) -> bool {
        wanted.0.iter().all(|(name, wanted)| {
            let own = self.0.get(name).map_or([&None; 4], Resources::amounts);
            wanted.amounts().into_iter().zip(own).all(|(wanted, own)| wanted.is_none() || wanted == own)
        })
    }

    /// The same for every spelling of the amounts. It is stored on pods.
    pub(crate) fn digest(&self) -> Digest {
        self.0.iter().fold(Digest::EMPTY, |digest, (name, resources)| {
            resources.amounts().into_iter().fold(digest.and(name), |digest, amount| {
                let millis = amount.as_ref().and_then(Quantity::millis);
                digest.and(&millis.map(|millis| millis.to_string()).unwrap_or_default())
            })
        })
    }

    /// The spec with this size in place of its own. Other resources stay.
    pub(crate) fn applied_to(&self, spec: &Json) -> Json {
        let mut spec = spec.to_map();
        for container in resizable(&mut spec) {
            let size =
                container["name"].as_str().and_then(|name| self.0.get(name)).cloned().unwrap_or_default();
            let Some(resources) = container.get_mut("resources").and_then(Value::as_object_mut) else {
                continue;
            };
            for (field, amounts) in [("requests", size.requests), ("limits", size.limits)] {
                let mut all = resources.get(field).and_then(Value::as_object).cloned().unwrap_or_default();
                for (name, amount) in [("cpu", amounts.cpu), ("memory", amounts.memory)] {
                    match amount {
                        Some(amount) => all.insert(name.into(), json!(amount)),
                        None => all.remove(name),
                    };
                }
                resources.insert(field.into(), all.into());
            }
        }
        Json::new(spec)
    }
}

/// Containers and sidecars. Other init containers have ended by the time the pod runs.
fn resizable(spec: &mut serde_json::Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    spec.iter_mut().flat_map(|(field, list)| {
        let containers = list.as_array_mut().into_iter().flatten().filter(|container| container.is_object());
        containers.filter(move |it| {
            field == "containers" || (field == "initContainers" && it["restartPolicy"] == "Always")
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(resources: Value) -> Json {
        let setup = json!({"name": "setup", "resources": {"limits": {"cpu": 9}}});
        Json::new(
            serde_json::from_value(
                json!({"containers": [{"name": "main", "resources": resources}], "initContainers": [setup]}),
            )
            .unwrap(),
        )
    }

    fn size(resources: Value) -> Size {
        Size::of_spec(&spec(resources))
    }

    #[test]
    fn a_missing_request_is_the_limit() {
        assert_eq!(
            size(json!({"limits": {"cpu": 1}})),
            size(json!({"limits": {"cpu": "1"}, "requests": {"cpu": "1000m"}}))
        );
        assert_eq!(Vec::from_iter(size(json!({"limits": {"cpu": 1}})).0.keys()), ["main"]);
    }

    #[test]
    fn the_stored_digest_depends_on_the_amounts_alone() {
        let expected = ["main", "1000", "", "", ""].into_iter().fold(Digest::EMPTY, Digest::and);
        assert_eq!(size(json!({"requests": {"cpu": 1}})).digest(), expected);
        assert_eq!(size(json!({"requests": {"cpu": "1000m"}})).digest(), expected);
    }

    #[test]
    fn what_admission_added_does_not_count() {
        let (wanted, admitted) =
            (json!({"requests": {"cpu": 1}}), json!({"requests": {"cpu": 1, "memory": "1Gi"}}));
        assert!(size(admitted.clone()).covers(&size(wanted.clone())));
        assert!(!size(wanted).covers(&size(admitted)));
    }

    #[test]
    fn a_saved_size_replaces_cpu_and_memory_and_nothing_else() {
        let too_big =
            spec(json!({"requests": {"cpu": 64, "memory": "1Ti"}, "limits": {"example.com/gpu": 1}}));
        let expected = spec(json!({"requests": {"cpu": "1"}, "limits": {"example.com/gpu": 1}}));
        assert_eq!(size(json!({"requests": {"cpu": "1"}})).applied_to(&too_big), expected);
    }
}
