//! Keeps the plugin host in step with the policy ConfigMaps.
//!
//! Each policy has a keeper of its own, so none waits for another. A keeper makes no choices: it
//! carries out the steps that `plan` names. `docs/plugin-host.md` describes what users see.

mod answer;
mod author;
mod definition;
mod keeper;
mod plan;
mod requests;
mod roster;
mod stored;
mod supplier;
mod sweep;
#[cfg(test)]
mod tests;
mod watch;

use std::pin::pin;

use berm_policy::Host;
use berm_policy::registry::Registries;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::PartialObjectMeta;
use tokio::sync::mpsc;
use tokio::sync::watch::{Receiver, Sender};

pub use self::author::{Author, Standing, manifest};
use self::requests::Requests;
use self::roster::Roster;
use self::supplier::Supplier;
use self::watch::{Change, changes};
use crate::telemetry::Telemetry;
use crate::wire::plain;

const KIND: &str = "ConfigMap";

/// How far start-up has come. It never goes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// The host may not know of a policy yet, so its answers must not be acted on.
    #[default]
    Listing,
    /// The host knows every policy. The calls of those that are still loading fail.
    Loading,
    /// Every policy has had its first load, whatever came of it.
    Loaded,
}

/// Runs until it is dropped, and writes only while `leading` is true.
///
/// It fails only if the first list does. The error then holds the [`kube::Error`], if there is one.
pub async fn run(
    client: kube::Client,
    namespace: String,
    host: Host,
    registries: Registries,
    leading: Receiver<bool>,
    progress: Sender<Progress>,
    Telemetry { health, metrics, .. }: Telemetry,
) -> anyhow::Result<()> {
    let policies = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
    let copies = Api::<PartialObjectMeta<ConfigMap>>::namespaced(client.clone(), &namespace);
    let mut policies = pin!(changes(policies, definition::HOOK_LABEL));
    let mut copies = pin!(changes(copies, stored::OWNER_LABEL));

    let requests = Requests::new(client, &namespace);
    let (report, mut reports) = mpsc::unbounded_channel();
    let supplier = Supplier { host: host.clone(), requests: requests.clone(), registries };
    let mut roster = Roster::new(host, requests.clone(), supplier, leading.clone(), report, metrics);
    let mut sweep = pin!(sweep::run(requests, roster.uids(), leading));
    // Keepers share this task, so none can touch the host after its policy has been removed.
    let mut keepers = FuturesUnordered::new();
    let mut listed = false;

    loop {
        tokio::select! {
            Some(change) = policies.next() => match change {
                Ok(Change::Listed(objects)) => {
                    listed = true;
                    health.watch_opened(KIND);
                    keepers.extend(roster.replace_all(objects));
                }
                Ok(Change::Applied(object)) => keepers.extend(roster.apply(object)),
                Ok(Change::Deleted(object)) => roster.delete(&object),
                Err(error) if listed => {
                    let error = plain(&error.to_string());
                    tracing::warn!("cannot watch policies: {error}");
                    // kube's watcher tries again by itself, and does not say when it has succeeded.
                    health.watch_failed(KIND, &error);
                    health.watch_opened(KIND);
                }
                Err(error) => return Err(error.context(format!("cannot list the policies in {namespace}"))),
            },
            Some(change) = copies.next(), if listed => match change {
                Ok(Change::Listed(_)) => roster.recheck_copies(|_| true),
                Ok(Change::Deleted(copy)) => {
                    roster.recheck_copies(|uid| stored::owner(&copy.metadata) == Some(uid));
                }
                Ok(Change::Applied(_)) => {}
                Err(error) => tracing::warn!("cannot watch stored revisions: {}", plain(&error.to_string())),
            },
            Some((uid, reached)) = reports.recv() => roster.advance(&uid, reached),
            Some(_) = keepers.next() => {}
            () = &mut sweep, if listed => {}
        }
        if listed {
            let reached = roster.progress();
            progress.send_if_modified(|known| std::mem::replace(known, reached.max(*known)) < reached);
        }
    }
}
