//! Connections to pods. An idle one belongs to a pod's UID, since addresses are reused.

use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use berm_core::router::Target;
use berm_core::view::Uid;
use futures::future::Either;
use http::{HeaderValue, Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::body::Upload;
use crate::server::MAX_BUFFER;
use crate::{lock, tcp};

const DIAL_TIMEOUT: Duration = Duration::from_secs(3);
/// Shorter than servers commonly wait, which is two seconds or more. A request that crosses a server's own
/// close is lost, since nobody can tell whether it was read.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// With this many in use to one port, a request first waits a while for one of them. A burst of short requests
/// then needs no more, which spares the router's memory and the pod's queue of connections.
const BUSY_ENOUGH: usize = 32;
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Backends {
    pools: Mutex<HashMap<Place, Pool>>,
}

#[derive(Default)]
struct Pool {
    /// The last is the one that was used last.
    idle: Vec<(Backend, Instant)>,
    waiting: VecDeque<oneshot::Sender<Backend>>,
    /// Each connection holds a clone, from the start of its dial.
    open: Arc<()>,
}

impl Pool {
    fn in_use(&self) -> usize {
        (Arc::strong_count(&self.open) - 1).saturating_sub(self.idle.len())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Place {
    pod: Uid,
    port: u16,
    is_grpc: bool,
}

/// It carries one request at a time, so that no gRPC call waits for another's window.
pub struct Backend {
    place: Place,
    /// Its address and port.
    pub authority: HeaderValue,
    sender: Sender,
    _counted: Arc<()>,
}

enum Sender {
    Http1(http1::SendRequest<Upload>),
    Http2(http2::SendRequest<Upload>),
}

impl Backend {
    /// The error has the request, if none of it was written.
    pub fn send(
        &mut self,
        request: Request<Upload>,
    ) -> impl Future<Output = Result<Response<Incoming>, TrySendError<Request<Upload>>>> + use<> {
        match &mut self.sender {
            Sender::Http1(sender) => Either::Left(sender.try_send_request(request)),
            Sender::Http2(sender) => Either::Right(sender.try_send_request(request)),
        }
    }

    async fn once_ready(mut self) -> Option<Backend> {
        let ready = match &mut self.sender {
            Sender::Http1(sender) => sender.ready().await,
            Sender::Http2(sender) => sender.ready().await,
        };
        ready.is_ok().then_some(self)
    }

    fn is_ready(&self) -> bool {
        match &self.sender {
            Sender::Http1(sender) => sender.is_ready(),
            Sender::Http2(sender) => sender.is_ready(),
        }
    }
}

impl Backends {
    /// None if a new connection is called for.
    pub async fn take(&self, target: &Target, port: u16, is_grpc: bool) -> Option<Backend> {
        let turn = {
            let mut pools = lock(&self.pools);
            let pool = pools.get_mut(&Place { pod: target.pod.clone(), port, is_grpc })?;
            if let Some(index) = pool.idle.iter().rposition(|(backend, _)| backend.is_ready()) {
                let (backend, since) = pool.idle.remove(index);
                return (since.elapsed() < IDLE_TIMEOUT).then_some(backend);
            }
            let (sender, turn) = (pool.in_use() >= BUSY_ENOUGH).then(oneshot::channel)?;
            pool.waiting.push_back(sender);
            turn
        };
        timeout(LONGEST_WAIT, async { turn.await.ok()?.once_ready().await }).await.ok()?
    }

    pub fn put(&self, mut backend: Backend) {
        let mut pools = lock(&self.pools);
        let pool = pools.entry(backend.place.clone()).or_default();
        while let Some(waiter) = pool.waiting.pop_front() {
            let Err(unwanted) = waiter.send(backend) else { return };
            backend = unwanted;
        }
        pool.idle.push((backend, Instant::now()));
    }

    pub fn close_idle(&self) {
        let now = Instant::now();
        lock(&self.pools).retain(|_, pool| {
            pool.idle.retain(|(_, since)| now < *since + IDLE_TIMEOUT);
            pool.waiting.retain(|waiter| !waiter.is_closed());
            Arc::strong_count(&pool.open) > 1
        });
    }

    pub async fn dial(&self, target: &Target, port: u16, is_grpc: bool) -> Result<Backend> {
        let place = Place { pod: target.pod.clone(), port, is_grpc };
        let counted = lock(&self.pools).entry(place.clone()).or_default().open.clone();
        let address = SocketAddr::new(target.address.parse()?, port);
        let connection = timeout(DIAL_TIMEOUT, TcpStream::connect(address)).await??;
        tcp::configure(&connection)?;
        // A connection's failure reaches whoever has a request on it.
        let sender = if is_grpc {
            let mut settings = http2::Builder::new(TokioExecutor::new());
            settings.initial_stream_window_size(4 * MAX_BUFFER).max_send_buf_size(MAX_BUFFER as usize);
            let (sender, connection) =
                settings.max_header_list_size(MAX_BUFFER).handshake(TokioIo::new(connection)).await?;
            tokio::spawn(connection);
            Sender::Http2(sender)
        } else {
            let mut settings = http1::Builder::new();
            let (sender, connection) =
                settings.max_buf_size(MAX_BUFFER as usize).handshake(TokioIo::new(connection)).await?;
            tokio::spawn(connection.with_upgrades());
            Sender::Http1(sender)
        };
        Ok(Backend { place, authority: address.to_string().try_into()?, sender, _counted: counted })
    }
}
