//! The watches, and the core whose cache they fill. A standby runs only this, and no executor.

use anyhow::{Error, Result, anyhow};
use berm_core::view::{Collection, Kind};
use berm_core::{Config, Controller, Event};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Interval, MissedTickBehavior};

use super::{nodes, watch};
use crate::clock::now;
use crate::kube_api::Consistency;
use crate::telemetry::{HEARTBEAT, Health};

/// The events that may queue before the watches block, and so the most that are planned in one batch.
const QUEUE_SIZE: usize = 1024;

pub struct WatchedCore {
    pub(super) core: Controller,
    client: kube::Client,
    health: Health,
    watches: JoinSet<()>,
    sandbox_watches: Vec<AbortHandle>,
    sender: mpsc::Sender<Event>,
    queue: mpsc::Receiver<Event>,
    heartbeat: Interval,
    pub(super) config: Config,
    /// Told of each restore of etcd, for whatever else watches the cluster.
    pub on_restore: Option<tokio::sync::watch::Sender<()>>,
}

impl WatchedCore {
    /// Begins to list every kind.
    pub fn start(client: kube::Client, config: Config, health: Health) -> WatchedCore {
        let (core, (sender, queue)) = (Controller::standby(config.clone()), mpsc::channel(QUEUE_SIZE));
        let (watches, sandbox_watches, mut heartbeat) =
            (JoinSet::new(), Vec::new(), tokio::time::interval(HEARTBEAT));
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut watched = WatchedCore {
            core,
            client,
            health,
            watches,
            sandbox_watches,
            sender,
            queue,
            heartbeat,
            config,
            on_restore: None,
        };
        watched
            .config
            .clone()
            .collections()
            .for_each(|collection| watched.watch(collection, Consistency::Any));
        let label_keys = watched.config.node_labels.clone();
        watched.watches.spawn(nodes::follow(watched.client.clone(), label_keys, watched.sender.clone()));
        watched
    }

    /// Keeps the cache up to date until `work` is done.
    pub async fn sync_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                biased;
                outcome = &mut work => return Ok(outcome),
                synced = self.sync_one() => synced?,
            }
        }
    }

    /// Returns once every kind is listed.
    pub async fn wait_for_cache_sync(&mut self) -> Result<()> {
        while !self.core.has_listed() {
            self.sync_one().await?;
        }
        Ok(())
    }

    async fn sync_one(&mut self) -> Result<()> {
        let event = self.next().await?;
        self.core.handle(event, now());
        if self.core.has_seen_restore() {
            self.start_afresh();
        }
        Ok(())
    }

    /// Replaces the core with a new standby, and its watches with new lists.
    pub(super) fn start_afresh(&mut self) {
        tracing::warn!("resourceVersions went back, as after a restore of etcd. Starting afresh");
        let on_restore = self.on_restore.take().inspect(|others| others.send_replace(()));
        // The old seed would give new pool members the names of those that the restore brought back.
        let config = Config { seed: fastrand::u64(..), ..self.config.clone() };
        *self = WatchedCore::start(self.client.clone(), config, self.health.clone());
        self.on_restore = on_restore;
    }

    /// Starts a consistent relist of the Sandboxes. Returns the queued events, followed by `Elected`.
    pub(super) async fn elect(&mut self) -> Result<Vec<Event>> {
        for watch in std::mem::take(&mut self.sandbox_watches) {
            watch.abort();
            // Wait for the old watch to end, so that its list is not mistaken for the new one.
            if !matches!(self.watches.join_next().await, Some(Err(ended)) if ended.is_cancelled()) {
                return Err(stopped());
            }
        }
        let events = self.drain().chain([Event::Elected]).collect();
        for collection in self.config.namespaces.clone().collections(Kind::Sandbox) {
            self.watch(collection, Consistency::MostRecent);
        }
        Ok(events)
    }

    /// The next event of any watch, or a tick at each heartbeat.
    pub(super) async fn next(&mut self) -> Result<Event> {
        self.health.heartbeat();
        tokio::select! {
            biased;
            Some(event) = self.queue.recv() => Ok(event),
            _ = self.watches.join_next() => Err(stopped()),
            _ = self.heartbeat.tick() => Ok(Event::Tick),
        }
    }

    pub(super) fn drain(&mut self) -> impl Iterator<Item = Event> {
        self.health.heartbeat();
        std::iter::from_fn(|| self.queue.try_recv().ok()).take(QUEUE_SIZE)
    }

    fn watch(&mut self, collection: Collection, first_list: Consistency) {
        let (client, queue, kind) = (self.client.clone(), self.sender.clone(), collection.kind);
        let watch =
            self.watches.spawn(watch::follow(client, collection, first_list, queue, self.health.clone()));
        self.sandbox_watches.extend((kind == Kind::Sandbox).then_some(watch));
    }
}

fn stopped() -> Error {
    anyhow!("a watch has stopped")
}
