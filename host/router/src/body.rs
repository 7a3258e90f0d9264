//! Bodies pass through frame by frame, trailers too.

use std::error::Error as _;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, io};

use berm_core::view::Key;
use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Sleep, sleep_until};

use crate::backends::Backend;
use crate::error::Error;
use crate::exchange::Exchange;

type BoxError = Box<dyn std::error::Error + Send + Sync>;
type Polled = Poll<Option<Result<Frame<Bytes>, BoxError>>>;

/// On its way to a sandbox.
pub struct Upload {
    /// None for the router's own probe.
    source: Option<(Incoming, Arc<Exchange>)>,
    bytes: u64,
}

#[derive(Debug)]
struct TooLarge(u64);

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the body has more than {} bytes", self.0)
    }
}

impl std::error::Error for TooLarge {}

impl Upload {
    pub const EMPTY: Upload = Upload { source: None, bytes: 0 };

    pub fn new(body: Incoming, exchange: Arc<Exchange>) -> Upload {
        Upload { source: Some((body, exchange)), bytes: 0 }
    }

    /// What to tell the client of a request that failed on its way.
    pub fn explain(error: hyper::Error, sandbox: &Key) -> Error {
        match error.source().and_then(|cause| cause.downcast_ref()) {
            Some(TooLarge(limit)) => Error::too_large(*limit),
            None => Error::bad_gateway(if error.is_incomplete_message() { "eof" } else { "other" }, sandbox),
        }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let Upload { source: Some((body, exchange)), bytes } = self.get_mut() else {
            return Poll::Ready(None);
        };
        let frame = ready!(Pin::new(body).poll_frame(cx)).transpose()?;
        exchange.saw_bytes();
        *bytes += frame.as_ref().and_then(Frame::data_ref).map_or(0, |data| data.len() as u64);
        Poll::Ready(match exchange.shared.options.max_request_body {
            Some(limit) if *bytes > limit => Some(Err(TooLarge(limit).into())),
            _ => frame.map(Ok),
        })
    }

    fn is_end_stream(&self) -> bool {
        self.source.as_ref().is_none_or(|(body, _)| body.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        self.source.as_ref().map_or(SizeHint::with_exact(0), |(body, _)| body.size_hint())
    }
}

/// On its way from a sandbox. Dropping it frees the connection for another request.
pub struct Download {
    body: Incoming,
    exchange: Arc<Exchange>,
    backend: Option<Backend>,
    longest_silence: Option<Duration>,
    /// Most bodies come with their headers, and never need it.
    timer: Option<Pin<Box<Sleep>>>,
}

impl Download {
    pub fn new(
        body: Incoming,
        exchange: Arc<Exchange>,
        backend: Backend,
        longest_silence: Option<Duration>,
    ) -> Download {
        Download { body, exchange, backend: Some(backend), longest_silence, timer: None }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context) -> Polled {
        let Download { body, exchange, longest_silence, timer, .. } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(cx) {
            exchange.saw_bytes();
            return Poll::Ready(frame.map(|frame| frame.map_err(BoxError::from)));
        }
        let Some(deadline) = longest_silence.map(|limit| exchange.last_byte() + limit) else {
            return Poll::Pending;
        };
        let timer = timer.get_or_insert_with(|| Box::pin(sleep_until(deadline)));
        if timer.deadline() != deadline {
            timer.as_mut().reset(deadline);
        }
        timer.as_mut().poll(cx).map(|()| Some(Err(io::Error::from(io::ErrorKind::TimedOut).into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.backend.take().into_iter().for_each(|backend| self.exchange.shared.backends.put(backend));
    }
}
