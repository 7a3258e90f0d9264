//! The core's [`Router`], shared between tasks, and the requests that wait for it to change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use berm_core::Event;
use berm_core::router::{Affected, HoldLimits, Router};
use berm_core::view::{Key, Namespaces};
use tokio::sync::{Notify, mpsc, watch};

use crate::{Shared, lock};

pub struct Table {
    core: Mutex<Router>,
    /// Dropping a sender wakes whoever waits for that Sandbox.
    waiters: Mutex<HashMap<Key, watch::Sender<()>>>,
    has_listed: watch::Sender<bool>,
    urgent: Notify,
}

/// Resolves once a Sandbox must be routed again.
pub struct Change(watch::Receiver<()>);

impl Change {
    pub fn has_come(&self) -> bool {
        self.0.has_changed().is_err()
    }

    pub async fn wait(&mut self) {
        let _ = self.0.changed().await;
    }
}

impl Table {
    pub fn new(namespaces: &Namespaces, limits: HoldLimits) -> Table {
        let (waiters, has_listed, urgent) = <_>::default();
        Table { core: Router::new(namespaces, limits).into(), waiters, has_listed, urgent }
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Router) -> T) -> T {
        let mut core = lock(&self.core);
        let outcome = work(&mut core);
        if core.is_urgent() {
            self.urgent.notify_one();
        }
        outcome
    }

    /// Call it within [`with`](Self::with), so that no change slips in between.
    pub fn next_change(&self, sandbox: &Key) -> Change {
        Change(lock(&self.waiters).entry(sandbox.clone()).or_default().subscribe())
    }

    /// Resolves when the leader waits for a report.
    pub async fn report_needed(&self) {
        self.urgent.notified().await;
    }

    pub fn has_listed(&self) -> bool {
        *self.has_listed.borrow()
    }

    pub async fn listed(&self) {
        let _ = self.has_listed.subscribe().wait_for(|it| *it).await;
    }

    pub fn held(&self) -> u32 {
        self.with(|core| core.held())
    }

    pub fn forget_waiters(&self) {
        lock(&self.waiters).retain(|_, sender| !sender.is_closed());
    }
}

pub async fn keep_current(shared: Arc<Shared>, mut events: mpsc::Receiver<Event>) {
    let table = &shared.table;
    while let Some(event) = events.recv().await {
        table.with(|core| match core.observe(event) {
            Affected::Everything => {
                lock(&table.waiters).clear();
                table.has_listed.send_replace(core.has_listed());
            }
            Affected::Sandboxes(some) => {
                some.iter().for_each(|(_, key)| drop(lock(&table.waiters).remove(key)))
            }
        });
    }
}
