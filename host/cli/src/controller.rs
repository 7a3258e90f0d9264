//! Starts the parts of the controller in order, and stops them in order.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use berm_cluster::leader::Election;
use berm_cluster::preflight::{self, Reach};
use berm_cluster::{Connection, ControlLoop, Metrics, SessionStore};
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::args::RunArgs;
use crate::policies::{self, Policies};
use crate::{endpoints, settings};

/// Long enough for ordinary plugins. One that is slow to compile must not hold up every sandbox.
const LOAD_PATIENCE: Duration = Duration::from_secs(3);
/// With the release of the lease, well inside a pod's default grace period of 30 seconds.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Runs until `stop`. `ready` turns true once the controller works, or stands by to.
pub async fn run(
    connection: Connection,
    args: RunArgs,
    ready: watch::Sender<bool>,
    stop: CancellationToken,
) -> Result<()> {
    let reach = args.reach(connection.client.default_namespace());
    let started = stop.run_until_cancelled(start(&connection, &args, &reach, ready)).await;
    let Some((control_loop, mut policies)) = started.transpose()? else { return Ok(()) };

    let Some(namespace) = &reach.lease_namespace else { return lead(control_loop, policies, &stop).await };
    let mut election = Election::new(connection.client, namespace);
    // A standby counts as ready, or a rolling update would never retire the old leader.
    let standing_by = || {
        control_loop.working.send_replace(true);
    };
    let won = tokio::select! {
        won = stop.run_until_cancelled(election.win(standing_by)) => won.transpose()?.is_some(),
        error = policies.failed() => return Err(error),
    };
    let outcome = if won {
        tokio::select! {
            biased;
            lost = election.hold() => return Err(lost),
            outcome = lead(control_loop, policies, &stop) => outcome,
        }
    } else {
        Ok(())
    };
    // Even without a win: the stop may have cut short a write that took the lease.
    election.release().await;
    outcome
}

/// Everything that a standby does too. Nothing here writes.
async fn start(
    connection: &Connection,
    args: &RunArgs,
    reach: &Reach,
    ready: watch::Sender<bool>,
) -> Result<(ControlLoop, Policies)> {
    let sessions = session_store(args)?;
    preflight::check(connection, reach).await?;
    tracing::info!(
        version = %env!("CARGO_PKG_VERSION"),
        server = %connection.server,
        namespace = %reach.namespace.as_deref().unwrap_or("(all)"),
        policy_namespace = %reach.policy_namespace,
        session_store = sessions.as_ref().map(SessionStore::address),
        "Starting"
    );

    let tuning = settings::tuning(&connection.client, args, reach).await?;

    let mut registry = Registry::default();
    let metrics = Metrics::register(&mut registry);
    let (scrape, probes) = (endpoints::metrics(registry), endpoints::health_probes(ready.subscribe()));
    endpoints::serve("metrics", scrape, &args.metrics_bind_address, "--metrics-bind-address").await?;
    endpoints::serve("health probes", probes, &args.health_probe_bind_address, "--health-probe-bind-address")
        .await?;

    let host = policies::start_host(args.plugins.limits.get()).await?;
    let mut policies =
        Policies::follow(connection, &reach.policy_namespace, &host, &args.plugins.plugin_registries).await?;
    match timeout(LOAD_PATIENCE, policies.loaded()).await {
        Ok(loaded) => loaded?,
        Err(_) => tracing::info!("Going on while some policies are still loading"),
    }
    let control_loop = ControlLoop {
        client: connection.client.clone(),
        namespace: reach.namespace.clone(),
        config: tuning.config(fastrand::u64(..)),
        rate_limit: tuning.rate_limit(),
        muted: tuning.muted(),
        host,
        sessions,
        metrics,
        working: ready,
    };
    Ok((control_loop, policies))
}

pub fn session_store(args: &RunArgs) -> Result<Option<SessionStore>> {
    let Some(url) = args.session_store.as_deref().filter(|url| !url.is_empty()) else { return Ok(None) };
    // A Secret made from a file often ends in a newline.
    let password = std::env::var("BERM_SESSION_STORE_PASSWORD").unwrap_or_default();
    let password = Some(password.trim_end_matches(['\r', '\n'])).filter(|password| !password.is_empty());
    SessionStore::new(url, password).map(Some).context("--session-store is malformed")
}

/// Everything that writes. Dropping the future stops the writes.
async fn lead(control_loop: ControlLoop, mut policies: Policies, stop: &CancellationToken) -> Result<()> {
    let stop = stop.child_token();
    let _stop_on_drop = stop.clone().drop_guard();
    policies.lead();
    let mut working = pin!(control_loop.run(stop.clone()));
    tokio::select! {
        outcome = &mut working => return outcome,
        error = policies.failed() => return Err(error),
        () = stop.cancelled() => {}
    }
    policies.stop().await;
    timeout(STOP_PATIENCE, working).await.unwrap_or_else(|_| {
        tracing::warn!("stopping with requests still unanswered after {STOP_PATIENCE:?}");
        Ok(())
    })
}
