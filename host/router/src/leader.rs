//! The router's end of its stream with the leader.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use berm_cluster::clock::now;
use berm_cluster::routers::stream::{FromLeader, FromRouter, HEARTBEAT, Stream, VERSION};
use berm_cluster::sanitize;
use berm_core::link::{Message, Probe};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::HOST;
use http::{Request, StatusCode};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, sleep, timeout};

use crate::body::Upload;
use crate::{LeaderAddress, Shared, Token};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Held requests wait for this.
const RECONNECT_AFTER: Duration = Duration::from_millis(250);
/// The leader has had the API server review a token, which is not to be asked of it four times a second.
const AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// A start or a handover takes less.
const ORDINARY_GAP: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the leader refuses this router: {}", self.0)
    }
}

/// It never returns.
pub async fn report(shared: Arc<Shared>) {
    let (mut lost_at, mut last_complaint) = (Instant::now(), None);
    loop {
        let error = match find(shared.options.leader.as_ref()).await {
            Ok((stream, address)) => {
                tracing::info!(%address, "Reporting to the leader");
                let Err(error) = converse(&shared, stream).await;
                shared.metrics.connected.set(0);
                (lost_at, last_complaint) = (Instant::now(), None);
                error
            }
            Err(error) => error,
        };
        let (complaint, is_refused) = (sanitize(&format!("{error:#}")), error.is::<Refused>());
        let is_notable = is_refused || lost_at.elapsed() > ORDINARY_GAP;
        if is_notable && last_complaint.replace(complaint.clone()).as_ref() != Some(&complaint) {
            tracing::warn!(error = %complaint, "No stream to the leader, so no request wakes a sandbox");
        }
        // A report also forgets the Sandboxes that are gone. The next stream begins with a whole one.
        shared.table.with(|core| core.report(now()));
        sleep(if is_refused { AFTER_REFUSAL } else { RECONNECT_AFTER }).await;
    }
}

async fn converse(shared: &Shared, mut stream: Stream) -> Result<Infallible> {
    shared.metrics.connected.set(1);
    shared.table.with(|core| core.report_afresh());
    let (mut heartbeats, mut probes) = (tokio::time::interval(HEARTBEAT), FuturesUnordered::new());
    loop {
        let first = tokio::select! {
            _ = heartbeats.tick() => Some(FromRouter::Heartbeat),
            () = shared.table.report_needed() => None,
            Some(probed) = probes.next() => Some(FromRouter::Message(probed)),
            frame = stream.receive() => {
                if let FromLeader::Probe(asked) = frame? {
                    probes.push(probe(shared, asked));
                }
                continue;
            }
        };
        let usage = shared.table.with(|core| core.report(now()));
        stream.send(usage.into_iter().map(|it| FromRouter::Message(Message::Usage(it))).chain(first)).await?;
    }
}

/// Tries every replica at once, so that one which is unreachable delays nothing.
async fn find(leader: Option<&LeaderAddress>) -> Result<(Stream, SocketAddr)> {
    let leader = leader.context("--controller is not set")?;
    let token = match &leader.token {
        Token::Fixed(token) => token.clone(),
        Token::File(path) => {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?
        }
    };
    let mut greetings = FuturesUnordered::new();
    let mut failure = anyhow::anyhow!("no replica of the controller leads");
    for candidate in &leader.candidates {
        match lookup_host(candidate).await {
            Ok(addresses) => greetings.extend(addresses.map(|address| greet(address, token.trim()))),
            Err(error) => failure = anyhow::Error::new(error).context(format!("cannot look up {candidate}")),
        }
    }
    while let Some(greeting) = greetings.next().await {
        match greeting {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => {}
            Err(error) if error.is::<Refused>() => return Err(error),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// None for a standby.
async fn greet(address: SocketAddr, token: &str) -> Result<Option<(Stream, SocketAddr)>> {
    let connection =
        timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into()));
    let mut stream = Stream::new(connection.with_context(|| format!("cannot connect to {address}"))?);
    stream.send([FromRouter::Hello { version: VERSION, token: token.into() }]).await?;
    match stream.receive().await? {
        FromLeader::Welcome => Ok(Some((stream, address))),
        FromLeader::NotLeader => Ok(None),
        FromLeader::Refused { why } => bail!(Refused(why)),
        FromLeader::Probe(_) | FromLeader::Heartbeat => bail!("{address} speaks out of turn"),
    }
}

async fn probe(shared: &Shared, Probe { sandbox, serial, port, path }: Probe) -> Message {
    let ask = async {
        let target = shared.table.with(|core| core.target(&sandbox))?;
        let mut backend = shared.backends.dial(&target, port, false).await.ok()?;
        let request =
            Request::get(path.as_str()).header(HOST, &backend.authority).body(Upload::EMPTY).ok()?;
        Some(backend.send(request).await.ok()?.status())
    };
    let busy = timeout(PROBE_TIMEOUT, ask).await == Ok(Some(StatusCode::OK));
    Message::Probed { sandbox, serial, busy }
}
