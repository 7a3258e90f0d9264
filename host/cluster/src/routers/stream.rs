//! One stream between a router and the leader: lines of JSON over TCP.

use std::time::Duration;

use anyhow::{Context, Result};
use berm_core::link::{Message, Probe};
use futures::{SinkExt, StreamExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::codec::{Framed, LinesCodec};

pub const VERSION: u32 = 1;
/// Each end sends something at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
const MAX_LINE: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FromRouter {
    Hello { version: u32, token: String },
    Message(Message),
    Heartbeat,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FromLeader {
    Welcome,
    NotLeader,
    Refused { why: String },
    Probe(Probe),
    Heartbeat,
}

pub struct Stream {
    lines: Framed<TcpStream, LinesCodec>,
    last_heard: Instant,
}

impl Stream {
    pub fn new(connection: TcpStream) -> Stream {
        // This fails only if the connection has ended, which the first read then says.
        let _ = connection.set_nodelay(true);
        Stream {
            lines: Framed::new(connection, LinesCodec::new_with_max_length(MAX_LINE)),
            last_heard: Instant::now(),
        }
    }

    pub async fn send(&mut self, frames: impl IntoIterator<Item: Serialize>) -> Result<()> {
        let lines = frames.into_iter().map(|it| serde_json::to_string(&it)).collect::<Result<Vec<_>, _>>()?;
        let mut lines = futures::stream::iter(lines).map(Ok);
        Ok(timeout(LONGEST_SILENCE, self.lines.send_all(&mut lines))
            .await
            .context("the peer reads nothing")??)
    }

    /// Nothing is lost if the future is dropped.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let line = timeout_at(self.last_heard + LONGEST_SILENCE, self.lines.next()).await;
        let line = line.context("the peer is silent")?.context("the peer has closed the stream")??;
        self.last_heard = Instant::now();
        // serde's message would quote the line, which may hold a token.
        serde_json::from_str(&line).ok().context("the peer speaks another protocol")
    }
}
