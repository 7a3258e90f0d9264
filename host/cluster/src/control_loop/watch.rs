//! Lists and watches one kind, in one namespace or in all.
//!
//! kube's watcher hides a list's resourceVersion and the bookmarks, and the cache needs both to
//! merge replies without overwriting a newer version.

use std::pin::pin;
use std::sync::Once;
use std::time::Duration;

use anyhow::{Context, Result};
use berm_core::Event;
use berm_core::view::{Collection, Version};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::api::WatchParams;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::kube_api::backoff::Backoff;
use crate::kube_api::listing::{Consistency, Pages, are_revisions_forbidden, current_version, selector};
use crate::kube_api::transport::{ApiError, open};
use crate::kube_api::wire::{self, WatchEvent};
use crate::sanitize::sanitize;
use crate::telemetry::Health;

const MAX_PAUSE: Duration = Duration::from_secs(2);
/// A refusal may last only while an API server starts, or the right may be granted later.
const MAX_PAUSE_IF_FORBIDDEN: Duration = Duration::from_secs(30);
/// The server ends each watch after this long, so a connection that is silent for longer is dead.
const WATCH_SECONDS: u32 = 60;
const IDLE_TIMEOUT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// Keeps a server that ends every watch at once from being hammered.
const MIN_WATCH_TIME: Duration = Duration::from_millis(100);

struct Watch {
    client: kube::Client,
    collection: Collection,
    events: mpsc::Sender<Event>,
    health: Health,
    /// The resourceVersion to resume from. `None` means relist.
    position: Option<Version>,
    next_list: Consistency,
    has_just_listed: bool,
    backoff: Backoff,
}

/// Sends a list and then each change, and never returns.
pub async fn follow(
    client: kube::Client,
    collection: Collection,
    first_list: Consistency,
    events: mpsc::Sender<Event>,
    health: Health,
) {
    let (kind, backoff) = (collection.kind, Backoff::up_to(MAX_PAUSE));
    let mut watch = Watch {
        client,
        collection,
        events,
        health,
        position: None,
        next_list: first_list,
        has_just_listed: false,
        backoff,
    };
    let mut while_forbidden = Backoff::up_to(MAX_PAUSE_IF_FORBIDDEN);
    loop {
        let outcome = match watch.position {
            Some(position) => watch.resume(position).await,
            None => watch.list().await,
        };
        let Err(error) = outcome else { continue };
        if are_revisions_forbidden(kind, &error) {
            watch.go_without().await;
            sleep(while_forbidden.next_pause()).await;
            continue;
        }
        let api_error = error.downcast_ref::<ApiError>();
        // While the API server was out of reach, etcd may have been restored, and have passed the position
        // again. Only a list shows that.
        if api_error.is_none_or(|it| it.status.code >= 500 || is_out_of_range(&it.status)) {
            watch.position = None;
        }
        if !api_error.is_some_and(|it| is_out_of_range(&it.status)) {
            let error = sanitize(&format!("{error:#}"));
            tracing::warn!(%error, "Cannot watch {}", kind.name());
            watch.health.watch_failed(&watch.collection, &error);
        }
        sleep(watch.backoff.next_pause().max(api_error.map(|it| it.retry_after).unwrap_or_default())).await;
    }
}

fn is_out_of_range(status: &kube::core::Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    status.code == 410 || causes.any(|cause| cause.reason == "ResourceVersionTooLarge")
}

impl Watch {
    async fn go_without(&mut self) {
        static SAID: Once = Once::new();
        SAID.call_once(|| {
            tracing::info!("Berm may not watch ControllerRevisions, so no pool rolls out gradually")
        });
        self.position = None;
        self.health.watch_dropped(&self.collection);
        // If the control loop has stopped, this task is about to be aborted.
        let _ = self.events.send(Event::RevisionsForbidden(self.collection.clone())).await;
    }

    async fn list(&mut self) -> Result<()> {
        let consistency = std::mem::replace(&mut self.next_list, Consistency::MostRecent);
        let mut pages = Pages::new(&self.client, &self.collection, consistency);
        let last = loop {
            match pages.next().await? {
                (page, false) => self.send(Event::Paged(page)).await?,
                (page, true) => break page,
            }
        };
        self.has_just_listed = true;
        self.forward(last.as_of, Event::Listed(last)).await
    }

    /// A watch from a resourceVersion that etcd has not reached is silent, and no error. So etcd is asked
    /// meanwhile, by a consistent read, which no lagging watch cache can make look old.
    async fn resume(&mut self, from: Version) -> Result<()> {
        let is_in_doubt = !std::mem::take(&mut self.has_just_listed);
        let (client, collection) = (self.client.clone(), self.collection.clone());
        let went_back = async { current_version(&client, &collection).await.is_ok_and(|now| now < from) };
        tokio::select! {
            outcome = self.stream(from) => outcome,
            true = went_back, if is_in_doubt => {
                self.position = None;
                Ok(())
            }
        }
    }

    async fn stream(&mut self, from: Version) -> Result<()> {
        let (kind, began) = (self.collection.kind, Instant::now());
        let params =
            WatchParams { label_selector: selector(kind), ..WatchParams::default().timeout(WATCH_SECONDS) };
        let requests = wire::collection(kind, self.collection.namespace.as_deref());
        let request = requests.watch(&params, &from.0.to_string())?;
        let body = timeout(IDLE_TIMEOUT, open(&self.client, request)).await.context("no answer")??;
        self.health.watch_opened(&self.collection);
        let mut lines =
            pin!(body.into_data_stream().map_err(std::io::Error::other).into_async_read().lines());
        while let Some(line) =
            timeout(IDLE_TIMEOUT, lines.next()).await.context("the connection is silent")?
        {
            match wire::watch_event(kind, &line?)? {
                WatchEvent::Change(object_ref, seen) => {
                    self.forward(seen.as_of, Event::Watched(object_ref, seen)).await?
                }
                WatchEvent::Bookmark(as_of) => {
                    self.forward(as_of, Event::Bookmark(self.collection.clone(), as_of)).await?
                }
                WatchEvent::Error(status) => return Err(ApiError::from(status).into()),
            }
            self.backoff.reset();
            self.health.watch_delivered(&self.collection);
        }
        sleep_until(began + MIN_WATCH_TIME).await;
        Ok(())
    }

    async fn forward(&mut self, as_of: Version, event: Event) -> Result<()> {
        self.position = Some(as_of);
        self.send(event).await
    }

    async fn send(&self, event: Event) -> Result<()> {
        self.events.send(event).await.context("the control loop has stopped")
    }
}
