//! Accepts connections, and serves HTTP/1.1 or HTTP/2 on each.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::OwnedSemaphorePermit;
use tokio_rustls::TlsAcceptor;

use crate::client::{Client, HEADER_TIMEOUT, Socket};
use crate::exchange::Exchange;
use crate::{Shared, headers, proxy, tcp};

/// The most that a request's or a response's headers may take, and that is buffered of a body.
pub const MAX_BUFFER: u32 = 64 << 10;
const MAX_STREAMS: u32 = 128;
const PING_EVERY: Duration = Duration::from_secs(30);
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

#[derive(Clone)]
struct Server {
    shared: Arc<Shared>,
    http: Arc<Builder<TokioExecutor>>,
    tls: Option<TlsAcceptor>,
}

pub async fn accept_all(shared: Arc<Shared>, socket: TcpListener, tls: Option<TlsAcceptor>) {
    let mut http = Builder::new(TokioExecutor::new());
    http.http1().max_buf_size(MAX_BUFFER as usize).header_read_timeout(None).auto_date_header(false);
    // A held call reads nothing. The connection's window has room for all, so it stalls no other.
    (http.http2().timer(TokioTimer::new()).keep_alive_interval(PING_EVERY))
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_BUFFER)
        .max_send_buf_size(MAX_BUFFER as usize)
        .initial_stream_window_size(MAX_BUFFER)
        .initial_connection_window_size(MAX_BUFFER * MAX_STREAMS);
    let server = Server { shared, http: http.into(), tls };
    while let Some(accepted) = server.shared.closing.run_until_cancelled(socket.accept()).await {
        match accepted {
            Ok((connection, peer)) => server.start(connection, peer),
            Err(error) => {
                tracing::warn!(%error, "Cannot accept a connection");
                tokio::time::sleep(AFTER_FAILED_ACCEPT).await;
            }
        }
    }
    // The kernel has accepted these already, and closing the socket would reset them.
    let Ok(socket) = socket.into_std() else { return };
    while let Ok((connection, peer)) = socket.accept() {
        if let Ok(connection) =
            connection.set_nonblocking(true).and_then(|()| TcpStream::from_std(connection))
        {
            server.start(connection, peer);
        }
    }
}

impl Server {
    fn start(&self, connection: TcpStream, peer: SocketAddr) {
        let Ok(permit) = self.shared.connections.clone().try_acquire_owned() else {
            self.shared.metrics.refused_connections.inc();
            return;
        };
        if tcp::configure(&connection).is_err() {
            return;
        }
        let (server, client) = (self.clone(), Arc::new(Client::new(peer.ip(), self.tls.is_some())));
        match self.tls.clone() {
            None => tokio::spawn(server.serve(connection, client, permit)),
            Some(tls) => tokio::spawn(async move {
                if let Ok(Ok(connection)) = tokio::time::timeout(HEADER_TIMEOUT, tls.accept(connection)).await
                {
                    server.serve(connection, client, permit).await;
                }
            }),
        };
    }

    async fn serve<S>(self, inner: S, client: Arc<Client>, permit: OwnedSemaphorePermit)
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let Server { shared, http, .. } = &self;
        let service = service_fn(|mut request| {
            headers::release_read_buffer(&mut request);
            let exchange = Exchange::begin(shared.clone(), client.clone(), &request);
            proxy::answer(exchange, request).map(Ok::<_, Infallible>)
        });
        let socket = TokioIo::new(Socket { inner, client: client.clone(), _permit: permit });
        let mut connection = pin!(http.serve_connection_with_upgrades(socket, service));
        let closing = async {
            client.has_made_request().await;
            shared.closing.cancelled().await;
        };
        // A client's connection errors are not logged.
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = client.overdue() => return,
            () = closing => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
