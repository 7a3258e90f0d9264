use std::collections::BTreeMap;

use crate::Kind;

/// Labels or annotations.
pub type Metadata = BTreeMap<String, String>;

/// What a question is about: the claim where there is one, else the Sandbox. For `scale`, the pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace. This is the only field that a tenant cannot choose.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Metadata,
    /// Its annotations, without kubectl's `last-applied-configuration`.
    pub annotations: Metadata,
    /// The SandboxTemplate behind it. `None` for a Sandbox that was created directly.
    pub template: Option<String>,
    /// The pool that it is, belongs to or claims from. `None` for a Sandbox that was created directly.
    pub pool: Option<String>,
}

/// For tests: the directly created Sandbox `default/example`.
impl Default for Subject {
    fn default() -> Self {
        Self {
            kind: Kind::Sandbox,
            namespace: "default".into(),
            name: "example".into(),
            labels: Metadata::new(),
            annotations: Metadata::new(),
            template: None,
            pool: None,
        }
    }
}
