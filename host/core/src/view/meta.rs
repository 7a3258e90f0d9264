use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Deletion;
use super::keys::{annotation, label};
use crate::{Labels, Text, Time};

/// The kinds that Berm watches, in the order in which they are planned: claims go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Claim,
    Sandbox,
    Pool,
    Template,
    Pod,
    Service,
    Volume,
    NetworkPolicy,
    Revision,
}

impl Kind {
    pub const ALL: [Kind; 9] = [
        Kind::Claim,
        Kind::Sandbox,
        Kind::Pool,
        Kind::Template,
        Kind::Pod,
        Kind::Service,
        Kind::Volume,
        Kind::NetworkPolicy,
        Kind::Revision,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Claim => "SandboxClaim",
            Kind::Sandbox => "Sandbox",
            Kind::Pool => "SandboxWarmPool",
            Kind::Template => "SandboxTemplate",
            Kind::Pod => "Pod",
            Kind::Service => "Service",
            Kind::Volume => "PersistentVolumeClaim",
            Kind::NetworkPolicy => "NetworkPolicy",
            Kind::Revision => "ControllerRevision",
        }
    }

    /// Its name within a sentence.
    pub(crate) fn noun(self) -> &'static str {
        if self == Kind::Pod { "pod" } else { self.name() }
    }

    /// Whether it has a planner. The others are only what those plans are about.
    pub fn is_planned(self) -> bool {
        matches!(self, Kind::Claim | Kind::Sandbox | Kind::Pool | Kind::Template)
    }

    pub fn is_extension(self) -> bool {
        matches!(self, Kind::Claim | Kind::Pool | Kind::Template | Kind::NetworkPolicy | Kind::Revision)
    }

    /// Whether a Sandbox is made of these.
    pub fn is_part(self) -> bool {
        matches!(self, Kind::Pod | Kind::Service | Kind::Volume)
    }

    /// The label without which an object of this kind is not watched.
    pub fn watched_label(self) -> Option<&'static str> {
        match self {
            Kind::Pod | Kind::Service | Kind::Volume => Some(label::NAME_HASH),
            Kind::Revision => Some(label::POOL),
            Kind::Claim | Kind::Sandbox | Kind::Pool | Kind::Template | Kind::NetworkPolicy => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub namespace: Text,
    pub name: Text,
}

impl Key {
    /// No object has a longer name.
    pub const MAX_NAME: usize = 253;

    /// Whether an object may have this name: a DNS subdomain.
    pub fn is_name(text: &str) -> bool {
        let is_plain = |it: u8| it.is_ascii_lowercase() || it.is_ascii_digit() || it == b'-';
        let is_part =
            |part: &str| !part.is_empty() && part.bytes().all(is_plain) && part.trim_matches('-') == part;
        text.len() <= Key::MAX_NAME && text.split('.').all(is_part)
    }

    /// It sorts before every name in the namespace.
    pub(crate) fn first_in(namespace: &Text) -> Key {
        Key { namespace: namespace.clone(), name: Text::default() }
    }

    /// Another name in the same namespace.
    pub fn sibling(&self, name: &Text) -> Key {
        Key { namespace: self.namespace.clone(), name: name.clone() }
    }
}

/// A kind, namespace and name. Over time, several objects may have it in turn.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ref {
    pub kind: Kind,
    pub key: Key,
}

impl Ref {
    pub fn new(kind: Kind, key: Key) -> Ref {
        Ref { kind, key }
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // A user's reference may name anything, and this ends up in the log.
        let name = &self.key.name[..self.key.name.floor_char_boundary(Key::MAX_NAME)];
        write!(f, "{} {}/{}", self.kind.name(), self.key.namespace, name.escape_debug())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Uid(pub Text);

/// A resourceVersion. Only those of one kind can be compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

/// A UID and resourceVersion: the precondition of a write.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub uid: Uid,
    pub version: Version,
}

/// An owner reference that has `controller` set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
    pub uid: Uid,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Meta {
    pub key: Key,
    pub uid: Uid,
    pub version: Version,
    pub generation: u64,
    pub created: Time,
    /// Also true from the reply to Berm's own delete, which tells nothing of the `deletion`.
    pub terminating: bool,
    pub deletion: Option<Arc<Deletion>>,
    pub labels: Labels,
    pub annotations: Labels,
    pub controller: Option<Owner>,
    /// That reference names `v1alpha1`, which the garbage collector can no longer look up.
    pub has_dated_owner: bool,
    /// Why the spec could not be read. Such an object is present, but its spec means nothing.
    pub parse_error: Option<Text>,
}

impl Meta {
    pub fn stamp(&self) -> Stamp {
        Stamp { uid: self.uid.clone(), version: self.version }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(Text::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(Text::as_str)
    }

    /// The value of `berm.dev/retry`, or "" without one.
    pub(crate) fn retry_token(&self) -> &str {
        self.annotation(annotation::RETRY).unwrap_or("")
    }

    /// Whether the garbage collector is deleting its dependants, or setting them free.
    pub fn is_being_collected(&self) -> bool {
        self.deletion.iter().flat_map(|it| &it.finalizers).any(|it| Deletion::is_gc_finalizer(it))
    }

    pub fn is_controlled_by(&self, owner: &Meta) -> bool {
        self.controller.as_ref().is_some_and(|controller| controller.uid == owner.uid)
    }

    /// The controller, if it is of this kind.
    pub fn controller_of(&self, kind: Kind) -> Option<&Owner> {
        self.controller.as_ref().filter(|controller| controller.kind == kind.name())
    }
}
