//! Who counts as a router.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use berm_core::Text;
use berm_core::link::RouterId;
use berm_core::view::Uid;
use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};

use crate::kube_api::review_token;
use crate::sanitize::sanitize;

/// A router's token is for this audience, so whoever overhears it gains nothing at the API server.
pub const AUDIENCE: &str = "berm.dev/controller";
const POD_UID: &str = "authentication.kubernetes.io/pod-uid";
const LIST_DEADLINE: Duration = Duration::from_secs(10);
const IN_PROCESS: &str = "local";

#[derive(Clone)]
pub enum Membership {
    /// Each pod of this account is a router, from its creation to its end.
    ServiceAccount { namespace: String, name: String },
    /// The only router runs in this process, and proves itself with this secret.
    Secret(String),
}

impl Membership {
    /// The error is for the caller's log.
    pub(super) async fn identify(&self, client: &kube::Client, token: &str) -> Result<RouterId, String> {
        let (namespace, name) = match self {
            Membership::Secret(secret) if secret == token => return Ok(Uid(IN_PROCESS.into())),
            Membership::Secret(_) => return Err("`berm local` hears only its own router".into()),
            Membership::ServiceAccount { namespace, name } => (namespace, name),
        };
        let user = review_token(client, token, &[AUDIENCE.into()]).await.map_err(|error| {
            tracing::warn!(error = %sanitize(&format!("{error:#}")), "Cannot review a router's token");
            "the controller cannot review tokens: see its log"
        })?;
        let user = user.ok_or(format!("the token is not a valid one for the audience {AUDIENCE}"))?;
        if user.username != Some(format!("system:serviceaccount:{namespace}:{name}")) {
            return Err("the token is not of the account that --router-service-account names".into());
        }
        let pod = user.extra.as_ref().and_then(|extra| extra.get(POD_UID)?.first());
        Ok(Uid(pod.ok_or("the token is bound to no pod")?.into()))
    }

    /// A consistent read.
    pub(super) async fn list(&self, client: &kube::Client) -> Result<BTreeMap<RouterId, Text>> {
        let Some((pods, fields)) = self.pods(client) else {
            return Ok([(Uid(IN_PROCESS.into()), IN_PROCESS.into())].into());
        };
        let listed =
            tokio::time::timeout(LIST_DEADLINE, pods.list_metadata(&ListParams::default().fields(&fields)))
                .await;
        let pods = listed.context("the API server does not answer")??.into_iter();
        Ok(pods.map(|pod| (Uid(pod.uid().unwrap_or_default().into()), pod.name_any().into())).collect())
    }

    /// An item whenever the list may have changed.
    pub(super) fn changes(&self, client: &kube::Client) -> BoxStream<'static, ()> {
        let Some((pods, fields)) = self.pods(client) else { return futures::stream::pending().boxed() };
        let events = watcher(pods, watcher::Config::default().fields(&fields)).default_backoff();
        events.ready_chunks(64).map(drop).boxed()
    }

    fn pods(&self, client: &kube::Client) -> Option<(Api<Pod>, String)> {
        let Membership::ServiceAccount { namespace, name } = self else { return None };
        let fields = format!("spec.serviceAccountName={name},status.phase!=Succeeded,status.phase!=Failed");
        Some((Api::namespaced(client.clone(), namespace), fields))
    }
}
