//! Makes claims, and times each from its create request to the watch event that shows it Ready.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use berm_harness::Namespace;
use berm_harness::prelude::*;
use futures::future::try_join_all;
use futures::{Stream, StreamExt};
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::{WatchStreamExt, watcher};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::gauges::millis;

const PATIENCE: Duration = Duration::from_mins(10);

#[derive(Default)]
struct Book {
    waiting: HashMap<String, oneshot::Sender<Instant>>,
    sandbox_of: HashMap<String, String>,
    /// The claims that reported a second Sandbox.
    rebound: Vec<String>,
}

pub struct Claims {
    namespace: Namespace,
    book: Arc<Mutex<Book>>,
    made: Cell<u32>,
    _watch: JoinSet<()>,
}

pub fn api(namespace: &Namespace, kind: Kind) -> Api<DynamicObject> {
    let (group, version) = kind.api_version.split_once('/').unwrap_or_default();
    let resource = ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(group, version, kind.name));
    Api::namespaced_with(namespace.client(), namespace.name(), &resource)
}

/// Every version of every claim. It resumes after an outage, or when the API server drops it in a burst.
pub fn watch(namespace: &Namespace) -> impl Stream<Item = DynamicObject> + use<> {
    watcher(api(namespace, CLAIM), watcher::Config::default()).applied_objects().filter_map(|event| async {
        if event.is_err() {
            sleep(Duration::from_millis(100)).await;
        }
        event.ok()
    })
}

fn lock(book: &Mutex<Book>) -> MutexGuard<'_, Book> {
    book.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Claims {
    pub fn new(namespace: &Namespace) -> Claims {
        let book = Arc::<Mutex<Book>>::default();
        let shared = book.clone();
        let follow = watch(namespace).for_each(move |claim| {
            let (name, mut book) = (claim.metadata.name.unwrap_or_default(), lock(&shared));
            if claim.data.is_ready() {
                book.waiting.remove(&name).map(|waiter| waiter.send(Instant::now()));
                let sandbox = claim.data.text("/status/sandbox/name");
                if book
                    .sandbox_of
                    .insert(name.clone(), sandbox.into())
                    .is_some_and(|earlier| earlier != sandbox)
                {
                    book.rebound.push(name);
                }
            }
            async {}
        });
        Claims {
            namespace: namespace.clone(),
            book,
            made: Cell::new(0),
            _watch: JoinSet::from_iter([follow]),
        }
    }

    pub fn made(&self) -> u32 {
        self.made.get()
    }

    /// Returns its name, and its latency in milliseconds.
    pub async fn one(&self, pool: &str) -> Result<(String, f64)> {
        let name = format!("claim-{}", self.made.replace(self.made.get() + 1));
        let (waiter, ready) = oneshot::channel();
        lock(&self.book).waiting.insert(name.clone(), waiter);
        let sent = Instant::now();
        let served = async {
            // As any client would while the API server is away.
            while let Err(error) = self.namespace.create(claim(&name, pool)).await {
                if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409) {
                    break;
                }
                sleep(Duration::from_millis(500)).await;
            }
            ready.await
        };
        let ready = timeout(PATIENCE, served).await.with_context(|| format!("{name} was never served"))??;
        Ok((name, millis(ready - sent)))
    }

    /// Starts each at its time, whether or not the earlier ones are served.
    pub async fn at(&self, pool: &str, times: impl IntoIterator<Item = Duration>) -> Result<Vec<f64>> {
        let start = Instant::now();
        let timed = |time| async move {
            sleep_until(start + time).await;
            self.one(pool).await.map(|(_, latency)| latency)
        };
        try_join_all(times.into_iter().map(timed)).await
    }

    pub async fn at_rate(&self, pool: &str, per_second: u32, count: u32) -> Result<Vec<f64>> {
        self.at(pool, (0..count).map(|index| Duration::from_secs(index.into()) / per_second)).await
    }

    /// Fails unless each claim was served once, with a Sandbox of its own.
    pub fn check(&self) -> Result<()> {
        let book = lock(&self.book);
        ensure!(book.rebound.is_empty(), "these claims were served twice: {:?}", book.rebound);
        let sandboxes = HashSet::<_>::from_iter(book.sandbox_of.values()).len();
        ensure!(sandboxes == self.made() as usize, "{} claims have {sandboxes} Sandboxes", self.made());
        Ok(())
    }
}
