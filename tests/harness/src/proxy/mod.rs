//! Stands between Berm and the API server, to hold, fail and reorder what passes.

mod call;
mod fault;
mod relay;
mod watches;

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use berm_local::ScratchDir;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

pub use fault::{Effect, Fault};

use crate::{Cluster, Kind, plain_kubeconfig};
use relay::Relay;

/// A plain-HTTP proxy on loopback. It passes everything on until it is given a [`Fault`].
///
/// A fault picks its requests by a pattern: `VERB RESOURCE` or `VERB RESOURCE NAME`, as in
/// `delete pods` or `update sandboxes/status s`. `*` stands for any one word. The verbs are
/// Kubernetes' own, except that a list of one name is a `get`. The oldest fault that matches wins.
///
/// To reorder requests or replies, hold each and lift the faults in the order that you want.
///
/// ```no_run
/// # use berm_harness::prelude::*;
/// # async fn example(proxy: berm_harness::Proxy, test: Test) -> Result<()> {
/// let create = proxy.once("create pods s", berm_harness::Effect::HoldRequest);
/// test.apply(sandbox("s")).await?;
/// create.fired().await?;
/// test.create(pod("s")).await?;
/// assert_eq!(create.lift().await?, [409]);
/// # Ok(())
/// # }
/// ```
pub struct Proxy {
    relay: Arc<Relay>,
    server: JoinHandle<()>,
    kubeconfig: PathBuf,
    _dir: ScratchDir,
}

impl Proxy {
    /// Starts a proxy on the caller's runtime. The audit log records what it sends under `user`.
    pub async fn start(cluster: &Cluster, user: &str) -> Result<Self> {
        let mut upstream = berm_local::client_config(&cluster.plane().kubeconfig_for(user)?).await?;
        // Whether to send a request again is for the client under test to decide.
        upstream.default_retry = false;
        let relay = Arc::new(Relay::new(upstream.try_into()?));

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let dir = ScratchDir::new("berm-proxy-")?;
        let kubeconfig = dir.path().join("kubeconfig");
        fs::write(&kubeconfig, plain_kubeconfig(listener.local_addr()?))?;
        let server = tokio::spawn(relay.clone().serve(listener));
        Ok(Self { relay, server, kubeconfig, _dir: dir })
    }

    /// A kubeconfig that leads through the proxy.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Applies `effect` to the next request that matches.
    pub fn once(&self, pattern: &str, effect: Effect) -> Fault {
        self.relay.add(pattern, effect, 1)
    }

    /// Applies `effect` to every request that matches, until the fault is lifted.
    pub fn always(&self, pattern: &str, effect: Effect) -> Fault {
        self.relay.add(pattern, effect, usize::MAX)
    }

    /// Holds back every event of a kind, until the fault is lifted. Reads still see the present.
    pub fn lag(&self, kind: Kind) -> Fault {
        self.lag_from(kind, |_| true)
    }

    /// Holds back the first event whose object satisfies `first`, and all that follow it.
    pub fn lag_from(&self, kind: Kind, first: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Fault {
        self.relay.watches.lag(kind, Box::new(first))
    }

    /// Delivers an old version of an object as the next event of its watch, out of order.
    pub async fn replay(&self, kind: Kind, object: &Value) -> Result<()> {
        self.relay.watches.insert(kind, &json!({"type": "MODIFIED", "object": object})).await.map(drop)
    }

    /// Ends the watch of a kind with 410 Gone, which makes its client list again.
    pub async fn expire(&self, kind: Kind) -> Result<()> {
        let gone = json!({"type": "ERROR", "object": relay::failure(410, "too old resource version")});
        self.relay.watches.insert(kind, &gone).await?.iter().for_each(watches::Feed::close_channel);
        Ok(())
    }

    /// Waits until a watch has passed on an object that satisfies `wanted`, at any time.
    pub async fn delivered(&self, kind: Kind, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        self.relay.watches.delivered(kind, wanted).await
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}
