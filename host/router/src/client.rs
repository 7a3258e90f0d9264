//! One connection from a client, and how long it may take to say nothing.

use std::io::{self, IoSlice};
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http::{HeaderValue, Version};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;

use crate::lock;

/// From a connection's start, or a later request's first byte, to the end of its headers.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    pub address: IpAddr,
    /// That address, for `X-Forwarded-For`.
    pub forwarded_for: HeaderValue,
    pub is_tls: bool,
    state: Mutex<State>,
    first_request: Notify,
}

/// hyper has one timeout for both the wait between requests and the headers. Here they differ.
struct State {
    open_requests: u32,
    idle_since: Instant,
    headers_since: Option<Instant>,
    version: Option<Version>,
}

impl Client {
    pub fn new(address: IpAddr, is_tls: bool) -> Client {
        let (address, now) = (address.to_canonical(), Instant::now());
        let forwarded_for = address.to_string().try_into().unwrap_or(HeaderValue::from_static("unknown"));
        let state =
            State { open_requests: 0, idle_since: now, headers_since: Some(now), version: None }.into();
        Client { address, forwarded_for, is_tls, state, first_request: Notify::new() }
    }

    pub fn begin_request(&self, version: Version) {
        let mut state = lock(&self.state);
        (state.open_requests, state.headers_since) = (state.open_requests + 1, None);
        if state.version.replace(version).is_none() {
            self.first_request.notify_one();
        }
    }

    pub fn end_request(&self) {
        let mut state = lock(&self.state);
        (state.open_requests, state.idle_since) = (state.open_requests - 1, Instant::now());
    }

    /// Resolves once. A new connection is about to bring a request, which closing it would lose.
    pub async fn has_made_request(&self) {
        self.first_request.notified().await;
    }

    /// Resolves when it has been idle, or has been sending headers, for too long.
    pub async fn overdue(&self) {
        loop {
            let (deadline, now) = (self.deadline(), Instant::now());
            if deadline.is_some_and(|it| it <= now) {
                return;
            }
            tokio::time::sleep_until(
                deadline.map_or(now + HEADER_TIMEOUT, |it| it.min(now + HEADER_TIMEOUT)),
            )
            .await;
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let state = lock(&self.state);
        let deadline = state.headers_since.map_or(state.idle_since + IDLE_TIMEOUT, |it| it + HEADER_TIMEOUT);
        (state.open_requests == 0).then_some(deadline)
    }

    fn saw_bytes(&self) {
        let mut state = lock(&self.state);
        // HTTP/2 sends pings between requests.
        if state.open_requests == 0 && state.version != Some(Version::HTTP_2) {
            state.headers_since.get_or_insert_with(Instant::now);
        }
    }
}

/// A client's socket. It takes its permit along into a tunnel.
pub struct Socket<S> {
    pub inner: S,
    pub client: Arc<Client>,
    pub _permit: OwnedSemaphorePermit,
}

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.inner).poll_read(cx, buffer))?;
        self.client.saw_bytes();
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
