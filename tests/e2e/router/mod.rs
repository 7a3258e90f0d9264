//! `berm router`, between real clients and servers on the addresses of simulated pods.

mod access;
mod client;
mod forwarding;
mod limits;
mod no_request_lost;
mod protocols;
mod servers;
mod sleep;

use std::ops::Deref;

use berm_harness::prelude::*;
use berm_harness::{Launch, Router, Routers, poll};

use self::client::Call;
use self::servers::Servers;
use crate::BERM;
use crate::support::*;

/// A [`Test`] whose Berm expects routers, and whose pods answer requests.
struct Rig {
    test: Test,
    routers: Routers,
    servers: Servers,
}

impl Rig {
    async fn start() -> Result<Rig> {
        let cluster = Cluster::shared(BERM).await?;
        let namespace = cluster.namespace().await?;
        let (routers, launch) = Routers::prepare(&cluster, &namespace).await?;
        let berm = launch.flag("--destructive-verdict-rate", "1000").start().await?;
        Ok(Rig {
            servers: Servers::start(&namespace).await?,
            routers,
            test: Test { berm, namespace, cluster },
        })
    }

    /// With a router, and the Ready Sandbox `s`.
    async fn with_router(configure: impl FnOnce(Launch) -> Launch) -> Result<(Rig, Router)> {
        let rig = Rig::start().await?;
        let router = rig.routers.start("one", configure).await?;
        serve(&rig, SANDBOX, may_sleep(sandbox("s"))).await?;
        Ok((rig, router))
    }

    fn call(&self, router: &Router, sandbox: &str) -> Call {
        self.call_at(router.address, sandbox)
    }

    fn call_at(&self, router: std::net::SocketAddr, sandbox: &str) -> Call {
        Call::to(router)
            .header("x-sandbox-id", sandbox)
            .header("x-sandbox-namespace", self.name())
            .header("x-sandbox-port", &self.servers.port.to_string())
    }
}

impl Deref for Rig {
    type Target = Test;

    fn deref(&self) -> &Test {
        &self.test
    }
}

fn may_sleep(manifest: Value) -> Value {
    manifest.with_annotation("berm.dev/lifetime", "suspend")
}

fn is_draining(sandbox: &Value) -> bool {
    sandbox.reason("Suspended") == "Draining"
}

async fn wait_for_gauge(router: &Router, name: &str, wanted: f64) -> Result<()> {
    let name = format!("sandbox_router_{name}");
    let metrics = router.process.metrics_once(|it| it.sum(&name, &[]) == Some(wanted)).await?;
    assert_eq!(metrics.sum(&name, &[]), Some(wanted), "{name}");
    Ok(())
}

/// For a change that the router hears of a moment after the test.
async fn wait_for_error(call: impl Fn() -> Call, reason: &str) -> Result<client::Reply> {
    let found = poll(|| async { Ok(Some(call().send().await?).filter(|it| it.error() == reason)) }).await?;
    found.ok_or_else(|| anyhow::anyhow!("the router never answered {reason}"))
}
