//! What `/metrics` serves. `docs/metrics.md` lists the same.
//!
//! No label names a claim or a Sandbox, so the number of series stays bounded as those grow. A series
//! goes with the namespace, pool, template or policy that it names.

mod berm;
mod existing;
mod family;
mod objects;
mod sleep;
mod upstream;

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use berm_core::Controller;
use berm_core::report::Report;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::sync::Notify;

use self::berm::BermMetrics;
use self::existing::Existing;
use self::objects::ObjectGauges;
use self::sleep::SleepMetrics;
use self::upstream::UpstreamMetrics;
use super::{CompletedCall, Health};

/// After this, a scrape returns the object gauges as they were last counted.
const RECOUNT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Metrics(Arc<Inner>);

struct Inner {
    /// Its lock also keeps a scrape from seeing the object gauges half counted.
    registry: Mutex<Registry>,
    berm: BermMetrics,
    upstream: UpstreamMetrics,
    objects: ObjectGauges,
    sleep: SleepMetrics,
    recount_requested: Notify,
    recounted: Notify,
}

impl Default for Metrics {
    fn default() -> Metrics {
        let mut registry = Registry::default();
        Metrics(Arc::new(Inner {
            berm: BermMetrics::register(&mut registry),
            upstream: UpstreamMetrics::register(&mut registry),
            objects: ObjectGauges::register(&mut registry),
            sleep: SleepMetrics::register(&mut registry),
            registry: registry.into(),
            recount_requested: Notify::new(),
            recounted: Notify::new(),
        }))
    }
}

impl Deref for Metrics {
    type Target = BermMetrics;

    fn deref(&self) -> &BermMetrics {
        &self.0.berm
    }
}

impl Metrics {
    pub(super) async fn scrape(&self, health: &Health) -> Result<String, fmt::Error> {
        // A leader that is still starting may have only a part of the objects.
        if health.leads() && health.has_started() {
            let recounted = self.0.recounted.notified();
            self.0.recount_requested.notify_one();
            let _ = tokio::time::timeout(RECOUNT_TIMEOUT, recounted).await;
        }
        let (registry, mut text) = (self.registry(), String::new());
        // Dashboards add up the replicas, so only the leader may count the cluster's objects.
        if !health.leads() {
            self.0.objects.clear();
            self.0.sleep.clear();
            self.forget_all_but(&Existing::default());
        }
        self.0.berm.forget_removed_policies();
        let families = self.0.upstream.families().into_iter().chain(self.0.berm.policy_families());
        families.for_each(|family| family.mark_scraped());
        self.0.berm.record_health(health);
        encode(&mut text, &registry)?;
        Ok(text)
    }

    /// Resolves when a scrape waits for [`recount`](Self::recount).
    pub(crate) async fn recount_requested(&self) {
        self.0.recount_requested.notified().await;
    }

    pub(crate) fn recount(&self, core: &Controller) {
        let _registry = self.registry();
        self.0.objects.recount(core);
        self.sweep(core);
        self.0.recounted.notify_waiters();
    }

    pub(crate) fn begin_term(&self) {
        self.0.sleep.begin_term();
    }

    /// Counts the time slept, and removes the series of the namespaces, pools and templates that are gone.
    pub(crate) fn sweep(&self, core: &Controller) {
        if core.has_listed() {
            self.0.sleep.recount(core);
            self.forget_all_but(&Existing::in_cache_of(core));
        }
    }

    fn forget_all_but(&self, existing: &Existing) {
        for family in self.0.upstream.families() {
            family.remove_where(&|labels| existing.lacks(labels), Instant::now());
        }
    }

    pub(super) fn replied(&self, completed: &CompletedCall) {
        self.0.berm.replied(completed);
        self.0.upstream.replied(completed);
    }

    pub(super) fn reported(&self, report: &Report, core: &Controller) {
        if let Report::Woke { asleep_since } = report {
            self.0.sleep.add(*asleep_since, crate::clock::now());
        }
        self.0.berm.reported(report);
        self.0.upstream.reported(report, core);
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        self.0.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
