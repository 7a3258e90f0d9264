//! Feeds events to the core, and executes its requests. No decision is made here.

mod event_recorder;
mod executor;
#[cfg(test)]
mod model_deletion_test;
#[cfg(test)]
mod model_test;
mod nodes;
mod throttle;
mod watch;
mod watched_core;

use std::time::Duration;

use anyhow::{Context, Result};
use berm_core::Event;
use berm_core::view::Kind;
use berm_policy::Host;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::event_recorder::EventRecorder;
use self::executor::Executor;
pub use self::throttle::RateLimit;
use self::throttle::Throttle;
pub use self::watch::follow;
pub use self::watched_core::WatchedCore;
use crate::clock::now;
use crate::policy_configmaps::Ledgers;
use crate::routers::{RouterListener, Term};
use crate::sessions::SessionStore;
use crate::telemetry::Telemetry;

/// How often the metrics of deleted objects are removed, even if nothing scrapes them.
const METRICS_SWEEP: Duration = Duration::from_mins(1);

/// What a leader works with.
pub struct ControlLoop {
    pub client: kube::Client,
    pub rate_limit: Option<RateLimit>,
    /// The kinds that get no Events.
    pub muted: Vec<Kind>,
    pub host: Host,
    pub ledgers: Ledgers,
    pub sessions: Option<SessionStore>,
    pub routers: Option<RouterListener>,
    pub telemetry: Telemetry,
}

impl ControlLoop {
    /// Runs one term as the leader. After `stop` it sends nothing new, and returns once every request has
    /// ended. Dropping the future abandons those requests.
    pub async fn run(&self, mut watched: WatchedCore, stop: CancellationToken) -> Result<()> {
        loop {
            self.run_core(&mut watched, &stop).await?;
            if stop.is_cancelled() {
                return Ok(());
            }
            self.telemetry.health.end_term();
            watched.start_afresh();
        }
    }

    /// Returns after `stop`, or at once when the core has seen a restore of etcd.
    async fn run_core(&self, watched: &mut WatchedCore, stop: &CancellationToken) -> Result<()> {
        let ControlLoop { client, host, ledgers, sessions, telemetry, .. } = self;
        let Telemetry { metrics, health, .. } = telemetry;
        let (answer_sender, mut answers) = mpsc::unbounded_channel();
        let throttle = Throttle::new(self.rate_limit, stop.clone());
        let mut executor = Executor {
            client,
            host,
            ledgers,
            sessions,
            telemetry,
            namespaces: watched.config.namespaces.clone(),
            recorder: EventRecorder::start(
                client.clone(),
                throttle.clone(),
                self.muted.clone(),
                metrics.clone(),
            ),
            throttle,
            routers: self.routers.as_ref().map(RouterListener::begin_term),
            requests: JoinSet::new(),
            questions: <_>::default(),
            answer_sender,
        };
        let observer = metrics.clone();
        host.observe_shadows(move |hook, policy, outcome| observer.compared(hook, policy, outcome));
        let mut policies = host.policies();
        policies.mark_changed();
        let mut sweeps = tokio::time::interval(METRICS_SWEEP);

        metrics.begin_term();
        health.begin_term();
        // Without an election it has yet to list, and would then plan every object in one go.
        let Some(synced) = stop.run_until_cancelled(watched.wait_for_cache_sync()).await else {
            return Ok(());
        };
        synced?;
        let mut events = watched.elect().await?;
        loop {
            let wake = if watched.core.has_backlog() { Some(now()) } else { watched.core.next_wake() };
            let pause = wake.map(|at| at.since(now()));
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                changed = policies.changed() => {
                    changed.context("the plugin host has stopped")?;
                    events.push(Event::PoliciesChanged(policies.borrow_and_update().clone()));
                }
                () = metrics.recount_requested() => metrics.recount(&watched.core),
                _ = sweeps.tick() => metrics.sweep(&watched.core),
                Some(reply) = executor.requests.join_next() => events.extend(reply?),
                Some(answer) = answers.recv() => events.push(answer),
                Some(event) = async { Some(executor.routers.as_mut()?.next().await) } => {
                    events.push(Event::Router(event));
                }
                event = watched.next() => events.push(event?),
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
            while let Some(reply) = executor.requests.try_join_next() {
                events.extend(reply?);
            }
            events.extend(std::iter::from_fn(|| answers.try_recv().ok()));
            events.extend(executor.routers.iter_mut().flat_map(Term::drain).map(Event::Router));
            executor.close_questions(&events);
            events.extend(watched.drain());

            for request in watched.core.handle_all(events.drain(..), now()) {
                executor.start(request, &watched.core)?;
            }
            if watched.core.has_seen_restore() {
                return Ok(());
            }
            if watched.core.has_listed_members() {
                health.finish_starting();
            }
        }
        executor.finish().await;
        Ok(())
    }
}
