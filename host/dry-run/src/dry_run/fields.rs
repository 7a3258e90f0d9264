//! The parts of an object that Berm writes, as named texts that can be compared.

use std::collections::BTreeMap;

use berm_core::Labels;
use berm_core::view::{Condition, Conditions, Object, Size};
use serde_json::json;

#[derive(Default)]
pub(super) struct Fields(pub BTreeMap<String, String>);

impl Fields {
    pub fn of(object: &Object) -> Fields {
        let (mut fields, meta) = (Fields::default(), object.meta());
        fields.entries("label", &meta.labels);
        fields.entries("annotation", &meta.annotations);
        fields.put("owner", meta.controller.as_ref().map(|owner| format!("{} {}", owner.kind, owner.name)));
        match object {
            Object::Sandbox(sandbox) => {
                let (pod, status) = (&sandbox.blueprint.pod_metadata, &sandbox.status);
                fields.entries("pod label", &pod.labels);
                fields.entries("pod annotation", &pod.annotations);
                fields.sizes(&Size::of_spec(&sandbox.blueprint.pod_spec));
                fields.conditions(&status.conditions);
                fields.put("status.selector", &status.selector);
                fields.put("status.podIPs", &status.pod_ips);
                fields.put("status.nodeName", &status.node);
                fields.put("status.service", &status.service);
                fields.put("status.serviceFQDN", &status.service_fqdn);
            }
            Object::Claim(claim) => {
                fields.conditions(&claim.status.conditions);
                fields.put("status.sandbox.name", &claim.status.sandbox);
                fields.put("status.sandbox.podIPs", &claim.status.pod_ips);
                fields.put("status.sandbox.serviceFQDN", &claim.status.service_fqdn);
            }
            Object::Pool(pool) => {
                fields.put("status.replicas", [pool.status.replicas]);
                fields.put("status.readyReplicas", [pool.status.ready_replicas]);
                fields.put("status.selector", [&pool.status.selector]);
                fields.put("status.observedGeneration", [pool.status.observed_generation]);
            }
            Object::Pod(pod) => fields.sizes(&pod.size),
            Object::Service(service) => {
                fields.entries("selector", &service.routing.selector);
                for port in &service.routing.ports {
                    let name = format!("port {}/{}", port.number, port.protocol);
                    fields.put(&name, [format!("{:?} to {}", port.name, port.target)]);
                }
            }
            Object::NetworkPolicy(policy) => {
                for (name, value) in policy.spec.to_map() {
                    fields.put(&format!("spec.{name}"), [value]);
                }
            }
            Object::Revision(revision) => fields.put("data.template", [&revision.template.name]),
            Object::Template(_) | Object::Volume(_) => {}
        }
        fields
    }

    /// A field without values is absent.
    fn put(&mut self, name: &str, values: impl IntoIterator<Item: ToString>) {
        let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
        self.0.extend((!values.is_empty()).then(|| (name.into(), values.join(", "))));
    }

    fn entries(&mut self, what: &str, entries: &Labels) {
        entries.iter().for_each(|(key, value)| self.put(&format!("{what} {key}"), [value]));
    }

    fn sizes(&mut self, Size(sizes): &Size) {
        for (container, size) in sizes.iter().filter(|(_, size)| **size != Default::default()) {
            self.put(&format!("resources of {container}"), [json!(size)]);
        }
    }

    fn conditions(&mut self, conditions: &Conditions) {
        for Condition { type_, status, reason, message, observed_generation, .. } in &conditions.0 {
            let text = format!("{} {reason} (generation {observed_generation}) {message}", status.name());
            self.put(&format!("condition {type_}"), [text]);
        }
    }
}
