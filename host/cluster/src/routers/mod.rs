//! The leader's end of its streams with the routers.

mod membership;
pub mod stream;
mod term;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use berm_core::link::RouterId;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, watch};

pub use self::membership::{AUDIENCE, Membership};
use self::stream::{FromLeader, FromRouter, Stream, VERSION};
pub(crate) use self::term::Term;
use crate::sanitize::sanitize;

/// Connections that have yet to show a token. Others wait in the kernel's queue.
const MAX_UNAUTHENTICATED: usize = 64;
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Where an authenticated stream goes, while this replica leads.
type Leader = Option<mpsc::Sender<(RouterId, Stream)>>;

#[derive(Clone)]
pub struct RouterListener {
    client: kube::Client,
    membership: Membership,
    leader: watch::Sender<Leader>,
}

impl RouterListener {
    /// Accepts connections until the process ends. A standby turns them away.
    pub fn start(socket: TcpListener, client: kube::Client, membership: Membership) -> RouterListener {
        let listener = RouterListener { client, membership, leader: watch::Sender::new(None) };
        tokio::spawn(listener.clone().accept_all(socket));
        listener
    }

    pub(crate) fn begin_term(&self) -> Term {
        let (sender, joined) = mpsc::channel(1);
        self.leader.send_replace(Some(sender));
        Term::begin(joined, self.client.clone(), self.membership.clone())
    }

    async fn accept_all(self, socket: TcpListener) {
        let places = Arc::new(Semaphore::new(MAX_UNAUTHENTICATED));
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((connection, peer)) = socket.accept().await else {
                tokio::time::sleep(AFTER_FAILED_ACCEPT).await;
                continue;
            };
            let listener = self.clone();
            tokio::spawn(async move {
                if let Err(error) = listener.admit(Stream::new(connection)).await {
                    tracing::debug!(%peer, error = %sanitize(&format!("{error:#}")), "No stream with a router");
                }
                drop(place);
            });
        }
    }

    async fn admit(&self, mut stream: Stream) -> Result<()> {
        let FromRouter::Hello { version, token } = stream.receive().await? else {
            bail!("it did not say hello")
        };
        let leader = self.leader.borrow().clone().filter(|leader| !leader.is_closed());
        let Some(leader) = leader else { return stream.send([FromLeader::NotLeader]).await };
        let identity = match version {
            VERSION => self.membership.identify(&self.client, &token).await,
            _ => Err(format!("this controller speaks version {VERSION} of the stream, not {version}")),
        };
        match identity {
            Ok(router) => {
                stream.send([FromLeader::Welcome]).await?;
                // If the term has just ended, the router sees the stream close.
                let _ = leader.send((router, stream)).await;
                Ok(())
            }
            Err(why) => stream.send([FromLeader::Refused { why }]).await,
        }
    }
}
