//! The streams and lists of one term as the leader, as events for the core.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, bail};
use berm_core::link::{Event, Probe, Request, RouterId};
use futures::StreamExt;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::Membership;
use super::stream::{FromLeader, FromRouter, HEARTBEAT, Stream};
use crate::kube_api::backoff::Backoff;
use crate::sanitize::sanitize;

const QUEUE_SIZE: usize = 1024;
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// With the serial number of the stream that it came by, if any.
type Heard = (Option<u64>, Event);

/// Dropping it ends every stream.
pub(crate) struct Term {
    joined: mpsc::Receiver<(RouterId, Stream)>,
    /// Each router's current stream. One ends when its sender is dropped.
    streams: HashMap<RouterId, (u64, mpsc::Sender<Probe>)>,
    serial: u64,
    sender: mpsc::Sender<Heard>,
    heard: mpsc::Receiver<Heard>,
    roll_call: watch::Sender<u64>,
    tasks: JoinSet<()>,
}

impl Term {
    pub(super) fn begin(
        joined: mpsc::Receiver<(RouterId, Stream)>,
        client: kube::Client,
        membership: Membership,
    ) -> Term {
        let ((sender, heard), roll_call) = (mpsc::channel(QUEUE_SIZE), watch::Sender::new(0));
        let mut tasks = JoinSet::new();
        tasks.spawn(list_routers(client, membership, roll_call.subscribe(), sender.clone()));
        Term { joined, streams: HashMap::new(), serial: 0, sender, heard, roll_call, tasks }
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Event {
        loop {
            tokio::select! {
                Some((router, stream)) = self.joined.recv() => return self.join(router, stream),
                Some(heard) = self.heard.recv() => if let Some(event) = self.if_current(heard) {
                    return event;
                },
            }
        }
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Event> {
        let next = || match self.joined.try_recv() {
            Ok((router, stream)) => Some(Some(self.join(router, stream))),
            Err(_) => self.heard.try_recv().ok().map(|heard| self.if_current(heard)),
        };
        std::iter::from_fn(next).take(QUEUE_SIZE).flatten()
    }

    pub fn start(&mut self, request: Request) {
        match request {
            Request::CallRoll(number) => _ = self.roll_call.send_replace(number),
            // The core gives up on a probe that gets no reply.
            Request::Probe(router, probe) => _ = self.streams.get(&router).map(|(_, it)| it.try_send(probe)),
        }
    }

    fn join(&mut self, router: RouterId, stream: Stream) -> Event {
        tracing::info!(pod_uid = %router.0, "A router has connected");
        while self.tasks.try_join_next().is_some() {}
        self.serial += 1;
        let (serial, (sender, probes)) = (self.serial, mpsc::channel(QUEUE_SIZE));
        self.streams.insert(router.clone(), (serial, sender));
        let (id, heard) = (router.clone(), self.sender.clone());
        self.tasks.spawn(async move {
            let Err(error) = converse(&id, serial, stream, probes, &heard).await;
            tracing::info!(pod_uid = %id.0, "A router's stream has ended: {error:#}");
            let _ = heard.send((Some(serial), Event::Disconnected(id))).await;
        });
        Event::Connected(router)
    }

    fn if_current(&mut self, (serial, event): Heard) -> Option<Event> {
        if let Event::Received(router, _) | Event::Disconnected(router) = &event {
            self.streams.get(router).filter(|(current, _)| Some(*current) == serial)?;
        }
        if let Event::Disconnected(router) = &event {
            self.streams.remove(router);
        }
        Some(event)
    }
}

async fn converse(
    router: &RouterId,
    serial: u64,
    mut stream: Stream,
    mut probes: mpsc::Receiver<Probe>,
    heard: &mpsc::Sender<Heard>,
) -> Result<std::convert::Infallible> {
    let mut heartbeats = tokio::time::interval(HEARTBEAT);
    loop {
        tokio::select! {
            frame = stream.receive() => if let FromRouter::Message(message) = frame? {
                heard.send((Some(serial), Event::Received(router.clone(), message))).await?;
            },
            probe = probes.recv() => match probe {
                Some(probe) => stream.send([FromLeader::Probe(probe)]).await?,
                None => bail!("it has opened another"),
            },
            _ = heartbeats.tick() => stream.send([FromLeader::Heartbeat]).await?,
        }
    }
}

/// The watch only says when to list, so that the core hears of the routers from one source, in order.
async fn list_routers(
    client: kube::Client,
    membership: Membership,
    mut asked: watch::Receiver<u64>,
    heard: mpsc::Sender<Heard>,
) {
    let (mut changes, mut backoff) = (membership.changes(&client), Backoff::up_to(MAX_PAUSE));
    loop {
        let roll_call = *asked.borrow_and_update();
        match membership.list(&client).await {
            Ok(routers) => {
                backoff.reset();
                let _ = heard.send((None, Event::Listed { roll_call, routers })).await;
                tokio::select! {
                    _ = asked.changed() => {}
                    _ = changes.next() => {}
                }
            }
            Err(error) => {
                let error = sanitize(&format!("{error:#}"));
                tracing::warn!(%error, "Cannot list the routers' pods, so no sandbox is put to sleep");
                tokio::time::sleep(backoff.next_pause()).await;
            }
        }
    }
}
