//! Berm's chart, installed by the real Helm. No Deployment runs here: what counts is its account.

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use berm_local::Tools;
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use kube::Api;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::{Cluster, Namespace, Object, poll};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/berm");

/// One installation of the chart. It need not exist yet.
pub struct Release {
    cluster: Cluster,
    /// It must contain `berm`, to be the name of the release's objects too.
    name: String,
    namespace: String,
}

impl Release {
    pub fn new(cluster: &Cluster, name: &str, namespace: &str) -> Release {
        Release { cluster: cluster.clone(), name: name.into(), namespace: namespace.into() }
    }

    /// Installs or upgrades it, and returns all that Helm printed.
    pub async fn install(&self, values: &Value) -> Result<String> {
        let mut file = tempfile::NamedTempFile::new()?;
        write!(file, "{values}")?;
        let path = file.path().to_string_lossy();
        self.helm(&["upgrade", "--install", &self.name, CHART, "--values", &path]).await
    }

    /// Creates only its Roles and their bindings, to serve one namespace and keep its policies there.
    ///
    /// Helm renders them once for all tests, since an install costs more than most tests do.
    pub(crate) async fn install_roles(
        &self,
        served: &str,
        routers: Option<&str>,
        pull_secrets: &[&str],
    ) -> Result<()> {
        const NAME: &str = "berm-release-name";
        const SERVED: &str = "served-namespace";
        const ROUTERS: &str = "routers-namespace";
        static RENDERED: Mutex<BTreeMap<String, String>> = Mutex::const_new(BTreeMap::new());

        let values = json!({
            "watchNamespace": SERVED,
            "policyNamespace": SERVED,
            "leaderElectionNamespace": SERVED,
            "plugins": {"pullSecrets": pull_secrets},
            "router": {"enabled": routers.is_some(), "authzMode": "rbac", "namespace": ROUTERS},
        });
        let manifests = match RENDERED.lock().await.entry(format!("{} {values}", self.namespace)) {
            Entry::Occupied(rendered) => rendered.get().clone(),
            Entry::Vacant(entry) => {
                let release = Release::new(&self.cluster, NAME, &self.namespace);
                entry.insert(release.render_roles(&values).await?).clone()
            }
        };
        let manifests = manifests
            .replace(NAME, &self.name)
            .replace(SERVED, served)
            .replace(ROUTERS, routers.unwrap_or_default());
        let client = self.cluster.client().await?;
        for object in serde_saphyr::from_multiple::<Value>(&manifests)? {
            Namespace::new(client.clone(), object.text("/metadata/namespace")).create(object).await?;
        }
        Ok(())
    }

    /// The manifests of its roles and bindings.
    pub async fn render_roles(&self, values: &Value) -> Result<String> {
        let only = ["--show-only", "templates/rbac.yaml", "--kube-version", "1.34.0"];
        self.helm(&[&["template", &self.name, CHART, "--set-json", &values.to_string()], &only[..]].concat())
            .await
    }

    pub async fn helm(&self, arguments: &[&str]) -> Result<String> {
        let kubeconfig = self.cluster.plane().kubeconfig();
        let mut helm = Command::new(Tools::find_other("helm")?);
        helm.env_clear().env("KUBECONFIG", kubeconfig).env("HOME", kubeconfig.with_file_name("home"));
        let output =
            helm.args(arguments).args(["--namespace", &self.namespace]).kill_on_drop(true).output().await?;
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(output.status.success(), "helm {} failed: {printed}", arguments.join(" "));
        Ok(printed)
    }

    /// Its service account, as RBAC and the audit log name it.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }

    /// A kubeconfig with that account's rights and no others. The authorizer learns of new roles a
    /// moment late, so this waits for one right of each.
    pub async fn kubeconfig(&self, served: &str, own: &str) -> Result<PathBuf> {
        let rights = [(served, "pods"), (own, "configmaps"), (own, "leases.coordination.k8s.io")];
        for (namespace, resource) in rights {
            let granted = poll(|| async { Ok(self.may("create", resource, namespace).await?.then_some(())) });
            granted.await?.with_context(|| format!("the chart grants no {resource} in {namespace:?}"))?;
        }
        self.cluster.plane().unprivileged_kubeconfig_for(&self.user())
    }

    /// `resource` is `PLURAL[.GROUP][/NAME]`. An empty `namespace` is all of them.
    pub async fn may(&self, verb: &str, resource: &str, namespace: &str) -> Result<bool> {
        let (resource, name) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let asked =
            json!({"verb": verb, "group": group, "resource": resource, "name": name, "namespace": namespace});
        let review =
            serde_json::from_value(json!({"spec": {"user": self.user(), "resourceAttributes": asked}}))?;
        let reviews = Api::<SubjectAccessReview>::all(self.cluster.client().await?);
        Ok(reviews.create(&<_>::default(), &review).await?.status.is_some_and(|status| status.allowed))
    }
}
