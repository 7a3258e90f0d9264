//! The one word with which a diagnosis begins.

use crate::status::{CauseKind, Reason};

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// The cause that the object records, or else the reason of its `Ready`.
    Cause(CauseKind),
    Ready,
    RolledBack,
    Suspended,
    Asleep,
    /// A policy's `expire` holds.
    Ended,
    MultiplePods,
    /// Plugins know it as the cause `CreateRefused`.
    NameTaken,
    /// No controller has reported on it.
    Pending,
    /// Nothing is wrong with a pool or template.
    Healthy,
    Filling,
    AtCap,
    HeldByPolicy,
    PolicyFailed,
}

impl Finding {
    pub(super) fn of_reason(reason: &Reason) -> Finding {
        match reason {
            Reason::SandboxSuspended => Finding::Suspended,
            Reason::SandboxAutoSuspended => Finding::Asleep,
            Reason::MultiplePods => Finding::MultiplePods,
            other => Finding::Cause(CauseKind::parse(other.name())),
        }
    }

    /// The name in the output of `berm explain`.
    pub fn name(&self) -> &str {
        match self {
            Finding::Cause(cause) => cause.name(),
            Finding::Ready => "Ready",
            Finding::RolledBack => "RolledBack",
            Finding::Suspended => Reason::SandboxSuspended.name(),
            Finding::Asleep => Reason::SandboxAutoSuspended.name(),
            Finding::Ended => "EndedByPolicy",
            Finding::MultiplePods => Reason::MultiplePods.name(),
            Finding::NameTaken => "NameTaken",
            Finding::Pending => "Pending",
            Finding::Healthy => "Healthy",
            Finding::Filling => "Filling",
            Finding::AtCap => "AtCap",
            Finding::HeldByPolicy => "HeldByPolicy",
            Finding::PolicyFailed => "PolicyFailed",
        }
    }
}
