//! A WebSocket, or any other upgraded connection: bytes both ways, with no time limit.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use berm_cluster::clock::now;
use futures::future::select;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split};

use crate::exchange::Exchange;

const BUFFER: usize = 8 << 10;
/// Once one end has closed, how long the other may stay silent. Half a tunnel would keep a sandbox awake.
const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(5);

pub fn start(exchange: Arc<Exchange>, client: OnUpgrade, pod: OnUpgrade) {
    exchange.with_visit(|core, visit| core.upgrade(visit, now()));
    tokio::spawn(async move {
        let Ok((client, pod)) = tokio::try_join!(client, pod) else { return };
        let ((from_client, to_client), (from_pod, to_pod)) =
            (split(TokioIo::new(client)), split(TokioIo::new(pod)));
        let (up, down) =
            (pin!(relay(from_client, to_pod, &exchange)), pin!(relay(from_pod, to_client, &exchange)));
        let (first, other) = select(up, down).await.factor_first();
        let silence = async {
            tokio::time::sleep(HALF_CLOSED_TIMEOUT).await;
            exchange.silence(HALF_CLOSED_TIMEOUT).await;
        };
        if first.is_ok() {
            select(other, pin!(silence)).await;
        }
    });
}

async fn relay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    exchange: &Exchange,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER);
    while from.read_buf(&mut buffer).await? > 0 {
        exchange.saw_bytes();
        to.write_all(&buffer).await?;
        to.flush().await?;
        buffer.clear();
    }
    to.shutdown().await
}
