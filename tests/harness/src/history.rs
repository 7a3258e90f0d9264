//! Records a watch, so that a test can judge states that did not last.

use std::collections::BTreeMap;
use std::panic::Location;
use std::pin::pin;
use std::time::Instant;

use anyhow::{Error, Result, anyhow, bail};
use futures::StreamExt;
use kube::Client;
use kube::api::{ListParams, WatchEvent, WatchParams};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::object::describe;
use crate::{Kind, Object, PATIENCE};

/// How a version of an object came to be recorded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    /// It existed when the recording began.
    Listed,
    Added,
    Modified,
    Deleted,
}

/// One version of one object.
#[derive(Clone, Debug)]
pub struct Change {
    pub seen: Seen,
    pub object: Value,
    /// When the watch delivered it.
    pub at: Instant,
}

/// Every change to one kind in one namespace, in order and without gaps, until it is dropped.
///
/// Its waits look at the whole recording, so they also succeed on a state that has passed.
pub struct History {
    source: Source,
    tape: watch::Receiver<Tape>,
    recorder: JoinHandle<()>,
}

#[derive(Default)]
struct Tape {
    changes: Vec<Change>,
    broken: Option<Error>,
}

impl History {
    pub(crate) async fn start(source: Source) -> Result<Self> {
        let list = source.list().await?;
        let listed =
            |object: &Value| Change { seen: Seen::Listed, object: object.clone(), at: Instant::now() };
        let changes = list.items("/items").iter().map(listed).collect();
        let (writer, tape) = watch::channel(Tape { changes, broken: None });
        let watched = source.clone();
        let recorder = tokio::spawn(async move {
            let broken = watched.record(list.version(), &writer).await.err();
            writer.send_modify(|tape| tape.broken = broken);
        });
        Ok(Self { source, tape, recorder })
    }

    /// The changes so far, once the recording has caught up with a fresh list.
    ///
    /// A list cannot vouch for an object that came and went; [`wait`](Self::wait) for that one.
    pub async fn changes(&self) -> Result<Vec<Change>> {
        let list = self.source.list().await?;
        let listed = list.items("/items");
        let is_listed = |object: &Value| listed.iter().any(|live| live.uid() == object.uid());
        self.search(Location::caller(), |changes| {
            let reached = changes.iter().map(|change| change.object.version()).max().unwrap_or_default();
            let has_updates = listed.iter().all(|live| live.version() <= reached);
            let has_deletions = state_after(changes)
                .iter()
                .all(|object| is_listed(object) || object.version() > list.version());
            (has_updates && has_deletions).then(|| changes.to_vec())
        })
        .await
    }

    /// Every version of the objects that had this name, oldest first.
    pub async fn versions(&self, name: &str) -> Result<Vec<Value>> {
        let changes = self.changes().await?;
        Ok(changes.into_iter().map(|change| change.object).filter(|object| object.name() == name).collect())
    }

    /// Waits for the first change that satisfies `wanted`.
    #[track_caller]
    pub fn wait(&self, wanted: impl Fn(&Change) -> bool) -> impl Future<Output = Result<Change>> {
        self.search(Location::caller(), move |changes| changes.iter().find(|change| wanted(change)).cloned())
    }

    /// Waits for the first moment at which `judge` accepts the objects that exist.
    pub(crate) async fn wait_for_state<T>(
        &self,
        caller: &Location<'_>,
        judge: impl Fn(&[Value]) -> Option<T>,
    ) -> Result<T> {
        // The listed objects arrive together: a part of them is no state that ever was.
        let mut next = self.tape.borrow().changes.partition_point(|change| change.seen == Seen::Listed);
        self.search(caller, |changes| {
            let moments = next..=changes.len();
            next = changes.len() + 1;
            moments.into_iter().find_map(|moment| judge(&state_after(&changes[..moment])))
        })
        .await
    }

    async fn search<T>(
        &self,
        caller: &Location<'_>,
        mut find: impl FnMut(&[Change]) -> Option<T>,
    ) -> Result<T> {
        let mut found = None;
        let mut tape = self.tape.clone();
        let ended = tape.wait_for(|tape| {
            found = find(&tape.changes);
            found.is_some() || tape.broken.is_some()
        });
        let _ = tokio::time::timeout(PATIENCE, ended).await;
        found.ok_or_else(|| {
            let (tape, source) = (self.tape.borrow(), &self.source);
            let why = tape
                .broken
                .as_ref()
                .map_or(format!("gave up after {PATIENCE:?}"), |error| format!("{error:#}"));
            anyhow!(
                "{caller}: waiting on {source}: {why}. Last seen:\n{}",
                describe(&state_after(&tape.changes))
            )
        })
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.recorder.abort();
    }
}

/// The objects that exist after `changes`, by name.
fn state_after(changes: &[Change]) -> Vec<Value> {
    let latest: BTreeMap<_, _> = changes.iter().map(|change| (change.object.name(), change)).collect();
    latest
        .values()
        .filter(|change| change.seen != Seen::Deleted)
        .map(|change| change.object.clone())
        .collect()
}

/// The objects to record.
#[derive(Clone)]
pub(crate) struct Source {
    pub client: Client,
    pub namespace: String,
    pub kind: Kind,
    /// A field selector; empty selects all.
    pub fields: String,
}

impl Source {
    pub async fn list(&self) -> Result<Value> {
        let request =
            self.kind.requests(&self.namespace).list(&ListParams::default().fields(&self.fields))?;
        let mut list: Value = self.client.request(request).await?;
        // Only a list leaves these out of a built-in kind, and an object must be equal however it was read.
        for item in list["items"].as_array_mut().into_iter().flatten() {
            item["apiVersion"] = self.kind.api_version.into();
            item["kind"] = self.kind.name.into();
        }
        Ok(list)
    }

    /// Resumes a watch that ends, but never lists again: that would hide a gap.
    async fn record(&self, mut version: u64, tape: &watch::Sender<Tape>) -> Result<()> {
        let params = WatchParams::default().fields(&self.fields);
        loop {
            let request = self.kind.requests(&self.namespace).watch(&params, &version.to_string())?;
            let mut events = pin!(self.client.request_events::<Value>(request).await?);
            while let Some(event) = events.next().await.transpose()? {
                let (seen, object) = match event {
                    WatchEvent::Added(object) => (Seen::Added, object),
                    WatchEvent::Modified(object) => (Seen::Modified, object),
                    WatchEvent::Deleted(object) => (Seen::Deleted, object),
                    WatchEvent::Bookmark(bookmark) => {
                        version = bookmark.metadata.resource_version.parse()?;
                        continue;
                    }
                    WatchEvent::Error(status) => bail!("the watch broke: {}", status.message),
                };
                version = object.version();
                tape.send_modify(|tape| tape.changes.push(Change { seen, object, at: Instant::now() }));
            }
        }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} in {}", self.kind.plural, self.namespace)?;
        if self.fields.is_empty() { Ok(()) } else { write!(f, " with {}", self.fields) }
    }
}
