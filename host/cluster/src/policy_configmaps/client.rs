//! The author's side of a policy ConfigMap: writing one, and reading its status.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use berm_core::hook::Hook;
use berm_policy::{POLICY_FILE, Revision};
use futures::StreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::runtime::watcher::{self, watch_object};
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::definition::{self, HOOK_LABEL};
use super::history::{HISTORY_LABEL, PastRevision};
use super::status::{self, PolicyStatus};
use super::stored::OWNER_LABEL;
use crate::Connection;

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_CONFLICTS: u32 = 10;
const PENDING: &str = "Pending";
const WATCH_PAUSE: Duration = Duration::from_secs(1);
/// Not the controller's own, or each would remove the other's fields.
const FIELD_MANAGER: &str = "berm-policy-apply";

/// A policy as it is written, and what the controller says about it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicySummary {
    pub name: String,
    pub hook: String,
    /// `None` if `policy.yaml` cannot be read.
    pub priority: Option<i32>,
    /// `berm.dev/state`, or `Pending` until the controller has validated the current content.
    pub state: String,
    /// The revision that is in force.
    pub revision: Option<String>,
    pub error: Option<String>,
    pub warnings: Vec<String>,
    /// The namespaces in which it has used up its budget.
    pub paused_in: Vec<String>,
}

impl PolicySummary {
    /// Its error, or else where its budget is used up.
    pub fn problem(&self) -> Option<String> {
        let paused = || format!("its budget is used up in {}", self.paused_in.join(", "));
        self.error.clone().or_else(|| (!self.paused_in.is_empty()).then(paused))
    }

    /// Whether the controller enforces it as it is written.
    pub fn is_active(&self) -> bool {
        [status::ACTIVE, status::PAUSED].contains(&self.state.as_str())
    }

    pub fn is_pending(&self) -> bool {
        self.state == PENDING
    }

    fn read(policy: &ConfigMap) -> PolicySummary {
        let status = PolicyStatus::read(&policy.metadata);
        let is_current = has_current_status(policy);
        PolicySummary {
            name: policy.name_any(),
            hook: policy.labels().get(HOOK_LABEL).cloned().unwrap_or_default(),
            priority: definition::read(policy).ok().as_ref().map(Revision::priority),
            state: status.state.filter(|_| is_current).unwrap_or_else(|| PENDING.into()),
            paused_in: status.paused_in.iter().flat_map(|names| names.split(',')).map(Into::into).collect(),
            revision: status.revision,
            error: status.error.filter(|_| is_current),
            warnings: if is_current { status::warnings(&policy.metadata) } else { Vec::new() },
        }
    }
}

fn has_current_status(policy: &ConfigMap) -> bool {
    PolicyStatus::read(&policy.metadata).content == Some(definition::content_digest(policy))
}

/// `plugin` is the key that `yaml` names, and its content.
pub fn manifest(
    namespace: &str,
    name: &str,
    hook: Hook,
    yaml: &str,
    plugin: Option<(&str, Vec<u8>)>,
) -> ConfigMap {
    ConfigMap {
        metadata: ObjectMeta {
            name: Some(name.into()),
            namespace: Some(namespace.into()),
            labels: Some([(HOOK_LABEL.into(), hook.name().into())].into()),
            ..ObjectMeta::default()
        },
        data: Some([(POLICY_FILE.into(), yaml.into())].into()),
        binary_data: plugin.map(|(key, bytes)| [(key.into(), ByteString(bytes))].into()),
        immutable: None,
    }
}

/// The policies of one namespace.
pub struct PolicyClient {
    config_maps: Api<ConfigMap>,
    location: String,
}

impl PolicyClient {
    pub fn new(connection: &Connection, namespace: &str) -> PolicyClient {
        PolicyClient {
            config_maps: Api::namespaced(connection.client.clone(), namespace),
            location: format!("in the namespace {namespace} at {}", connection.server),
        }
    }

    /// In the order in which each hook asks them.
    pub async fn list(&self) -> Result<Vec<PolicySummary>> {
        let policies = send(self.config_maps.list(&ListParams::default().labels(HOOK_LABEL)))
            .await
            .with_context(|| format!("cannot list the policies {}", self.location))?;
        let policies = policies.iter().filter(|policy| definition::is_policy(&policy.metadata));
        let mut summaries = Vec::from_iter(policies.map(PolicySummary::read));
        summaries.sort_by(|a, b| (&a.hook, b.priority, &a.name).cmp(&(&b.hook, a.priority, &b.name)));
        Ok(summaries)
    }

    /// Creates or updates the policy, and returns it as it was stored.
    pub async fn write(&self, manifest: &ConfigMap) -> Result<ConfigMap> {
        let name = manifest.name_any();
        let write = async {
            if let Some(existing) = send(self.config_maps.get_metadata_opt(&name)).await? {
                ensure!(existing.metadata.deletion_timestamp.is_none(), "it is being deleted");
                ensure!(
                    definition::is_policy(&existing.metadata),
                    "a ConfigMap of that name exists, and has no label {HOOK_LABEL}"
                );
            }
            let params = PatchParams::apply(FIELD_MANAGER).force();
            send(self.config_maps.patch(&name, &params, &Patch::Apply(manifest))).await
        };
        write.await.with_context(|| format!("cannot write the policy {name} {}", self.location))
    }

    /// The policy, and its good revisions from the newest to the oldest.
    pub async fn history(&self, name: &str) -> Result<(ConfigMap, Vec<PastRevision>)> {
        let read = async {
            let policy = send(self.config_maps.get_opt(name)).await?;
            let policy =
                policy.filter(|it| definition::is_policy(&it.metadata)).context("there is no such policy")?;
            let mut revisions = Vec::new();
            // In this order, since a copy moves from the first label to the second.
            for label in [OWNER_LABEL, HISTORY_LABEL] {
                let owned =
                    ListParams::default().labels(&format!("{label}={}", policy.uid().unwrap_or_default()));
                let copies = send(self.config_maps.list(&owned)).await?;
                revisions.extend(copies.iter().filter_map(|copy| PastRevision::read(copy, &policy)));
            }
            revisions.sort_by_key(|past| Reverse(past.number));
            let mut seen = HashSet::new();
            revisions.retain(|past| seen.insert(past.revision.clone()));
            anyhow::Ok((policy, revisions))
        };
        read.await.with_context(|| format!("cannot read the policy {name} {}", self.location))
    }

    /// Whether the ConfigMap says what this revision does.
    pub fn is_written(policy: &ConfigMap, past: &PastRevision) -> bool {
        definition::read(policy).is_ok_and(|written| written == past.content)
    }

    /// Writes an earlier revision back, unless someone has edited the policy since it was read.
    pub async fn restore(
        &self,
        read: &ConfigMap,
        PastRevision { content, .. }: &PastRevision,
    ) -> Result<ConfigMap> {
        let (name, params) =
            (read.name_any(), PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false });
        let write = async {
            // During an incident, a budget's ledger changes the resourceVersion all the time.
            for _ in 0..MAX_CONFLICTS {
                let mut policy = send(self.config_maps.get(&name)).await?;
                let is_unedited = definition::content_digest(&policy) == definition::content_digest(read);
                ensure!(is_unedited, "someone has just edited it");
                definition::write(&mut policy, content);
                match tokio::time::timeout(DEADLINE, self.config_maps.replace(&name, &params, &policy))
                    .await?
                {
                    Err(kube::Error::Api(status)) if status.code == 409 => {}
                    outcome => return send(async { outcome }).await,
                }
            }
            bail!("it keeps changing")
        };
        write.await.with_context(|| format!("cannot write the policy {name} {}", self.location))
    }

    /// Waits, with no deadline, until the status is about the content of `written`.
    pub async fn wait_for_status(&self, written: &ConfigMap) -> Result<PolicySummary> {
        if has_current_status(written) {
            return Ok(PolicySummary::read(written));
        }
        let (name, content) = (written.name_any(), definition::content_digest(written));
        let mut versions = pin!(watch_object(self.config_maps.clone(), &name));
        while let Some(version) = versions.next().await {
            match version {
                Ok(None) => bail!("{name} was deleted before the controller answered"),
                Ok(Some(policy)) if definition::content_digest(&policy) != content => {
                    bail!("{name} was edited again before the controller answered")
                }
                Ok(Some(policy)) if has_current_status(&policy) => return Ok(PolicySummary::read(&policy)),
                Ok(Some(_)) => {}
                Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    | watcher::Error::WatchError(status),
                ) if [401, 403].contains(&status.code) => {
                    bail!("{name} was written, but cannot be watched for the answer: {}", status.message)
                }
                Err(_) => tokio::time::sleep(WATCH_PAUSE).await,
            }
        }
        bail!("the watch on {name} ended")
    }
}

async fn send<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(anyhow!(status.message)),
        // kube's errors repeat their causes, so printing the chain would say everything twice.
        Ok(Err(error)) => Err(anyhow!("{}", anyhow::Error::new(error).root_cause())),
        Err(_) => bail!("the API server did not answer within {DEADLINE:?}"),
    }
}
