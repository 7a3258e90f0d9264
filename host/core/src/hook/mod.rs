//! The decisions that the core leaves to policies.
//!
//! The core sends a [`Question`] out as a request and takes the [`Answer`] as an event, so a slow
//! plugin holds up only the objects that wait for it. The files in `wit` describe every field.
//!
//! Each hook is one module that implements [`Definition`], and one row of [`with_hooks`].

pub mod admit;
mod bounds;
mod chain;
mod definition;
pub mod encoding;
mod facts;
pub mod lifetime;
pub mod rollback;
pub mod scale;
mod scope;
pub mod snapshot;
mod table;
pub mod vocabulary;

use serde::{Deserialize, Serialize};

pub use chain::{Answer, Failure, OnFailure, Opinion, Policies, Policy, Ruling, consult};
pub use definition::{Definition, SAMPLE, SAMPLE_TIME, Verdict};
pub use facts::{ContainerFacts, PodFacts, PoolFacts, SubjectFacts};
pub use scope::{Budget, InstalledPolicy, Operator, PolicyBudget, Requirement, Role, Scope};
pub use table::{Action, Hook, Input};

use crate::{Labels, Text, Time};

/// Calls the macro `$callback` with each hook's enum variant and module. The module's name is also
/// that of the hook, of its WIT interface and of its files in the SDKs and templates.
#[macro_export]
macro_rules! with_hooks {
    ($callback:ident) => {
        $callback! {
            Rollback: rollback,
            Snapshot: snapshot,
            Scale: scale,
            Admit: admit,
            Lifetime: lifetime,
        }
    };
}

/// The name of a hook's built-in default. No ConfigMap can have it.
pub const DEFAULT_POLICY: &str = "(default)";

/// What a question is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
    pub labels: Labels,
    pub annotations: Labels,
    pub template: Option<Text>,
    pub pool: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    pub now: Time,
    pub subject: Subject,
    pub input: Input,
}

impl Question {
    pub fn hook(&self) -> Hook {
        self.input.hook()
    }
}
