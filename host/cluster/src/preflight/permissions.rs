//! What the controller's account must be allowed to do. `docs/install.md` has the same table.

use std::fmt;

use berm_core::view::Namespaces;

use crate::kube_api::crds::{CLAIM, Names, POOL, SANDBOX, TEMPLATE, VERSION};

/// The part of a cluster that a controller works in.
#[derive(Clone, Debug)]
pub struct Scope {
    /// Where it serves sandboxes.
    pub namespaces: Namespaces,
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

const MANAGE: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];
const ANNOTATE: &[&str] = &["get", "list", "watch", "patch"];

impl Scope {
    pub(super) fn permissions(&self) -> Vec<Permission<'_>> {
        let mut permissions = Vec::from_iter(self.namespaces.each().flat_map(|served| self.to_serve(served)));
        let policies = Some(self.policy_namespace.as_str());
        permissions.extend([
            built_in(MANAGE, "", "configmaps", policies),
            built_in(&["create"], "", "events", policies),
        ]);
        if let lease @ Some(_) = self.lease_namespace.as_deref() {
            permissions.push(built_in(&["get", "create", "update"], "coordination.k8s.io", "leases", lease));
        }
        if self.read_only {
            permissions.retain(|permission| permission.verbs.contains(&"watch"));
            permissions.iter_mut().for_each(|permission| permission.verbs = &["get", "list", "watch"]);
        }
        permissions
    }

    fn to_serve<'a>(&self, served: Option<&'a str>) -> Vec<Permission<'a>> {
        let status = |kind| Permission { subresource: Some("status"), ..custom(&["patch"], kind, served) };
        let mut permissions = vec![
            built_in(MANAGE, "", "pods", served),
            custom(MANAGE, SANDBOX, served),
            status(SANDBOX),
            Permission { subresource: Some("resize"), ..built_in(&["patch"], "", "pods", served) },
            built_in(MANAGE, "", "services", served),
            built_in(&["get", "list", "watch", "create", "patch"], "", "persistentvolumeclaims", served),
        ];
        if self.extensions {
            permissions.extend([
                built_in(MANAGE, "networking.k8s.io", "networkpolicies", served),
                custom(ANNOTATE, TEMPLATE, served),
                custom(ANNOTATE, POOL, served),
                status(POOL),
                custom(&["get", "list", "watch", "patch", "delete"], CLAIM, served),
                status(CLAIM),
            ]);
        }
        permissions.push(built_in(&["create"], "events.k8s.io", "events", served));
        permissions
    }
}

pub(super) fn of_router(namespaces: &Namespaces) -> Vec<Permission<'_>> {
    const FOLLOW: &[&str] = &["list", "watch"];
    namespaces.each().flat_map(|it| [built_in(FOLLOW, "", "pods", it), custom(FOLLOW, SANDBOX, it)]).collect()
}

fn built_in<'a>(
    verbs: &'static [&'static str],
    group: &'static str,
    plural: &'static str,
    namespace: Option<&'a str>,
) -> Permission<'a> {
    Permission { verbs, group, version: "v1", plural, subresource: None, namespace }
}

fn custom<'a>(verbs: &'static [&'static str], kind: Names, namespace: Option<&'a str>) -> Permission<'a> {
    Permission { version: VERSION, ..built_in(verbs, kind.group, kind.plural, namespace) }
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
