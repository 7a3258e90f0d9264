//! The ControllerRevision in which a gradual pool keeps a template that has proved itself.

use smol_str::format_smolstr;

use super::keys::{annotation, label};
use super::{Blueprint, Key, Kind, Meta, Pool, Ref, Sandbox, Template};
use crate::Text;
use crate::util::Digest;

/// Leaves room in a name for a dash and a revision's ID.
const MAX_PREFIX: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Revision {
    pub meta: Meta,
    /// A later revision of the pool has a higher one.
    pub number: u64,
    pub template: StoredTemplate,
}

/// All that a Sandbox copies from a template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StoredTemplate {
    pub name: Text,
    /// The template's [`content_hash`](Blueprint::content_hash), with which its members are labelled.
    pub hash: Text,
    pub blueprint: Blueprint,
}

impl StoredTemplate {
    pub fn of(Template { meta, blueprint, .. }: &Template) -> StoredTemplate {
        StoredTemplate {
            name: meta.key.name.clone(),
            hash: blueprint.content_hash(),
            blueprint: blueprint.clone(),
        }
    }
}

impl Pool {
    pub(crate) fn template_ref(&self) -> Ref {
        Ref::new(Kind::Template, self.meta.key.sibling(&self.template))
    }

    /// Whether it asks for gradual rollouts, and has members to protect by them.
    pub fn is_gradual(&self) -> bool {
        self.asks_for_gradual() && self.replicas > 0
    }

    pub(crate) fn asks_for_gradual(&self) -> bool {
        self.meta.annotation(annotation::ROLLOUT).is_some_and(|it| it.trim().eq_ignore_ascii_case("gradual"))
    }

    /// Identifies one revision of one template in this pool's record.
    pub(crate) fn revision_id(&self, template: &str, content_hash: &str) -> Text {
        format_smolstr!("{}", Digest::EMPTY.and(&self.meta.key.name).and(template).and(content_hash))
    }

    pub fn revision_place(&self, id: &str) -> Ref {
        let Key { name, .. } = &self.meta.key;
        let prefix = name[..name.floor_char_boundary(MAX_PREFIX)].trim_end_matches('.');
        Ref::new(Kind::Revision, self.meta.key.sibling(&format_smolstr!("{prefix}-{id}")))
    }
}

impl Sandbox {
    /// Whether it is a pool member that tries out a new revision, and so cannot be claimed.
    pub fn is_canary(&self) -> bool {
        self.meta.label(label::CANARY).is_some() && self.meta.controller_of(Kind::Pool).is_some()
    }
}
