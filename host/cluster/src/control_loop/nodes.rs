//! Watches which nodes are cordoned or not Ready, and their labels. Without the right to, Berm goes without.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::slice;
use std::sync::Once;
use std::time::{Duration, Instant};

use berm_core::view::{NodeLabels, NodeTrouble, TroubledNodes};
use berm_core::{Event, Labels, Text};
use futures::StreamExt;
use kube::api::ListParams;
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use tokio::sync::{mpsc, watch};

use crate::kube_api::backoff::Backoff;
use crate::kube_api::changes::{Change, changes};
use crate::kube_api::nodes::{self, Node};
use crate::sanitize::sanitize;

/// A refusal may last only while an API server starts, or the right may be granted later.
const MAX_PAUSE: Duration = Duration::from_mins(5);
/// The pods of a deleted node say Ready until Kubernetes collects them, about a minute later.
const REMEMBER_DELETED: Duration = Duration::from_mins(10);
/// Policies wait for the first list, but not for ever.
const MAX_FAILED_LISTS: u64 = 3;

/// What the watch has shown, and what the core has been told of it.
#[derive(Default)]
struct Nodes {
    label_keys: Vec<Text>,
    /// The nodes that exist, or are remembered as deleted.
    known: BTreeSet<Text>,
    troubled: TroubledNodes,
    deleted: BTreeMap<Text, Instant>,
    sent_trouble: TroubledNodes,
    /// `None` until the first have been sent.
    sent_labels: Option<NodeLabels>,
}

/// Returns once nobody listens.
pub(super) async fn follow(client: kube::Client, label_keys: Vec<Text>, events: mpsc::Sender<Event>) {
    let (api, mut nodes) = (nodes::api(client), Nodes { label_keys, ..Nodes::default() });
    let mut backoff = Backoff::up_to(MAX_PAUSE);
    while !events.is_closed() {
        // kube's watcher would log each refusal.
        match api.list(&ListParams::default().limit(1)).await {
            Err(kube::Error::Api(status)) if status.code == 403 => {
                static SAID: Once = Once::new();
                SAID.call_once(|| {
                    tracing::info!(
                        "Berm may not watch Nodes, so claims may get members on cordoned nodes, and policies get no node labels"
                    );
                });
                nodes.send(NodeLabels::new(), &events).await;
            }
            Ok(_) | Err(_) => nodes.watch_until_refused(api.clone(), &events, &mut backoff).await,
        }
        tokio::time::sleep(backoff.next_pause()).await;
    }
}

impl Nodes {
    async fn watch_until_refused(
        &mut self,
        api: Api<Node>,
        events: &mpsc::Sender<Event>,
        backoff: &mut Backoff,
    ) {
        let (mut changes, mut failures) = (pin!(changes(api, "", watch::channel(()).1)), 0u64);
        while let Some(change) = changes.next().await {
            match change {
                Ok(change) => {
                    if matches!(change, Change::Applied(_)) {
                        backoff.reset();
                    }
                    let labels = self.observe(change);
                    self.send(labels, events).await;
                }
                Err(error) if is_forbidden(&error) => {
                    self.troubled.clear();
                    self.deleted.clear();
                    return self.send(NodeLabels::new(), events).await;
                }
                Err(error) => {
                    let error = sanitize(&format!("{error:#}"));
                    tracing::debug!(%error, "Cannot watch Nodes");
                    failures += 1;
                    if failures == MAX_FAILED_LISTS && self.sent_labels.is_none() {
                        tracing::warn!(%error, "Cannot list Nodes, so policies get no node labels for now");
                        self.send(NodeLabels::new(), events).await;
                    }
                }
            }
        }
    }

    /// Returns the labels of the nodes that it is about. A deleted node keeps its labels for as long as it is
    /// remembered, since its pods fail only afterwards.
    fn observe(&mut self, change: Change<Node>) -> NodeLabels {
        let forgotten = self.deleted.extract_if(.., |_, at| at.elapsed() >= REMEMBER_DELETED);
        let mut labels: NodeLabels = forgotten.map(|(name, _)| (name, Labels::new())).collect();
        labels.keys().for_each(|name| _ = self.known.remove(name));
        match change {
            Change::Listed(listed) => {
                let present = nodes::all_labels(&listed, &self.label_keys);
                self.troubled = nodes::all_trouble(&listed);
                self.deleted.retain(|name, _| !present.contains_key(name));
                for gone in self.known.iter().filter(|name| !present.contains_key(*name)) {
                    self.deleted.entry(gone.clone()).or_insert_with(Instant::now);
                }
                self.known.extend(present.keys().cloned());
                labels.extend(present);
            }
            Change::Applied(node) => {
                let name = Text::from(node.name_any());
                self.known.insert(name.clone());
                self.deleted.remove(&name);
                self.troubled.remove(&name);
                self.troubled.extend(nodes::trouble(&node).map(|trouble| (name, trouble)));
                labels.extend(nodes::all_labels(slice::from_ref(&node), &self.label_keys));
            }
            Change::Deleted(node) => {
                self.troubled.remove(node.name_any().as_str());
                self.deleted.insert(node.name_any().into(), Instant::now());
            }
        }
        labels
    }

    /// Tells the core what it does not know yet. A closed channel ends this task by other means.
    async fn send(&mut self, mut labels: NodeLabels, events: &mpsc::Sender<Event>) {
        let mut trouble = self.troubled.clone();
        trouble.extend(self.deleted.keys().map(|name| (name.clone(), NodeTrouble::NotReady)));
        if trouble != self.sent_trouble {
            self.sent_trouble = trouble.clone();
            let _ = events.send(Event::NodesChanged(trouble)).await;
        }

        let is_first = self.sent_labels.is_none();
        let sent = self.sent_labels.get_or_insert_default();
        labels.retain(|name, new| {
            let old = if new.is_empty() { sent.remove(name) } else { sent.insert(name.clone(), new.clone()) };
            old.unwrap_or_default() != *new
        });
        if is_first || !labels.is_empty() {
            let _ = events.send(Event::NodesLabeled(labels)).await;
        }
    }
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(watcher::Error::WatchStartFailed(cause)) => Some(cause),
        _ => error.downcast_ref(),
    };
    matches!(cause, Some(kube::Error::Api(status)) if status.code == 403)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relist_shows_that_a_node_without_labels_is_gone() {
        let node =
            serde_json::from_value(serde_json::json!({"metadata": {"name": "bare"}, "spec": {}})).unwrap();
        let mut nodes = Nodes::default();
        nodes.observe(Change::Listed(vec![node]));
        nodes.observe(Change::Listed(Vec::new()));
        assert!(nodes.deleted.contains_key("bare"));
    }
}
