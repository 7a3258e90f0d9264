//! What the controller's account must be allowed to do. `docs/install.md` has the same table.

use std::fmt;

use crate::kube_api::crds::{CLAIM, Names, POOL, SANDBOX, TEMPLATE, VERSION};

/// The part of a cluster that a controller works in.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Where it serves sandboxes. `None` is everywhere.
    pub namespace: Option<String>,
    pub policy_namespace: String,
    /// `None` without leader election.
    pub lease_namespace: Option<String>,
    /// Whether it serves templates, pools and claims.
    pub extensions: bool,
    /// Whether this is a dry run.
    pub read_only: bool,
}

pub(super) struct Permission<'a> {
    pub verbs: &'static [&'static str],
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
    pub subresource: Option<&'static str>,
    pub namespace: Option<&'a str>,
}

impl Scope {
    pub(super) fn permissions(&self) -> Vec<Permission<'_>> {
        const MANAGE: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];
        const ANNOTATE: &[&str] = &["get", "list", "watch", "patch"];

        let served = self.namespace.as_deref();
        let policies = Some(self.policy_namespace.as_str());
        let built_in = |verbs, group, plural, namespace| Permission {
            verbs,
            group,
            version: "v1",
            plural,
            subresource: None,
            namespace,
        };
        let custom = |verbs, kind: Names| Permission {
            version: VERSION,
            ..built_in(verbs, kind.group, kind.plural, served)
        };
        let status = |kind| Permission { subresource: Some("status"), ..custom(&["patch"], kind) };

        let mut permissions =
            vec![built_in(MANAGE, "", "pods", served), custom(MANAGE, SANDBOX), status(SANDBOX)];
        permissions
            .push(Permission { subresource: Some("resize"), ..built_in(&["patch"], "", "pods", served) });
        permissions.push(built_in(MANAGE, "", "services", served));
        permissions.push(built_in(
            &["get", "list", "watch", "create", "patch"],
            "",
            "persistentvolumeclaims",
            served,
        ));
        if self.extensions {
            permissions.push(built_in(MANAGE, "networking.k8s.io", "networkpolicies", served));
            permissions.extend([custom(ANNOTATE, TEMPLATE), custom(ANNOTATE, POOL), status(POOL)]);
            permissions.extend([custom(&["get", "list", "watch", "patch", "delete"], CLAIM), status(CLAIM)]);
        }
        permissions.extend([
            built_in(&["create"], "events.k8s.io", "events", served),
            built_in(MANAGE, "", "configmaps", policies),
            built_in(&["create"], "", "events", policies),
        ]);
        if let Some(namespace) = self.lease_namespace.as_deref() {
            permissions.push(built_in(
                &["get", "create", "update"],
                "coordination.k8s.io",
                "leases",
                Some(namespace),
            ));
        }
        if self.read_only {
            permissions.retain(|permission| permission.verbs.contains(&"watch"));
            permissions.iter_mut().for_each(|permission| permission.verbs = &["get", "list", "watch"]);
        }
        permissions
    }
}

pub(super) fn of_router(namespace: Option<&str>) -> [Permission<'_>; 2] {
    let read = |verbs, group, version, plural| Permission {
        verbs,
        group,
        version,
        plural,
        subresource: None,
        namespace,
    };
    [
        read(&["list", "watch"], "", "v1", "pods"),
        read(&["list", "watch"], SANDBOX.group, VERSION, SANDBOX.plural),
    ]
}

impl Permission<'_> {
    /// As kubectl spells it.
    pub fn resource(&self) -> String {
        let group = if self.group.is_empty() { String::new() } else { format!(".{}", self.group) };
        let subresource = self.subresource.map(|name| format!("/{name}")).unwrap_or_default();
        format!("{}{group}{subresource}", self.plural)
    }

    pub fn collection_path(&self) -> String {
        let root = if self.group.is_empty() { "/api".to_owned() } else { format!("/apis/{}", self.group) };
        let namespace = self.namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        format!("{root}/{}{namespace}/{}", self.version, self.plural)
    }
}

impl fmt::Display for Permission<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} on {} ", self.verbs.join(", "), self.resource())?;
        match self.namespace {
            Some(namespace) => write!(f, "in namespace {namespace}"),
            None => write!(f, "in every namespace"),
        }
    }
}
