//! Requests to the API server, as values, and the ways in which they end.
//!
//! No write can be expressed without the UID of the object that it is meant for (G4).

use std::collections::BTreeMap;
use std::time::Duration;

use smol_str::format_smolstr;

use crate::report::Report;
use crate::view::{
    Blueprint, ClaimStatus, Json, Kind, Object, Owner, PoolStatus, Ref, Routing, SandboxStatus, Size, Stamp,
    StoredTemplate, Uid, Version,
};
use crate::{Labels, Step, Text};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub target: Ref,
    pub verb: Verb,
    /// The object whose plan asked for it.
    pub actor: Ref,
    pub step: Step,
    /// For a delete: the target stays until its dependants are gone.
    pub foreground: bool,
    /// What to report once it has taken effect.
    pub(crate) reports: Vec<Report>,
}

impl Call {
    pub fn new(step: Step, actor: Ref, target: Ref, verb: Verb) -> Call {
        Call { target, verb, actor, step, foreground: false, reports: Vec::new() }
    }

    /// The UID and the resourceVersion that the target must have for the call to take effect.
    pub fn preconditions(&self) -> (Option<&Uid>, Option<Version>) {
        match &self.verb {
            Verb::Read | Verb::Create(_) => (None, None),
            Verb::Edit(stamp, _)
            | Verb::SetStatus(stamp, _)
            | Verb::Resize(stamp, _)
            | Verb::Repair(stamp, _) => (Some(&stamp.uid), Some(stamp.version)),
            Verb::Delete(uid, version) => (Some(uid), *version),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    /// A consistent read, which bypasses every cache.
    Read,
    Create(Draft),
    Edit(Stamp, Edit),
    SetStatus(Stamp, Status),
    Resize(Stamp, Resize),
    Repair(Stamp, Repair),
    Delete(Uid, Option<Version>),
}

impl Verb {
    pub fn name(&self) -> &'static str {
        match self {
            Verb::Read => "read",
            Verb::Create(_) => "create",
            Verb::Edit(..) => "edit",
            Verb::SetStatus(..) => "set-status",
            Verb::Resize(..) => "resize",
            Verb::Repair(..) => "repair",
            Verb::Delete(..) => "delete",
        }
    }

    /// The state that an edit or a status write replaces.
    pub(crate) fn replaces(&self) -> Option<&Stamp> {
        match self {
            Verb::Edit(stamp, _)
            | Verb::SetStatus(stamp, _)
            | Verb::Resize(stamp, _)
            | Verb::Repair(stamp, _) => Some(stamp),
            Verb::Read | Verb::Create(_) | Verb::Delete(..) => None,
        }
    }
}

/// A call's priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// A user waits for it.
    Urgent,
    Background,
}

impl Lane {
    pub const ALL: [Lane; 2] = [Lane::Urgent, Lane::Background];

    pub fn name(self) -> &'static str {
        match self {
            Lane::Urgent => "urgent",
            Lane::Background => "background",
        }
    }
}

/// An object to create.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Draft {
    pub owner: Option<Owner>,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: DraftSpec,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DraftSpec {
    Pod(Json),
    Sandbox(Blueprint),
    /// A headless one.
    Service(Routing),
    Volume(Json),
    NetworkPolicy(Json),
    Revision {
        number: u64,
        template: StoredTemplate,
    },
}

/// What replaces part of a spec, or all of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Repair {
    Service(Routing),
    NetworkPolicy(Json),
}

/// Changes to metadata, and to the size of a member that is being taken. Whatever it does not name stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Edit {
    /// The new controller. On a Sandbox, it replaces all owners.
    pub owner: Option<Owner>,
    /// An owner to take off. A Sandbox loses all its owners.
    pub disown: Option<Uid>,
    pub labels: Changes,
    pub annotations: Changes,
    /// Those of a Sandbox's pod template.
    pub pod_labels: Changes,
    pub pod_annotations: Changes,
    /// A Sandbox's pod spec, which may differ from the present one only in its `containers`.
    pub pod_spec: Option<Json>,
}

impl Edit {
    pub fn is_empty(&self) -> bool {
        *self == Edit::default()
    }
}

/// Amounts to set. Whatever it does not name stays as it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resize {
    pub containers: Size,
    pub sidecars: Size,
}

/// Keys to set, or with `None` to remove.
pub type Changes = BTreeMap<Text, Option<Text>>;

/// What turns `from` into `to`.
pub(crate) fn changes(from: &Labels, to: &Labels) -> Changes {
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), None));
    let set = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    removed.chain(set.map(|(key, value)| (key.clone(), Some(value.clone())))).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Sandbox(SandboxStatus),
    Pool(PoolStatus),
    Claim(ClaimStatus),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It took effect. Only a delete comes without the object.
    Done(Option<Observation>),
    /// The target is not as the call assumed: changed, gone, or already there.
    Conflict,
    /// It did not take effect, and never will.
    Refused(Refusal),
    /// It may have taken effect, or may do so later. The text says what went wrong.
    Unknown(Text),
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Done(_) => "done",
            Outcome::Conflict => "conflict",
            Outcome::Refused(_) => "refused",
            Outcome::Unknown(_) => "unknown",
        }
    }
}

/// What the API server held under one name, at one resourceVersion of its kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Observation {
    pub as_of: Version,
    pub object: Option<Object>,
}

impl From<Object> for Observation {
    fn from(object: Object) -> Observation {
        Observation { as_of: object.meta().version, object: Some(object) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// One line of plain text, fit for a status message.
    pub message: Text,
}

impl Refusal {
    /// `detail` is the API server's own message.
    pub fn new(call: &Call, kind: RefusalKind, detail: &str) -> Refusal {
        let noun = call.target.kind.noun();
        let message = match call.verb {
            Verb::Create(_) | Verb::Repair(..) if call.target.kind == Kind::NetworkPolicy => {
                format_smolstr!("The {noun} cannot be written: {detail}")
            }
            Verb::Create(_) => format_smolstr!("The {noun} cannot be created: {detail}"),
            Verb::Resize(..) => format_smolstr!("The {noun} cannot be resized: {detail}"),
            Verb::Read | Verb::Edit(..) | Verb::SetStatus(..) | Verb::Repair(..) | Verb::Delete(..) => {
                detail.into()
            }
        };
        Refusal { kind, message }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RefusalKind {
    /// The same request cannot succeed, unless admission changes it otherwise than it does now.
    Invalid,
    Quota,
    /// The pod's node can never give this size.
    Infeasible,
    /// The server is busy, and has nothing against the request. It asks for this long a pause.
    Throttled(Duration),
    Other,
}
