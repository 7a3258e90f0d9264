//! The routers, and the pod time that sleep has saved.

use std::sync::atomic::{AtomicU64, Ordering};

use berm_core::status::SandboxState;
use berm_core::view::{Kind, Sandbox, View, type_};
use berm_core::{Controller, Time};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;

use super::family::{Gauges, family, set};
use crate::clock::now;

pub(super) struct SleepMetrics {
    routers: Gauges,
    slept: Counter<f64, AtomicU64>,
    /// Sleep before this time is counted already, or was another leader's to count.
    counted_until: AtomicU64,
}

impl SleepMetrics {
    pub fn register(to: &mut Registry) -> SleepMetrics {
        SleepMetrics {
            routers: family(to, "berm_routers", "The routers, by whether the leader hears from them"),
            slept: family(to, "berm_sandbox_slept_seconds", "The time that sleeping sandboxes had no pod"),
            counted_until: now().0.into(),
        }
    }

    pub fn begin_term(&self) {
        self.counted_until.store(now().0, Ordering::Relaxed);
    }

    pub fn clear(&self) {
        self.routers.clear();
    }

    pub fn recount(&self, core: &Controller) {
        set(&self.routers, [("state", "connected")], core.connected_routers());
        set(&self.routers, [("state", "silent")], core.silent_routers().count());
        let (sandboxes, now) = (core.objects(Kind::Sandbox).filter_map(Sandbox::unwrap), now());
        let asleep = sandboxes.filter(|it| matches!(it.state(), SandboxState::Asleep));
        asleep
            .filter_map(|it| it.status.conditions.holding(type_::SUSPENDED))
            .for_each(|it| self.add(it.since, now));
        self.counted_until.store(now.0, Ordering::Relaxed);
    }

    pub fn add(&self, asleep_since: Time, until: Time) {
        let uncounted_since = asleep_since.max(Time(self.counted_until.load(Ordering::Relaxed)));
        self.slept.inc_by(until.since(uncounted_since).as_secs_f64());
    }
}
