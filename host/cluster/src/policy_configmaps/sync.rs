//! The task that watches the policy ConfigMaps, and runs their reconcilers.

use std::pin::pin;

use anyhow::{Context as _, Error, Result, anyhow};
use berm_policy::Host;
use berm_policy::registry::Registries;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::PartialObjectMeta;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::api::PolicyApi;
use super::loader::PluginLoader;
use super::policy_set::PolicySet;
use super::progress::LoadProgress;
use super::reconciler::Context;
use super::{definition, orphans, stored};
use crate::Connection;
use crate::kube_api::changes::{Change, changes};
use crate::sanitize::sanitize;
use crate::telemetry::{Health, Telemetry};

const KIND: &str = "ConfigMap";

/// The task ends when this is dropped. It writes nothing before [`PolicySync::lead`].
pub struct PolicySync {
    task: JoinSet<Result<()>>,
    leading: watch::Sender<bool>,
    progress: watch::Receiver<LoadProgress>,
    relist: watch::Sender<()>,
}

/// Where the policies come from.
pub(super) struct Source {
    pub client: kube::Client,
    pub namespace: String,
    pub relist: watch::Receiver<()>,
}

impl PolicySync {
    /// Returns once the host's answers may be acted on, though some policies may still be loading.
    pub async fn start(
        connection: &Connection,
        namespace: &str,
        host: &Host,
        registries: &Registries,
        telemetry: &Telemetry,
    ) -> Result<PolicySync> {
        let (leading, is_leading) = watch::channel(false);
        let (report, progress) = watch::channel(LoadProgress::default());
        let (relist, told) = watch::channel(());
        let task = run(
            Source { client: connection.client.clone(), namespace: namespace.into(), relist: told },
            host.clone(),
            registries.clone(),
            is_leading,
            report,
            telemetry.clone(),
        );
        let mut policies = PolicySync { task: JoinSet::from_iter([task]), leading, progress, relist };
        policies.wait_for(LoadProgress::Loading).await?;
        Ok(policies)
    }

    pub async fn loaded(&mut self) -> Result<()> {
        self.wait_for(LoadProgress::Loaded).await
    }

    pub fn lead(&self, is_leading: bool) {
        self.leading.send_replace(is_leading);
    }

    /// Sending on it has the policies listed again.
    pub fn relist_trigger(&self) -> watch::Sender<()> {
        self.relist.clone()
    }

    pub async fn stop(&mut self) {
        self.task.shutdown().await;
    }

    async fn wait_for(&mut self, wanted: LoadProgress) -> Result<()> {
        if self.progress.wait_for(|reached| *reached >= wanted).await.is_err() {
            return Err(self.failed().await);
        }
        Ok(())
    }

    pub async fn failed(&mut self) -> Error {
        match self.task.join_next().await {
            Some(Ok(Err(error))) => error,
            Some(Err(panic)) => Error::new(panic).context("stopped following the policies"),
            Some(Ok(Ok(()))) | None => anyhow!("stopped following the policies"),
        }
    }
}

/// Runs until it is dropped, and writes only while `leading` is true.
///
/// It fails only if the defaults or the first list do. The error then holds the [`kube::Error`], if there is one.
pub(super) async fn run(
    Source { client, namespace, relist }: Source,
    host: Host,
    registries: Registries,
    leading: watch::Receiver<bool>,
    progress: watch::Sender<LoadProgress>,
    Telemetry { health, metrics, .. }: Telemetry,
) -> Result<()> {
    let policies = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
    let copies = Api::<PartialObjectMeta<ConfigMap>>::namespaced(client.clone(), &namespace);
    let mut policies = pin!(changes(policies, definition::HOOK_LABEL, relist.clone()));
    let mut copies = pin!(changes(copies, stored::OWNER_LABEL, relist));

    health.set_lacks_defaults(true);
    let mut defaults = pin!(load_defaults(host.clone(), &health).fuse());
    let api = PolicyApi::new(client, &namespace);
    let (report, mut reports) = mpsc::unbounded_channel();
    let loader = PluginLoader { host: host.clone(), api: api.clone(), registries };
    let mut policy_set =
        PolicySet::new(Context { host, api: api.clone(), loader, leading: leading.clone(), report, metrics });
    let mut delete_orphans = pin!(orphans::run(api, policy_set.uids(), leading));
    // Reconcilers share this task, so none can touch the host after its policy has been removed.
    let mut reconcilers = FuturesUnordered::new();
    let mut listed = false;

    loop {
        tokio::select! {
            Some(change) = policies.next() => match change {
                Ok(Change::Listed(objects)) => {
                    listed = true;
                    health.watch_opened(KIND);
                    reconcilers.extend(policy_set.replace_all(objects));
                }
                Ok(Change::Applied(object)) => reconcilers.extend(policy_set.apply(object)),
                Ok(Change::Deleted(object)) => policy_set.delete(&object),
                Err(error) if listed => {
                    let error = sanitize(&error.to_string());
                    tracing::warn!("cannot watch policies: {error}");
                    // kube's watcher tries again by itself, and does not say when it has succeeded.
                    health.watch_failed(KIND, &error);
                    health.watch_opened(KIND);
                }
                Err(error) => return Err(error.context(format!("cannot list the policies in {namespace}"))),
            },
            Some(change) = copies.next(), if listed => match change {
                Ok(Change::Listed(_)) => policy_set.recheck_copies(|_| true),
                Ok(Change::Deleted(copy)) => {
                    policy_set.recheck_copies(|uid| stored::owner(&copy.metadata) == Some(uid));
                }
                Ok(Change::Applied(_)) => {}
                Err(error) => tracing::warn!("cannot watch stored revisions: {}", sanitize(&error.to_string())),
            },
            Some((uid, reached)) = reports.recv() => policy_set.advance(&uid, reached),
            Some(_) = reconcilers.next() => {}
            loaded = &mut defaults => loaded?,
            () = &mut delete_orphans, if listed => {}
        }
        // A policy that comes later loads on every replica at once, so it makes none of them unready.
        if listed && *progress.borrow() < LoadProgress::Loaded {
            health.set_loading_policies(policy_set.loading());
            let reached = policy_set.progress();
            progress.send_if_modified(|known| std::mem::replace(known, reached.max(*known)) < reached);
        }
    }
}

/// Compiling them takes as much CPU as listing thousands of sandboxes, and a warm claim needs none. So the
/// lists and the claims that are waiting go first.
async fn load_defaults(host: Host, health: &Health) -> Result<()> {
    tokio::select! {
        () = host.defaults_needed() => {}
        () = health.started() => {}
    }
    host.load_defaults().await.context("cannot start the plugin host")?;
    health.set_lacks_defaults(false);
    Ok(())
}
