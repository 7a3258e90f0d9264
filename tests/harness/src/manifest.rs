//! Minimal valid objects, and ways to vary them.
//!
//! ```
//! use berm_harness::prelude::*;
//!
//! let slow = template("slow")
//!     .with_pod_annotation(START_DELAY, "2s")
//!     .with(json!({"spec": {"podTemplate": {"spec": {"restartPolicy": "Never"}}}}));
//! assert_eq!(slow.text("/spec/podTemplate/spec/restartPolicy"), "Never");
//! assert_eq!(slow.text("/spec/podTemplate/spec/containers/0/name"), "main");
//! ```

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzEncoder;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::kind::{CLAIM, CONFIG_MAP, Kind, POD, POOL, SANDBOX, TEMPLATE};

/// An object of any kind with nothing but its name.
pub fn object(kind: Kind, name: &str) -> Value {
    json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}})
}

pub fn pod(name: &str) -> Value {
    object(POD, name).with(json!({"spec": pod_spec()}))
}

pub fn sandbox(name: &str) -> Value {
    object(SANDBOX, name).with(json!({"spec": {"podTemplate": {"spec": pod_spec()}}}))
}

pub fn template(name: &str) -> Value {
    object(TEMPLATE, name).with(json!({"spec": {"podTemplate": {"spec": pod_spec()}}}))
}

pub fn pool(name: &str, template: &str, replicas: u32) -> Value {
    object(POOL, name).with(json!({"spec": {"replicas": replicas, "sandboxTemplateRef": {"name": template}}}))
}

pub fn claim(name: &str, pool: &str) -> Value {
    object(CLAIM, name).with(json!({"spec": {"warmPoolRef": {"name": pool}}}))
}

/// An entry of `volumeClaimTemplates`.
pub fn volume(name: &str, size: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    json!({"metadata": {"name": name}, "spec": spec})
}

/// A `shutdownTime` that is this many seconds away.
pub fn in_seconds(seconds: i64) -> String {
    format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds))
}

/// A policy ConfigMap for `hook`. The text is not parsed, so it may be broken on purpose.
pub fn policy(name: &str, hook: &str, policy_yaml: &str) -> Value {
    object(CONFIG_MAP, name)
        .with_label("berm.dev/policy", hook)
        .with(json!({"data": {"policy.yaml": policy_yaml}}))
}

/// Compresses a plugin for [`Manifest::with_binary`].
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    GzEncoder::new(bytes, Compression::fast())
        .read_to_end(&mut compressed)
        .expect("reading memory cannot fail");
    compressed
}

/// A component that behaves the same, but has another size and digest.
pub fn with_custom_section(component: &[u8], content: &[u8]) -> Vec<u8> {
    // Section 0, its size in LEB128 padded to five bytes, and an empty name.
    let size = content.len() as u64 + 1;
    let size = [0, 7, 14, 21, 28].map(|shift| (size >> shift) as u8 & 0x7f | u8::from(shift < 28) << 7);
    [component, &[0], &size, &[0], content].concat()
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "main", "image": "example.invalid/sandbox:1"}]})
}

/// Variations on a manifest.
pub trait Manifest: Sized {
    /// Merges `overlay` in: maps key by key, anything else by replacing it.
    fn with(self, overlay: Value) -> Self;

    fn with_spec(self, fields: Value) -> Self {
        self.with(json!({"spec": fields}))
    }

    /// Merges `fields` into the pod spec of a Sandbox or template.
    fn with_pod_spec(self, fields: Value) -> Self {
        self.with_spec(json!({"podTemplate": {"spec": fields}}))
    }

    fn with_pod_label(self, key: &str, value: &str) -> Self {
        self.with_spec(json!({"podTemplate": {"metadata": {"labels": {key: value}}}}))
    }

    /// Gives a Sandbox, template or claim one volume.
    fn with_volume(self, name: &str) -> Self {
        self.with_spec(json!({"volumeClaimTemplates": [volume(name, "1Gi")]}))
    }

    fn with_service(self) -> Self {
        self.with_spec(json!({"service": true}))
    }

    /// Makes `owner`, as the API server returned it, the object's controller.
    fn with_controller(self, owner: &Value) -> Self {
        let reference = json!({
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": owner["metadata"]["name"],
            "uid": owner["metadata"]["uid"],
            "controller": true,
        });
        self.with(json!({"metadata": {"ownerReferences": [reference]}}))
    }

    fn with_label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    fn with_annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    /// Annotates the pods of a Sandbox or template, which is how to steer the simulated node.
    fn with_pod_annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"spec": {"podTemplate": {"metadata": {"annotations": {key: value}}}}}))
    }

    /// Gives a Sandbox or template one container, `main`, with this image.
    fn with_image(self, image: &str) -> Self {
        self.with(
            json!({"spec": {"podTemplate": {"spec": {"containers": [{"name": "main", "image": image}]}}}}),
        )
    }

    /// Adds a `binaryData` key to a ConfigMap.
    fn with_binary(self, key: &str, bytes: &[u8]) -> Self {
        self.with(json!({"binaryData": {key: BASE64_STANDARD.encode(bytes)}}))
    }
}

impl Manifest for Value {
    fn with(self, overlay: Value) -> Self {
        match (self, overlay) {
            (Value::Object(mut fields), Value::Object(overlay)) => {
                for (key, value) in overlay {
                    let field = fields.entry(key).or_insert(Value::Null);
                    *field = field.take().with(value);
                }
                fields.into()
            }
            (_, overlay) => overlay,
        }
    }
}
