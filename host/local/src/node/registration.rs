//! The Node object.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::api::PostParams;
use kube::{Api, Client};
use serde_json::json;

use super::{HOST_IP, NAME};

pub const ALLOCATABLE: [(&str, &str); 3] = [("cpu", "1000"), ("memory", "4Ti"), ("pods", "100000")];

/// Creates the node, or returns the one that an earlier run created.
pub async fn register(client: &Client) -> Result<Node> {
    let api = Api::<Node>::all(client.clone());
    if let Some(node) = api.get_opt(NAME).await? {
        return Ok(node);
    }
    let now = jiff::Timestamp::now();
    let capacity = BTreeMap::from(ALLOCATABLE);
    let node = serde_json::from_value(json!({
        "metadata": {
            "name": NAME,
            "labels": {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"},
        },
        "status": {
            "addresses": [{"type": "InternalIP", "address": HOST_IP}],
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "KubeletReady",
                "message": "This node is simulated and runs no containers",
                "lastHeartbeatTime": now,
                "lastTransitionTime": now,
            }],
        },
    }))?;
    Ok(api.create(&PostParams::default(), &node).await?)
}
