//! The kinds of object that tests work with.

use anyhow::{Context, Result};
use serde_json::Value;

/// A namespaced kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

const EXTENSIONS: &str = "extensions.agents.x-k8s.io/v1beta1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub const SANDBOX: Kind = Kind::new("agents.x-k8s.io/v1beta1", "Sandbox", "sandboxes");
pub const TEMPLATE: Kind = Kind::new(EXTENSIONS, "SandboxTemplate", "sandboxtemplates");
pub const POOL: Kind = Kind::new(EXTENSIONS, "SandboxWarmPool", "sandboxwarmpools");
pub const CLAIM: Kind = Kind::new(EXTENSIONS, "SandboxClaim", "sandboxclaims");
pub const POD: Kind = Kind::new("v1", "Pod", "pods");
pub const SERVICE: Kind = Kind::new("v1", "Service", "services");
pub const VOLUME: Kind = Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub const NETWORK_POLICY: Kind = Kind::new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
pub const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");
pub const SECRET: Kind = Kind::new("v1", "Secret", "secrets");
pub const EVENT: Kind = Kind::new("v1", "Event", "events");
pub const QUOTA: Kind = Kind::new("v1", "ResourceQuota", "resourcequotas");
pub const LIMIT_RANGE: Kind = Kind::new("v1", "LimitRange", "limitranges");
pub const SERVICE_ACCOUNT: Kind = Kind::new("v1", "ServiceAccount", "serviceaccounts");
pub const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease", "leases");
pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment", "deployments");
pub const REVISION: Kind = Kind::new("apps/v1", "ControllerRevision", "controllerrevisions");
pub const ROLE: Kind = Kind::new(RBAC, "Role", "roles");
pub const ROLE_BINDING: Kind = Kind::new(RBAC, "RoleBinding", "rolebindings");

const KNOWN: &[Kind] = &[
    SANDBOX,
    TEMPLATE,
    POOL,
    CLAIM,
    POD,
    SERVICE,
    VOLUME,
    NETWORK_POLICY,
    CONFIG_MAP,
    SECRET,
    EVENT,
    QUOTA,
    LIMIT_RANGE,
    SERVICE_ACCOUNT,
    LEASE,
    ROLE,
    ROLE_BINDING,
    Kind::new(RBAC, "ClusterRole", "clusterroles"),
    Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings"),
];

impl Kind {
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural }
    }

    pub(crate) fn of(object: &Value) -> Result<Self> {
        let known = KNOWN.iter().copied().find(|kind| object["kind"] == kind.name);
        known.with_context(|| {
            format!("the harness does not know the kind {}; add it to {}", object["kind"], file!())
        })
    }

    pub(crate) fn requests(self, namespace: &str) -> kube::core::Request {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        kube::core::Request::new(format!("/{root}/{}{scope}/{}", self.api_version, self.plural))
    }
}
