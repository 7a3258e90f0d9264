//! One request on a connection of its own, with no retry.

use std::convert::Infallible;
use std::net::SocketAddr;

use berm_harness::PATIENCE;
use berm_harness::prelude::*;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Bytes, Frame};
use hyper::http::request::Builder;
use hyper::{HeaderMap, Request};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

pub struct Call {
    router: SocketAddr,
    head: Builder,
    body: BoxBody<Bytes, Infallible>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

impl Call {
    pub fn to(router: SocketAddr) -> Call {
        Call { router, head: Request::post("/").header("host", "router.example"), body: BoxBody::default() }
    }

    pub fn path(self, path: &str) -> Call {
        Call { head: self.head.uri(path), ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Call {
        self.head.headers_mut().zip(value.parse().ok()).map(|(all, value)| all.insert(name, value));
        self
    }

    /// A chunked body of this many mebibytes.
    pub fn mebibytes(self, count: usize) -> Call {
        let chunks = std::iter::repeat_n(Bytes::from(vec![7; 1 << 20]), count).map(|it| Ok(Frame::data(it)));
        Call { body: StreamBody::new(futures::stream::iter(chunks)).boxed(), ..self }
    }

    pub async fn send(self) -> Result<Reply> {
        let exchange = async {
            let connection = TokioIo::new(TcpStream::connect(self.router).await?);
            let (mut sender, connection) = hyper::client::conn::http1::handshake(connection).await?;
            tokio::spawn(connection);
            let (head, body) = sender.send_request(self.head.body(self.body)?).await?.into_parts();
            let body = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
        };
        tokio::time::timeout(PATIENCE, exchange).await?
    }

    /// What the sandbox says that it got.
    pub async fn served(self) -> Result<Value> {
        let reply = self.send().await?;
        anyhow::ensure!(reply.status == 200, "{reply:?}");
        Ok(reply.body)
    }

    pub fn in_background(self) -> JoinHandle<Result<Value>> {
        tokio::spawn(self.served())
    }
}

impl Reply {
    /// Why the router answered by itself, if it did.
    pub fn error(&self) -> &str {
        self.headers.get("x-berm-error").and_then(|it| it.to_str().ok()).unwrap_or_default()
    }
}
