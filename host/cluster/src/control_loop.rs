//! PLACEHOLDER: overwrite, never commit.

use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Metrics;

impl Metrics {
    pub fn register(_: &mut prometheus_client::registry::Registry) -> Metrics {
        Metrics
    }
}

pub struct ControlLoop {
    pub client: kube::Client,
    pub namespace: Option<String>,
    pub config: berm_core::Config,
    pub host: berm_policy::Host,
    pub metrics: Metrics,
    pub working: tokio::sync::watch::Sender<bool>,
}

impl ControlLoop {
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        self.working.send_replace(true);
        stop.cancelled().await;
        Ok(())
    }
}
