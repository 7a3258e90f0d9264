//! A bare client that answers each claim with the two necessary writes, and never refills.

use std::path::PathBuf;
use std::thread;

use anyhow::{Context, anyhow};
use berm_harness::prelude::*;
use berm_harness::{Berm, Namespace};
use futures::{StreamExt, TryStreamExt};
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use tokio::sync::oneshot;

use crate::claims::{self, api};
use crate::stage::{POOL_NAME, POOL_SIZE, Stage, open_connections};

/// As many as Berm has in flight. With no limit, a burst's claims would all end late together.
const AT_ONCE: usize = 64;

/// Berm is stopped during `work`, and has refilled the pool when this returns.
pub async fn instead_of<T>(
    berm: &mut Berm,
    stage: &Stage,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    berm.stop().await?;
    let outcome = during(stage, work).await?;
    berm.restart().await?;
    // Until Berm has caught up, the pool's status still says full.
    stage.settle().await?;
    stage.refilled(POOL_NAME, POOL_SIZE).await?;
    Ok(outcome)
}

/// Runs the floor, with a thread and connections of its own, until `work` is done.
async fn during<T>(stage: &Stage, work: impl Future<Output = Result<T>>) -> Result<T> {
    let kubeconfig = stage.cluster.plane().kubeconfig_for("floor")?;
    let name = stage.namespace.name().to_owned();
    let ((started, is_started), (_stop, stopped), (failed, failure)) =
        (oneshot::channel(), oneshot::channel::<()>(), oneshot::channel());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                outcome = serve(kubeconfig, &name, started) => drop(failed.send(outcome)),
                _ = stopped => {}
            }
        });
    });
    tokio::select! {
        outcome = failure => outcome?.and(Err(anyhow!("the floor stopped"))),
        outcome = async { is_started.await?; work.await } => outcome,
    }
}

async fn serve(kubeconfig: PathBuf, name: &str, started: oneshot::Sender<()>) -> Result<()> {
    let namespace = Namespace::new(berm_local::connect(&kubeconfig).await?, name);
    let of_pool =
        ListParams::default().labels(namespace.get(POOL, POOL_NAME).await?.text("/status/selector"));
    let mut members =
        Vec::from_iter(api(&namespace, SANDBOX).list(&of_pool).await?.iter().map(|it| json!(it)));
    let mut claims = claims::watch(&namespace).boxed();
    // The list of the earlier claims is no part of what is measured.
    while let Ok(Some(_)) = tokio::time::timeout(std::time::Duration::from_secs(1), claims.next()).await {}
    open_connections(&namespace, AT_ONCE).await?;
    let _ = started.send(());
    let new = claims
        .filter(|claim| std::future::ready(claim.data["status"].is_null()))
        .map(|claim| Ok((claim, members.pop())));
    new.try_for_each_concurrent(AT_ONCE, |(claim, member)| answer(&namespace, claim, member)).await
}

async fn answer(namespace: &Namespace, claim: DynamicObject, member: Option<Value>) -> Result<()> {
    let (member, claim) = (
        member.context("the pool is empty")?,
        json!(claim).with(json!({"apiVersion": CLAIM.api_version, "kind": CLAIM.name})),
    );
    let version =
        |object: &Value| json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}});
    let labels = json!({"metadata": {"labels": {"agents.x-k8s.io/warm-pool-sandbox": null, "agents.x-k8s.io/claim-uid": claim.uid()}}});
    let take = version(&member)
        .with_controller(&claim)
        .with(labels.clone())
        .with_spec(json!({"podTemplate": labels}));
    // As Berm does, since it is cheaper.
    let params = PatchParams::default().validation_ignore();
    api(namespace, SANDBOX).patch(member.name(), &params, &Patch::Merge(take)).await?;
    let sandbox = json!({"name": member.name(), "podIPs": member["status"]["podIPs"]});
    let status = json!({"status": {"conditions": [member.condition("Ready")], "sandbox": sandbox}});
    api(namespace, CLAIM)
        .patch_status(claim.name(), &params, &Patch::Merge(version(&claim).with(status)))
        .await?;
    Ok(())
}
