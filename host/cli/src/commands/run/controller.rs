//! Starts the parts of the controller in order, and stops them in order.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use berm_cluster::leader::Election;
use berm_cluster::policy_configmaps::{Ledgers, PolicySync};
use berm_cluster::preflight::{self, Scope};
use berm_cluster::routers::RouterListener;
use berm_cluster::telemetry::{Health, Journal, Metrics, Telemetry, Traces};
use berm_cluster::{Connection, ControlLoop, SessionStore, WatchedCore};
use berm_core::{Config, Routers};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::args::RunArgs;
use crate::endpoints;
use crate::plugin_host::host_without_defaults;

/// Long enough for ordinary plugins. One that is slow to compile must not hold up every sandbox,
/// so after this the replica may lead, though it is not ready.
const LOAD_TIMEOUT: Duration = Duration::from_secs(3);
/// Short, since claims wait for the next leader meanwhile. An abandoned write may safely land late.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// A process that has started, and may lead.
struct Replica {
    scope: Scope,
    config: Config,
    control_loop: ControlLoop,
    policies: PolicySync,
}

/// Runs until `stop`.
pub async fn run(
    connection: Connection,
    args: RunArgs,
    routers: Option<RouterListener>,
    health: Health,
    stop: CancellationToken,
) -> Result<()> {
    let traces = args.enable_tracing.then(Traces::start).transpose()?.flatten();
    let metrics = Metrics::default();
    let journal = args.journal.as_ref().map(|path| Journal::open(path, metrics.clone())).transpose()?;
    let telemetry = Telemetry { health, metrics, traces, journal };
    let started =
        stop.run_until_cancelled(Replica::start(&connection, &args, routers, telemetry.clone())).await;
    let Some((mut replica, watched)) = started.transpose()? else { return Ok(()) };

    let outcome = match &replica.scope.lease_namespace {
        None => replica.lead(watched, &stop).await,
        Some(namespace) => {
            let mut election = Election::new(connection.client, namespace);
            let outcome = replica.contend(&mut election, watched, &stop).await;
            // Release even without a win: the stop may have interrupted a write that took the Lease.
            election.release().await;
            outcome
        }
    };
    tokio::task::spawn_blocking(move || telemetry.finish()).await?;
    outcome
}

impl Replica {
    /// Everything that a standby does too. Nothing here writes.
    async fn start(
        connection: &Connection,
        args: &RunArgs,
        routers: Option<RouterListener>,
        telemetry: Telemetry,
    ) -> Result<(Replica, WatchedCore)> {
        let (client, sessions) = (connection.client.clone(), args.session_store(connection)?);
        let scope = args.scope(client.default_namespace());
        preflight::check(connection, &scope).await?;
        tracing::info!(
            version = %env!("CARGO_PKG_VERSION"),
            server = %connection.server,
            namespace = %scope.namespaces,
            policy_namespace = %scope.policy_namespace,
            session_store = sessions.as_ref().map(SessionStore::address),
            "Starting"
        );
        let tuning = args.load_tuning(&client, &scope).await?;

        serve_endpoints(args, &telemetry).await?;

        let config = Config {
            namespaces: scope.namespaces.clone(),
            sessions: sessions.is_some(),
            routers: if routers.is_some() { Routers::Attached } else { Routers::Off },
            ..tuning.config(0)
        };
        let mut watched = start_watches(&client, &config, &telemetry);
        let load = async {
            let host = host_without_defaults(args.plugins.limits.get())?;
            let registries = &args.plugins.plugin_registries;
            let mut policies =
                PolicySync::start(connection, &scope.policy_namespace, &host, registries, &telemetry).await?;
            match timeout(LOAD_TIMEOUT, policies.loaded()).await {
                Ok(loaded) => loaded?,
                Err(_) => tracing::info!("Going on while some policies are still loading"),
            }
            anyhow::Ok((host, policies))
        };
        let (host, policies) = watched.sync_during(load).await??;
        watched.on_restore = Some(policies.relist_trigger());
        let (rate_limit, muted) = (tuning.rate_limit(), tuning.muted());
        let ledgers = Ledgers::new(client.clone(), &scope.policy_namespace);
        let control_loop =
            ControlLoop { client, rate_limit, muted, host, ledgers, sessions, routers, telemetry };
        Ok((Replica { scope, config, control_loop, policies }, watched))
    }

    /// Alternates between standby and leader. It does not exit on losing the Lease: after an outage of
    /// the API server, it would have to wait out the kubelet's restart back-off.
    async fn contend(
        &mut self,
        election: &mut Election,
        mut standby: WatchedCore,
        stop: &CancellationToken,
    ) -> Result<()> {
        let health = self.control_loop.telemetry.health.clone();
        loop {
            let win = async {
                standby.wait_for_cache_sync().await?;
                // A standby counts as ready, or a rolling update would never retire the old leader.
                let win = election.win(|| health.finish_starting(), || health.is_loading_policies());
                standby.sync_during(win).await?
            };
            tokio::select! {
                () = stop.cancelled() => return Ok(()),
                error = self.policies.failed() => return Err(error),
                won = win => won?,
            }
            tokio::select! {
                biased;
                lost = election.hold() => tracing::error!("Stopped writing: {lost}"),
                outcome = self.lead(standby, stop) => return outcome,
            }
            self.policies.lead(false);
            health.end_term();
            let ControlLoop { client, telemetry, .. } = &self.control_loop;
            standby = start_watches(client, &self.config, telemetry);
            standby.on_restore = Some(self.policies.relist_trigger());
        }
    }

    /// Everything that writes. Dropping the future stops the control loop's writes.
    async fn lead(&mut self, watched: WatchedCore, stop: &CancellationToken) -> Result<()> {
        let stop = stop.child_token();
        let _stop_on_drop = stop.clone().drop_guard();
        self.policies.lead(true);
        let mut working = pin!(self.control_loop.run(watched, stop.clone()));
        tokio::select! {
            outcome = &mut working => return outcome,
            error = self.policies.failed() => return Err(error),
            () = stop.cancelled() => {}
        }
        self.policies.stop().await;
        timeout(STOP_TIMEOUT, working).await.unwrap_or_else(|_| {
            tracing::info!("Abandoning the requests that are still open after {STOP_TIMEOUT:?}");
            Ok(())
        })
    }
}

async fn serve_endpoints(args: &RunArgs, telemetry: &Telemetry) -> Result<()> {
    let (telemetry, [live, ready]) = (telemetry.clone(), [(); 2].map(|()| telemetry.health.clone()));
    let scrape = endpoints::metrics(move || {
        let telemetry = telemetry.clone();
        async move { telemetry.scrape().await }
    });
    let probes = endpoints::health_probes(move || live.liveness(), move || ready.readiness());
    endpoints::serve(scrape, &args.metrics_bind_address, probes, &args.health_probe_bind_address).await
}

/// Each term has a core of its own, with a new seed for the names of pool members.
fn start_watches(client: &kube::Client, config: &Config, telemetry: &Telemetry) -> WatchedCore {
    let config = Config { seed: fastrand::u64(..), ..config.clone() };
    WatchedCore::start(client.clone(), config, telemetry.health.clone())
}
