//! A control plane that has the Sandbox CRD but not the three extensions.

use anyhow::{Result, anyhow};
use berm_harness::Cluster;
use tokio::sync::OnceCell;

pub async fn shared() -> Result<&'static Cluster> {
    static SHARED: OnceCell<Result<Cluster>> = OnceCell::const_new();
    let sandbox_only = crate::crds().into_iter().filter(|crd| crd["spec"]["names"]["kind"] == "Sandbox");
    let shared = SHARED.get_or_init(|| Cluster::with_crds("berm", sandbox_only.collect())).await;
    shared.as_ref().map_err(|error| anyhow!("cannot start the cluster: {error:#}"))
}
