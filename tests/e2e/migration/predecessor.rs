//! Leaves objects behind as an older controller would: with `v1alpha1` owners, content hashes of its
//! own, bookkeeping annotations, and neither `sandbox-uid` nor `claim-uid` on pods.

use berm_harness::Namespace;
use berm_harness::prelude::*;

use crate::support::*;

const BLUEPRINT_HASH: &str = "agents.x-k8s.io/sandbox-template-hash";
const POD_NAME: &str = "agents.x-k8s.io/pod-name";
const SANDBOX_NAME: &str = "agents.x-k8s.io/sandbox-name";
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

/// The name of the template, and of its pool.
pub const AGENT: &str = "agent";

pub struct Predecessor<'a>(pub &'a Namespace);

impl Predecessor<'_> {
    /// A template, and a pool that replaces at once any member that it finds stale.
    pub async fn pool(&self, members: &[&str]) -> Result<()> {
        let manifest = template(AGENT).with_label(TEMPLATE_HASH, &hash(AGENT));
        self.0.create(manifest.with(blueprint())).await?;
        let recreate = json!({"spec": {"updateStrategy": {"type": "Recreate"}}});
        let pool = self.0.create(pool(AGENT, AGENT, members.len().try_into()?).with(recreate)).await?;
        for name in members {
            let member = templated(name, json!({POOL_HASH: hash(AGENT), BLUEPRINT_HASH: "0badc0de"}));
            let member = member.with_label(LAUNCH_TYPE, "warm").with_pod_annotation(SAFE_TO_EVICT, "true");
            self.running(owned_by_old_version(member, &pool), name).await?;
        }
        Ok(())
    }

    /// A Ready claim, which was served warm unless its Sandbox has its name.
    pub async fn claim(&self, name: &str, sandbox: &str, pod: &str) -> Result<()> {
        let mut manifest =
            claim(name, AGENT).with_annotation("agents.x-k8s.io/controller-first-observed-at", LONG_AGO);
        if sandbox != name {
            manifest = manifest.with_annotation(SANDBOX_NAME, sandbox);
        }
        let claim = self.0.create(manifest).await?;
        let served = owned_by_old_version(templated(sandbox, json!({CLAIM_UID: claim.uid()})), &claim);
        let served = self.running(served, pod).await?;
        let status = json!({"sandbox": {"name": sandbox, "podIPs": served["status"]["podIPs"]}});
        self.report(CLAIM, name, status.with(json!({"conditions": [ready()]}))).await.map(drop)
    }

    pub async fn direct(&self, name: &str) -> Result<()> {
        self.running(sandbox(name).with(blueprint()), name).await.map(drop)
    }

    pub async fn suspended(&self, name: &str) -> Result<()> {
        let (_, status) = self.with_parts(sandbox(name).with(blueprint()).with(mode("Suspended"))).await?;
        let conditions = [
            condition("Ready", "False", "SandboxSuspended"),
            condition("Suspended", "True", "PodTerminated"),
        ];
        self.report(SANDBOX, name, status.with(json!({"conditions": conditions}))).await.map(drop)
    }

    async fn running(&self, manifest: Value, pod_name: &str) -> Result<Value> {
        let (sandbox, status) = self.with_parts(manifest.with_annotation(POD_NAME, pod_name)).await?;
        let volume = json!({"name": "work", "persistentVolumeClaim": {"claimName": volume_of(&sandbox)}});
        let mut manifest = pod(pod_name)
            .with(sandbox["spec"]["podTemplate"].clone())
            .with(json!({"spec": {"volumes": [volume]}}))
            .with_annotation("agents.x-k8s.io/propagated-labels", "app");
        if let Some(labels) = manifest["metadata"]["labels"].as_object_mut() {
            labels.retain(|key, _| ![CLAIM_UID, BLUEPRINT_HASH].contains(&key.as_str()));
        }
        self.0.create(part(manifest, &sandbox)).await?;
        let pod = self.0.wait(POD, pod_name, Value::is_ready).await?;

        let conditions = [condition("Suspended", "False", "NotSuspended"), ready()];
        let status = status.with(json!({"podIPs": [pod["status"]["podIP"]], "conditions": conditions}));
        self.report(SANDBOX, sandbox.name(), status).await
    }

    /// Creates a Sandbox, its volume and its Service. Returns it, and the status that those give it.
    async fn with_parts(&self, manifest: Value) -> Result<(Value, Value)> {
        let sandbox = self.0.create(manifest).await?;
        let name = sandbox.name();
        let volume = object(VOLUME, &volume_of(&sandbox)).with(json!({"spec": volume_spec()}));
        self.0.create(part(volume, &sandbox)).await?;
        let ports = [json!({"name": "http", "port": 8888, "targetPort": 8888})];
        let spec = json!({"clusterIP": "None", "selector": {NAME_HASH: hash(name)}, "ports": ports});
        self.0.create(part(object(SERVICE, name).with(json!({"spec": spec})), &sandbox)).await?;
        let status = json!({
            "selector": format!("{NAME_HASH}={}", hash(name)),
            "service": name,
            "serviceFQDN": format!("{name}.{}.svc.cluster.local", self.0.name()),
        });
        Ok((sandbox, status))
    }

    async fn report(&self, kind: Kind, name: &str, status: Value) -> Result<Value> {
        self.0.patch_subresource(kind, name, "status", json!({"status": status})).await
    }
}

fn blueprint() -> Value {
    json!({"spec": {
        "service": true,
        "volumeClaimTemplates": [{"metadata": {"name": "work"}, "spec": volume_spec()}],
        "podTemplate": {
            "metadata": {"labels": {"app": "agent"}},
            "spec": {"containers": [container().with(json!({"resources": {"limits": {"cpu": "0.5"}}}))]},
        },
    }})
}

fn container() -> Value {
    json!({"name": "main", "image": OTHER_IMAGE, "ports": [{"name": "http", "containerPort": 8888}]})
}

fn volume_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

fn volume_of(sandbox: &Value) -> String {
    format!("work-{}", sandbox.name())
}

/// A Sandbox of the template, with the secure defaults and with its quantities as Go writes them.
fn templated(name: &str, labels: Value) -> Value {
    let metadata = json!({"labels": labels.with(json!({TEMPLATE_HASH: hash(AGENT)}))});
    let spec = json!({
        "containers": [container().with(json!({"resources": {"limits": {"cpu": "500m"}}}))],
        "automountServiceAccountToken": false,
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["8.8.8.8", "1.1.1.1"]},
    });
    sandbox(name)
        .with(blueprint())
        .with(json!({"metadata": metadata, "spec": {"podTemplate": {"metadata": metadata, "spec": spec}}}))
        .with_annotation(TEMPLATE_NAME, AGENT)
}

fn part(manifest: Value, sandbox: &Value) -> Value {
    owned_by_old_version(manifest.with_label(NAME_HASH, &hash(sandbox.name())), sandbox)
}

fn ready() -> Value {
    condition("Ready", "True", "DependenciesReady")
}

fn condition(type_: &str, status: &str, reason: &str) -> Value {
    json!({
        "type": type_,
        "status": status,
        "reason": reason,
        "message": "In the predecessor's words",
        "observedGeneration": 1,
        "lastTransitionTime": LONG_AGO,
    })
}
