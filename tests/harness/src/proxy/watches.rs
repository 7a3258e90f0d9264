//! Passes watch events on one at a time, so that they can be held and others put in between.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::channel::mpsc::{self, UnboundedSender};
use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::client::Body;
use serde_json::Value;
use tokio::sync::watch;

use super::Fault;
use crate::patience::poll;
use crate::{Kind, PATIENCE};

/// The lines for the client of one watch.
pub type Feed = UnboundedSender<String>;

type Trigger = Box<dyn Fn(&Value) -> bool + Send + Sync>;

/// Each list pairs its entries with the plural of their kind.
#[derive(Default)]
pub struct Watches {
    feeds: watch::Sender<Vec<(String, Feed)>>,
    lags: watch::Sender<Vec<(&'static str, Trigger, Fault)>>,
    delivered: watch::Sender<Vec<(String, Value)>>,
}

impl Watches {
    /// Starts relaying the API server's `events`, and returns the body for the client.
    pub fn open(
        self: &Arc<Self>,
        plural: &str,
        events: Body,
    ) -> impl Stream<Item = Result<String, Infallible>> + use<> {
        let (feed, lines) = mpsc::unbounded();
        self.feeds.send_modify(|feeds| feeds.push((plural.into(), feed.clone())));
        let (watches, plural) = (self.clone(), plural.to_owned());
        tokio::spawn(async move {
            // However it ends, the client sees its watch end and opens another.
            let _ = watches.relay(&plural, events, &feed).await;
            feed.close_channel();
        });
        lines.map(Ok)
    }

    async fn relay(&self, plural: &str, events: Body, feed: &Feed) -> Result<()> {
        let mut lines = events.into_data_stream().map_err(io::Error::other).into_async_read().lines();
        while let Some(line) = lines.try_next().await? {
            let mut event: Value = serde_json::from_str(&line)?;
            let is_change = event["type"] != "BOOKMARK" && event["type"] != "ERROR";
            let object = event["object"].take();
            while is_change && let Some(lag) = self.lag_for(plural, &object) {
                lag.lifted().await;
                lag.finish(None);
            }
            feed.unbounded_send(line + "\n")?;
            if is_change {
                self.delivered.send_modify(|delivered| delivered.push((plural.into(), object)));
            }
        }
        Ok(())
    }

    pub fn lag(&self, kind: Kind, first: Trigger) -> Fault {
        let fault = Fault::new(format!("that lags the watch of {}", kind.plural));
        self.lags.send_modify(|lags| lags.push((kind.plural, first, fault.clone())));
        fault
    }

    fn lag_for(&self, plural: &str, object: &Value) -> Option<Fault> {
        self.lags.borrow().iter().find_map(|(lagging, first, fault)| {
            let catches = *lagging == plural && fault.catch(object, |earlier| earlier > 0 || first(object));
            catches.then(|| fault.clone())
        })
    }

    /// Waits for a watch of `kind` to be open, sends `event` to all that are, and returns those.
    pub async fn insert(&self, kind: Kind, event: &Value) -> Result<Vec<Feed>> {
        let sent = poll(|| async {
            let feeds = self.feeds.borrow();
            let of_kind = feeds.iter().filter(|(plural, _)| plural == kind.plural).map(|(_, feed)| feed);
            let reached: Vec<_> =
                of_kind.filter(|feed| feed.unbounded_send(format!("{event}\n")).is_ok()).cloned().collect();
            Ok((!reached.is_empty()).then_some(reached))
        });
        sent.await?.with_context(|| format!("nothing watches {} through the proxy", kind.plural))
    }

    pub async fn delivered(&self, kind: Kind, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        let find = |delivered: &[(String, Value)]| {
            let found = delivered.iter().find(|(plural, object)| plural == kind.plural && wanted(object));
            found.map(|(_, object)| object.clone())
        };
        let mut delivered = self.delivered.subscribe();
        let _ = tokio::time::timeout(PATIENCE, delivered.wait_for(|all| find(all).is_some())).await;
        find(&delivered.borrow())
            .with_context(|| format!("the watch of {} never delivered the awaited event", kind.plural))
    }
}
