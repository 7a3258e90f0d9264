//! A control plane with a pool, for a Berm with its default flags.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use berm_harness::prelude::*;
use berm_harness::{Launch, Namespace};
use tokio::time::sleep;

use crate::claims::Claims;
use crate::gauges::cpu_of;

pub const POOL_NAME: &str = "warm";
pub const POOL_SIZE: u32 = 300;
/// Longer than Berm defers a pool's status or an Event.
pub const QUIET: Duration = Duration::from_millis(1200);

pub struct Stage {
    pub claims: Claims,
    pub namespace: Namespace,
    pub launch: Launch,
    pub cluster: Cluster,
}

impl Stage {
    /// No Berm runs yet, and there is no pool.
    pub async fn new(berm: &Path) -> Result<Stage> {
        let cluster = Cluster::private(berm).await?;
        let namespace = cluster.namespace().await?;
        let launch = cluster.berm(&namespace).quiet().without("--namespace").without("--leader-elect");
        namespace.apply(template("t")).await?;
        Ok(Stage { claims: Claims::new(&namespace), namespace, launch, cluster })
    }

    pub async fn fill(&self, name: &str, size: u32) -> Result<()> {
        self.namespace.apply(pool(name, "t", size)).await?;
        self.refilled(name, size).await.map(drop)
    }

    pub fn api_server_cpu(&self) -> Result<Duration> {
        cpu_of(self.cluster.plane().api_server_pid().context("there is no API server")?)
    }

    /// Waits until the API server is all but idle, as it is once Berm has caught up.
    pub async fn settle(&self) -> Result<()> {
        loop {
            let before = self.api_server_cpu()?;
            sleep(QUIET).await;
            if self.api_server_cpu()? - before < QUIET / 10 {
                return Ok(());
            }
        }
    }

    /// Waits until the pool is full and stays so. Returns how long its status took to say that.
    pub async fn refilled(&self, name: &str, size: u32) -> Result<Duration> {
        let (start, mut full_since) = (Instant::now(), None);
        loop {
            let is_full = self.namespace.get(POOL, name).await?["status"]["readyReplicas"] == size;
            full_since = is_full.then(|| full_since.unwrap_or_else(Instant::now));
            if let Some(since) = full_since.filter(|since| since.elapsed() >= QUIET) {
                return Ok(since - start);
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}

/// So that no burst pays for TLS handshakes that another does not.
pub async fn open_connections(namespace: &Namespace, count: usize) -> Result<()> {
    futures::future::try_join_all((0..count).map(|_| namespace.get(TEMPLATE, "t"))).await.map(drop)
}
