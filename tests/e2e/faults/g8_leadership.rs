//! One replica writes at a time, and another is ready to.

use berm_harness::prelude::*;
use berm_harness::{Berm, Change, Effect, History, Launch, Proxy};

use super::rig::Rig;
use crate::support::*;

const LEASE_NAME: &str = "a3317529.agent-sandbox.x-k8s.io";

/// A leader behind the rig's proxy, and a standby that has seen its lease.
struct Replicas {
    rig: Rig,
    leases: History,
    standby: Berm,
    standby_proxy: Proxy,
}

fn elect(launch: Launch) -> Launch {
    let namespace = launch.namespace().to_owned();
    launch.flag("--leader-elect", "true").flag("--leader-election-namespace", &namespace)
}

fn holder(lease: &Change) -> &str {
    lease.object.text("/spec/holderIdentity")
}

impl Replicas {
    async fn start() -> Result<Self> {
        let rig = Rig::start_with(elect).await?;
        warm_pool(&rig, "p", 1).await?;
        let leases = rig.record(LEASE).await?;

        let launch = elect(rig.cluster.berm(&rig));
        let proxy = Proxy::start(&rig.cluster, launch.user()).await?;
        let contends = proxy.once("* leases", Effect::HoldReply);
        let standby = launch.kubeconfig(proxy.kubeconfig()).spawn()?;
        contends.lift().await?;
        Ok(Self { rig, leases, standby, standby_proxy: proxy })
    }

    /// Waits for the standby to lead.
    async fn takeover(&self) -> Result<Change> {
        let first = self.leases.wait(|lease| !holder(lease).is_empty()).await?;
        self.leases.wait(|lease| !["", holder(&first)].contains(&holder(lease))).await
    }
}

#[tokio::test]
async fn a_standby_takes_over_from_a_stopped_leader_before_the_lease_expires() -> Result<()> {
    let replicas = Replicas::start().await?;
    let rig = &replicas.rig;
    assert_eq!(replicas.standby.writes().await?, []);

    // The standby looks away until the lease is too long for any test to outwait.
    let away = replicas.standby_proxy.always("* leases", Effect::Refuse(503));
    away.fired().await?;
    rig.berm.stop().await?;
    rig.patch(LEASE, LEASE_NAME, json!({"spec": {"leaseDurationSeconds": 3600}})).await?;
    away.lift().await?;

    serve(rig, CLAIM, claim("c", "p")).await?;
    replicas.takeover().await?;
    rig.judge().await
}

#[tokio::test]
async fn a_leader_that_cannot_renew_stops_writing_and_never_idles() -> Result<()> {
    let replicas = Replicas::start().await?;
    let rig = &replicas.rig;
    let outage = rig.proxy.always("* leases", Effect::Refuse(503));
    replicas.takeover().await?;

    let before = rig.berm.writes().await?.len();
    serve(rig, CLAIM, claim("c", "p")).await?;
    full(rig, "p", 1).await?;
    assert_eq!(rig.berm.writes().await?.split_off(before), [], "the deposed leader still writes");

    outage.lift().await?;
    replicas.standby.stop().await?;
    tokio::select! {
        status = rig.berm.exited() => assert!(!status?.success(), "a lost lease must show as a failure"),
        served = serve(rig, CLAIM, claim("again", "p")) => drop(served?),
    }
    rig.judge().await
}
