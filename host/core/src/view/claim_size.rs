//! The size that a policy chooses for a claim, and what it makes of a pod spec.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Amounts, Json, Quantity, Resources};
use crate::util::quoted;

/// Such as `cpu=4,memory=8Gi`.
impl fmt::Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = self.named().map(|(name, amount)| format!("{name}={}", amount.as_str().trim()));
        f.write_str(&Vec::from_iter(parts).join(","))
    }
}

impl FromStr for Amounts {
    type Err = String;

    fn from_str(text: &str) -> Result<Amounts, String> {
        let mut amounts = Amounts::default();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let (name, amount) = part.split_once('=').unwrap_or((part, ""));
            let slot = match name.trim() {
                "cpu" => &mut amounts.cpu,
                "memory" => &mut amounts.memory,
                _ => return Err(format!("expected cpu=AMOUNT or memory=AMOUNT, not {}", quoted(part))),
            };
            let amount = Some(Quantity::new(amount.trim())).filter(|it| it.millis() > Some(0));
            *slot = Some(amount.ok_or_else(|| format!("{} is not a positive quantity", quoted(part)))?);
        }
        Ok(amounts)
    }
}

impl Amounts {
    fn named(&self) -> impl Iterator<Item = (&'static str, &Quantity)> {
        let both = [("cpu", &self.cpu), ("memory", &self.memory)].into_iter();
        both.filter_map(|(name, amount)| Some((name, amount.as_ref()?)))
    }

    /// Each amount, or its cap if that is lower. One that has no cap, or is no positive quantity, is dropped.
    pub(crate) fn capped_by(&self, caps: &Amounts) -> Amounts {
        let capped = |amount: &Option<Quantity>, cap: &Option<Quantity>| {
            let amount = amount.as_ref().filter(|it| it.millis() > Some(0))?;
            Some(std::cmp::min_by_key(amount, cap.as_ref()?, |it| it.millis()).clone())
        };
        Amounts { cpu: capped(&self.cpu, &caps.cpu), memory: capped(&self.memory, &caps.memory) }
    }

    /// The spec with this size for its first container.
    ///
    /// An amount becomes the limit, and the request keeps its share of that, so that the QoS class stays
    /// where it can. A container that has only a request gets no limit.
    pub(crate) fn applied_to(&self, spec: &Json) -> Json {
        let mut spec = spec.to_map();
        let first = spec.get_mut("containers").and_then(|list| list.get_mut(0)).filter(|it| it.is_object());
        if let Some(container) = first {
            let mut resources = container["resources"].as_object().cloned().unwrap_or_default();
            let [mut requests, mut limits] = ["requests", "limits"]
                .map(|field| resources.get(field).and_then(Value::as_object).cloned().unwrap_or_default());
            for (name, amount) in self.named() {
                let [request, limit] = [&requests, &limits].map(|all| positive(all.get(name)?));
                let amount = Quantity::new(amount.as_str().trim());
                let share = request.zip(limit).and_then(|shares| share(name, &amount, shares));
                requests.insert(name.into(), json!(share.as_ref().unwrap_or(&amount)));
                if limit.is_some() || request.is_none() {
                    limits.insert(name.into(), json!(amount));
                }
            }
            let filled =
                [("requests", requests), ("limits", limits)].into_iter().filter(|it| !it.1.is_empty());
            resources.extend(filled.map(|(field, amounts)| (field.into(), amounts.into())));
            container["resources"] = resources.into();
        }
        Json::new(spec)
    }

    /// Whether a pod of this spec can be resized to it in place, which a change of QoS class rules out.
    pub(crate) fn keeps_qos_class(&self, spec: &Json) -> bool {
        QosClass::of(spec) == QosClass::of(&self.applied_to(spec))
    }
}

/// In thousandths.
fn positive(amount: &Value) -> Option<u128> {
    Quantity::deserialize(amount).ok()?.millis().filter(|millis| *millis > 0)
}

/// None if that is all of it. It is rounded down, to stay below the limit.
fn share(name: &str, amount: &Quantity, (request, limit): (u128, u128)) -> Option<Quantity> {
    let millis = amount.millis()?.checked_mul(request).filter(|_| request < limit)? / limit;
    let text = if name == "cpu" { format!("{}m", millis.max(1)) } else { (millis / 1000).max(1).to_string() };
    Some(Quantity::new(&text))
}

#[derive(PartialEq)]
enum QosClass {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl QosClass {
    fn of(spec: &Json) -> QosClass {
        let spec = spec.to_map();
        let lists = ["containers", "initContainers"].into_iter().filter_map(|it| spec.get(it)?.as_array());
        let millis = |amount: Option<Quantity>| amount.map(|it| it.millis().unwrap_or(0));
        let pairs = Vec::from_iter(lists.flatten().flat_map(|container| {
            let Resources { requests, limits } =
                Resources::deserialize(&container["resources"]).unwrap_or_default();
            [(requests.cpu, limits.cpu), (requests.memory, limits.memory)].map(|(request, limit)| {
                let limit = millis(limit).unwrap_or(0);
                (millis(request).unwrap_or(limit), limit)
            })
        }));
        if pairs.iter().all(|pair| *pair == (0, 0)) {
            QosClass::BestEffort
        } else if pairs.iter().all(|&(request, limit)| limit > 0 && request == limit) {
            QosClass::Guaranteed
        } else {
            QosClass::Burstable
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(resources: Value) -> Json {
        let containers = json!([{"name": "main", "resources": resources}]);
        Json::new([("containers".into(), containers)].into_iter().collect())
    }

    #[test]
    fn a_size_keeps_the_shape_of_the_resources() {
        let size: Amounts = "cpu=2,memory=1Gi".parse().unwrap();
        let (small, large) = (json!({"cpu": "500m", "memory": "256Mi"}), json!({"cpu": 2, "memory": "1Gi"}));
        let table = [
            (json!({"limits": small}), json!({"requests": large, "limits": large}), true),
            (json!({"requests": small}), json!({"requests": large}), true),
            (
                json!({"requests": {"cpu": "100m", "memory": "128Mi", "example.com/gpu": 1}, "limits": small}),
                json!({"requests": {"cpu": "400m", "memory": "512Mi", "example.com/gpu": 1}, "limits": large}),
                true,
            ),
            (json!({"limits": {"cpu": 1}}), json!({"requests": large, "limits": large}), false),
            (Value::Null, json!({"requests": large, "limits": large}), false),
        ];
        for (before, after, keeps_class) in table {
            let before = spec(before);
            assert_eq!(size.applied_to(&before), spec(after));
            assert_eq!(size.keeps_qos_class(&before), keeps_class, "{before:?}");
        }
    }

    #[test]
    fn a_cap_lowers_what_it_names_and_drops_the_rest() {
        let capped = |cpu, memory, caps: &str| {
            let size = Amounts { cpu: Some(Quantity::new(cpu)), memory: Some(Quantity::new(memory)) };
            size.capped_by(&caps.parse().unwrap()).to_string()
        };
        assert_eq!(capped("500m", "16Gi", " cpu = 4, memory=8Gi,\r\n"), "cpu=500m,memory=8Gi");
        assert_eq!(capped("1", "1Gi", "memory=8Gi"), "memory=1Gi");
        assert_eq!(capped("0", "lots", "cpu=4,memory=8Gi"), "");
    }

    #[test]
    fn a_cap_that_cannot_be_read_says_why() {
        let error = |text: &str| text.parse::<Amounts>().unwrap_err();
        assert!(error("cpu=4,mem=8Gi").contains("mem=8Gi"));
        assert!(error("memory=8GB").ends_with("is not a positive quantity"));
    }
}
