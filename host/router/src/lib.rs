//! Forwards requests to sandboxes, and holds them while one starts or wakes.
//!
//! Where a request goes, and what the leader is told, is decided in [`berm_core::router`]. This crate has
//! the sockets. A request passes through `server`, `proxy`, `destination`, `authz`, `reach` and `backends`.

mod authz;
mod backends;
mod body;
mod client;
mod destination;
mod error;
mod exchange;
mod headers;
mod leader;
mod metrics;
mod options;
mod proxy;
mod reach;
mod server;
mod table;
mod tcp;
mod tls;
mod tunnel;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use berm_cluster::kube_api::Consistency;
use berm_cluster::telemetry::Health;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::authz::Authorizer;
use self::backends::Backends;
use self::metrics::Metrics;
pub use self::options::{Authz, AuthzMode, LeaderAddress, Options, Token};
use self::table::Table;
pub use self::tls::Certificate;

const SWEEP: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Router(Arc<Shared>);

struct Shared {
    options: Options,
    client: kube::Client,
    table: Table,
    authorizer: Authorizer,
    backends: Backends,
    metrics: Metrics,
    /// A permit for each connection that may be open.
    connections: Arc<Semaphore>,
    live_reads: Semaphore,
    /// From then on it is not ready, and asks each client to close its connection.
    stopping: CancellationToken,
    /// From then on it accepts no connection.
    closing: CancellationToken,
}

/// Where requests come in.
pub struct Listeners {
    pub plain: Option<TcpListener>,
    pub tls: Option<(TcpListener, Certificate)>,
}

impl Router {
    pub fn new(client: kube::Client, options: Options, stop: CancellationToken) -> Router {
        Router(Arc::new(Shared {
            table: Table::new(&options.namespaces, options.hold_limits),
            authorizer: Authorizer::new(client.clone(), options.authz.clone()),
            backends: Backends::default(),
            metrics: Metrics::default(),
            connections: Arc::new(Semaphore::new(options.max_connections as usize)),
            live_reads: Semaphore::new(reach::MAX_LIVE_READS),
            stopping: stop,
            closing: CancellationToken::new(),
            options,
            client,
        }))
    }

    /// Why it should be sent no requests, if so.
    pub fn readiness(&self) -> Result<(), &'static str> {
        match (self.0.stopping.is_cancelled(), self.0.table.has_listed()) {
            (true, _) => Err("it is stopping"),
            (_, false) => Err("it has yet to list Sandboxes and pods"),
            _ => Ok(()),
        }
    }

    pub fn scrape(&self) -> Result<String, std::fmt::Error> {
        self.0.metrics.scrape(self.0.table.held(), self.0.open_connections())
    }

    /// Returns once it has been stopped, and its connections have ended or had their time.
    pub async fn run(&self, listeners: Listeners) -> Result<()> {
        let (shared, mut background) = (&self.0, JoinSet::new());
        let files = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })
            .context("cannot raise the limit on open files")?;

        let (sender, events) = tokio::sync::mpsc::channel(256);
        for collection in berm_core::router::Router::collections(&shared.options.namespaces) {
            let (client, events, health) = (shared.client.clone(), sender.clone(), Health::default());
            background.spawn(berm_cluster::follow(
                client,
                collection,
                Consistency::MostRecent,
                events,
                health,
            ));
        }
        background.spawn(table::keep_current(shared.clone(), events));
        if shared.stopping.run_until_cancelled(shared.table.listed()).await.is_none() {
            return Ok(());
        }
        background.spawn(leader::report(shared.clone()));
        background.spawn(sweep(shared.clone()));

        let mut accepting = JoinSet::new();
        if let Some(socket) = listeners.plain {
            accepting.spawn(server::accept_all(shared.clone(), socket, None));
        }
        if let Some((socket, certificate)) = listeners.tls {
            accepting.spawn(server::accept_all(shared.clone(), socket, Some(certificate.acceptor()?)));
            background.spawn(certificate.keep_current(shared.clone()));
        }
        tracing::info!("Routing requests");
        tokio::select! {
            () = shared.stop_gracefully(accepting) => Ok(()),
            _ = background.join_next() => anyhow::bail!("a task of the router has stopped"),
        }
    }
}

impl Shared {
    fn open_connections(&self) -> usize {
        self.options.max_connections as usize - self.connections.available_permits()
    }

    /// The watches and the leader's stream go on meanwhile, so held requests are still served.
    async fn stop_gracefully(&self, accepting: JoinSet<()>) {
        self.stopping.cancelled().await;
        // Proxies learn only after a while that this pod is going.
        tokio::time::sleep(self.options.shutdown_delay).await;
        self.closing.cancel();
        accepting.join_all().await;
        let all_closed = self.connections.acquire_many(self.options.max_connections);
        let is_cut_short = tokio::time::timeout(self.options.shutdown_timeout, all_closed).await.is_err();
        if is_cut_short {
            tracing::warn!(
                connections = self.open_connections(),
                "Closing what is still open after --shutdown-timeout"
            );
        }
    }
}

async fn sweep(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(SWEEP).await;
        shared.backends.close_idle();
        shared.table.forget_waiters();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
