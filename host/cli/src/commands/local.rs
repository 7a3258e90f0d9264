//! `berm local`: a control plane, a simulated node, the controller and a router, which all end together.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use berm_authoring::shell;
use berm_cluster::Connection;
use berm_cluster::telemetry::Health;
use berm_local::{ControlPlane, Options, ScratchDir, Valkey, ValkeyOptions, node};
use clap::Args;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio_util::sync::CancellationToken;

use super::local_router::LocalRouter;
use super::run::{RunArgs, controller};
use crate::args::go_syntax::go_boolean;
use crate::args::values::BindAddress;
use crate::args::{DEFAULT_NAMESPACE as POLICY_NAMESPACE, PluginArgs, Tuning};
use crate::logging::Logging;
use crate::output::print;

/// The controller's name in the audit log, and the router's.
const USER: &str = "berm";
const ROUTER_USER: &str = "berm-router";

#[derive(Debug, Args)]
#[command(args_override_self = true, mut_args = go_boolean)]
pub struct LocalArgs {
    /// Serve /metrics here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    metrics_bind_address: BindAddress,

    /// Append each policy decision to this file as a JSON line, for `berm policy replay`. - is standard output
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,

    /// Run each container that has a `command` as a plain process of yours. That is no isolation, and any
    /// program on this machine can reach those processes
    #[arg(long)]
    run_pods: bool,

    /// Run the router on this port of 127.0.0.1. 0 picks a free one
    #[arg(long, value_name = "PORT", default_value = "0")]
    router_port: u16,

    /// Also run Valkey, as the session store
    #[arg(long)]
    sessions: bool,

    #[command(flatten)]
    tuning: Tuning,

    #[command(flatten)]
    plugins: PluginArgs,
}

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
    let pods = args.run_pods.then(|| ScratchDir::new("berm-pods-")).transpose()?;
    let router = LocalRouter::bind(plane.client_for(ROUTER_USER).await?, args.router_port).await?;
    let (routers, instructions) =
        (router.listener.clone(), instructions(plane, router.address, valkey.as_ref(), pods.as_ref()));
    let args = RunArgs {
        dry_run: false,
        kubeconfig: None,
        namespace: None,
        policy_namespace: Some(POLICY_NAMESPACE.into()),
        leader_elect: false,
        leader_election_namespace: None,
        metrics_bind_address: args.metrics_bind_address,
        health_probe_bind_address: BindAddress::Off,
        router_service_account: None,
        router_bind_address: BindAddress::Off,
        session_store: valkey.as_ref().map(Valkey::url),
        session_cluster_name: None,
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
    let node = async {
        let client = plane.client_for(node::USER).await?;
        match &pods {
            Some(home) => node::run_pods(client, home.path()).await,
            None => node::run(client).await,
        }
    };
    let health = Health::default();
    let announce = async {
        health.started().await;
        print(&instructions)?;
        std::future::pending().await
    };
    tokio::select! {
        outcome = controller::run(connection, args, Some(routers), health.clone(), stop.clone()) => outcome,
        outcome = router.run() => outcome,
        outcome = node => outcome.and(Err(anyhow!("the simulated node stopped"))),
        Some(error) = async { Some(valkey.as_ref()?.exited().await) } => Err(error),
        outcome = announce => outcome,
    }
}

fn instructions(
    plane: &ControlPlane,
    router: SocketAddr,
    valkey: Option<&Valkey>,
    pods: Option<&ScratchDir>,
) -> String {
    let warning =
        "Pods run as your own processes, with no isolation, and any program on this machine can reach them.";
    let pods = pods
        .map(|it| format!("Pods' output: {}\n{warning}\n", it.path().join("logs").display()))
        .unwrap_or_default();
    let store = valkey.map(|valkey| format!("export SESSION_STORE={}\n", valkey.url())).unwrap_or_default();
    format!(
        "Berm is running on a local control plane. To use it from another terminal:\n\n\
         export KUBECONFIG={}\n\
         export BERM_ROUTER=http://{router}\n{store}\n\
         kubectl: {}\n\
         Audit log: {}\n\
         {pods}\
         Policies go in the namespace {POLICY_NAMESPACE}. Ctrl-C stops and removes everything.\n",
        shell::quote(plane.kubeconfig()),
        plane.kubectl().display(),
        plane.audit_log().display(),
    )
}
