//! `berm local`: a control plane, a simulated node and the controller, which all end together.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};
use berm_cluster::Connection;
use berm_cluster::telemetry::Health;
use berm_local::{ControlPlane, Options, Valkey, ValkeyOptions, node};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio_util::sync::CancellationToken;

use crate::args::{LocalArgs, RunArgs};
use crate::controller;
use crate::logging::Logging;
use crate::output::{for_a_shell, print};
use crate::plugin_host::DEFAULT_NAMESPACE as POLICY_NAMESPACE;
use crate::values::BindAddress;

/// The controller's name in the audit log.
const USER: &str = "berm";

pub async fn run(args: LocalArgs, stop: CancellationToken) -> Result<()> {
    tracing::info!("Starting a local control plane");
    let options = Options { crds: berm_cluster::crds(), ..Options::default() };
    let Some(plane) = stop.run_until_cancelled(ControlPlane::start(options)).await.transpose()? else {
        return Ok(());
    };
    let outcome = tokio::select! {
        biased;
        // The cluster goes too, so the controller has nothing to finish.
        () = stop.cancelled() => Ok(()),
        error = plane.exited() => Err(error),
        outcome = serve(&plane, args, &stop) => outcome,
    };
    plane.stop().await;
    outcome
}

async fn serve(plane: &ControlPlane, args: LocalArgs, stop: &CancellationToken) -> Result<()> {
    let metadata = ObjectMeta { name: Some(POLICY_NAMESPACE.into()), ..ObjectMeta::default() };
    let namespace = Namespace { metadata, ..Namespace::default() };
    let created = Api::all(plane.client()).create(&PostParams::default(), &namespace).await;
    created.with_context(|| format!("cannot create the namespace {POLICY_NAMESPACE}"))?;

    let valkey = if args.sessions { Some(Valkey::start(ValkeyOptions::default()).await?) } else { None };
    let args = RunArgs {
        dry_run: false,
        kubeconfig: None,
        namespace: None,
        policy_namespace: Some(POLICY_NAMESPACE.into()),
        leader_elect: false,
        leader_election_namespace: None,
        metrics_bind_address: args.metrics_bind_address,
        health_probe_bind_address: BindAddress::Off,
        session_store: valkey.as_ref().map(Valkey::url),
        config_namespace: None,
        config_dir: None,
        journal: args.journal,
        enable_tracing: false,
        version: false,
        tuning: args.tuning,
        logging: Logging::default(),
        plugins: args.plugins,
        given: BTreeSet::new(),
    };
    let connection = Connection::from_kubeconfig(&plane.kubeconfig_for(USER)?).await?;
    let node = node::run(plane.client_for(node::USER).await?);
    let health = Health::default();
    let announce = async {
        health.started().await;
        print(&instructions(plane, valkey.as_ref()))?;
        std::future::pending().await
    };
    tokio::select! {
        outcome = controller::run(connection, args, health.clone(), stop.clone()) => outcome,
        outcome = node => outcome.and(Err(anyhow!("the simulated node stopped"))),
        Some(error) = async { Some(valkey.as_ref()?.exited().await) } => Err(error),
        outcome = announce => outcome,
    }
}

fn instructions(plane: &ControlPlane, valkey: Option<&Valkey>) -> String {
    let store = valkey.map(|valkey| format!("export SESSION_STORE={}\n", valkey.url())).unwrap_or_default();
    format!(
        "Berm is running on a local control plane. To use it from another terminal:\n\n\
         export KUBECONFIG={}\n{store}\n\
         kubectl: {}\n\
         Audit log: {}\n\
         Policies go in the namespace {POLICY_NAMESPACE}. Ctrl-C stops and removes everything.\n",
        for_a_shell(plane.kubeconfig()),
        plane.kubectl().display(),
        plane.audit_log().display(),
    )
}
