//! Points a client at a server of the test's own.

use std::net::SocketAddr;

use serde_json::json;

/// The text of a kubeconfig for plain HTTP, with no credentials.
pub fn plain_kubeconfig(server: SocketAddr) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "plain", "cluster": {"server": format!("http://{server}")}}],
        "users": [{"name": "plain", "user": {}}],
        "contexts": [{"name": "plain", "context": {"cluster": "plain", "user": "plain"}}],
        "current-context": "plain",
    });
    config.to_string()
}
