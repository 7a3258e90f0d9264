//! One request with its response, from the first header to the last byte of either.

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use berm_cluster::clock::now;
use berm_core::router::{Router, Visit};
use http::{Method, Request, StatusCode};
use tokio::time::Instant;

use crate::client::Client;
use crate::{Shared, lock};

/// nginx's code for a client that left before it was answered.
const CLIENT_LEFT: u16 = 499;
/// A stream of frames takes the table's lock no more often than this.
const NOTE_BYTES_EVERY_MS: u64 = 100;

/// Both bodies hold it, and so does a tunnel. The request counts as open until all of them are dropped.
pub struct Exchange {
    pub shared: Arc<Shared>,
    pub client: Arc<Client>,
    pub began: Instant,
    method: Method,
    visit: Mutex<Option<Visit>>,
    status: AtomicU16,
    /// Both in milliseconds since `began`.
    last_byte: AtomicU64,
    last_noted: AtomicU64,
}

impl Exchange {
    pub fn begin<B>(shared: Arc<Shared>, client: Arc<Client>, request: &Request<B>) -> Arc<Exchange> {
        client.begin_request(request.version());
        shared.metrics.in_flight.inc();
        let (visit, last_byte, last_noted) = <_>::default();
        let (began, method, status) = (Instant::now(), request.method().clone(), CLIENT_LEFT.into());
        Arc::new(Exchange { shared, client, began, method, visit, status, last_byte, last_noted })
    }

    /// The caller may reach this sandbox.
    pub fn set_visit(&self, visit: Visit) {
        *lock(&self.visit) = Some(visit);
    }

    /// None before [`set_visit`](Self::set_visit).
    pub fn with_visit<T>(&self, work: impl FnOnce(&mut Router, &mut Visit) -> T) -> Option<T> {
        lock(&self.visit).as_mut().map(|visit| self.shared.table.with(|core| work(core, visit)))
    }

    pub fn answered(&self, status: StatusCode) {
        self.status.store(status.as_u16(), Relaxed);
    }

    pub fn saw_bytes(&self) {
        let age = self.began.elapsed().as_millis() as u64;
        self.last_byte.store(age, Relaxed);
        if age >= self.last_noted.load(Relaxed) + NOTE_BYTES_EVERY_MS {
            self.last_noted.store(age, Relaxed);
            self.with_visit(|core, visit| core.saw_bytes(visit, now()));
        }
    }

    pub fn last_byte(&self) -> Instant {
        self.began + Duration::from_millis(self.last_byte.load(Relaxed))
    }

    /// Resolves once no byte has passed in either direction for this long.
    pub async fn silence(&self, limit: Duration) {
        while self.last_byte() + limit > Instant::now() {
            tokio::time::sleep_until(self.last_byte() + limit).await;
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.with_visit(|core, visit| core.finish(visit, now()));
        let (visit, status, took) =
            (lock(&self.visit).take(), self.status.load(Relaxed), self.began.elapsed());
        let namespace = visit.as_ref().filter(|it| it.is_accepted()).map(|it| &it.sandbox().namespace);
        self.shared.metrics.finished(&self.method, status, namespace, took);
        self.client.end_request();
        // No path is logged: it may name a user's files, and its query may hold a secret.
        if self.shared.options.access_log {
            let sandbox = visit.as_ref().map(Visit::sandbox);
            tracing::info!(
                peer = %self.client.address,
                method = %self.method,
                namespace = sandbox.map(|it| it.namespace.as_str()),
                sandbox = sandbox.map(|it| it.name.as_str()),
                status,
                ?took,
                "Request"
            );
        }
    }
}
