//! Tests the local control plane and its node against the real programs, through the harness.

mod control_plane;
mod lifetime;
mod node;
mod proxy;

use berm_harness::prelude::*;
use tokio::sync::OnceCell;

const WIDGET: Kind = Kind::new("example.com/v1", "Widget", "widgets");

/// A cluster that has the Widget CRD. No Berm is started in it.
async fn cluster() -> Result<&'static Cluster> {
    static SHARED: OnceCell<Cluster> = OnceCell::const_new();
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}},
            ],
        },
    });
    SHARED.get_or_try_init(|| Cluster::with_crds("berm", vec![crd])).await
}
