//! The state of a Sandbox or a claim, decoded from its stored conditions.
//!
//! Neither enum has `PartialEq`. Decide by a `match` that names every case, so that a new state does not
//! compile until each decision covers it.

use super::{CauseKind, Progress, Reason, was_ever_ready};
use crate::view::{Claim, Conditions, Key, Sandbox, type_};

#[derive(Clone, Copy, Debug)]
pub enum SandboxState {
    /// It has no `Ready` condition yet.
    Unreported,
    /// Berm is starting its pod, or waits for the pod to recover.
    Pending,
    Ready,
    /// Its pod has ended, and no policy replaces it.
    PodEnded,
    /// A policy gave up on its pod.
    RolledBack,
    /// It is to be suspended, and its pod is not known to be gone.
    Suspending,
    Suspended,
    /// A policy has put it to sleep. Its pod may still be on its way out.
    Asleep,
    Expired,
    /// Its spec cannot be read, or the API server finds what follows from it invalid.
    Invalid,
    MultiplePods,
    /// Another controller or a later release gave a reason that Berm does not give a Sandbox.
    Foreign,
}

impl SandboxState {
    pub fn of(conditions: &Conditions) -> SandboxState {
        use Reason::*;
        if conditions.is_ready() {
            return SandboxState::Ready;
        }
        match conditions.ready_reason() {
            SandboxExpired => SandboxState::Expired,
            SandboxSuspended if conditions.is_true(type_::SUSPENDED) => SandboxState::Suspended,
            SandboxSuspended => SandboxState::Suspending,
            SandboxAutoSuspended => SandboxState::Asleep,
            _ if conditions.is_rolled_back() => SandboxState::RolledBack,
            Unset if conditions.get(type_::READY).is_none() => SandboxState::Unreported,
            DependenciesNotReady | PodTerminating | ReconcilerError => SandboxState::Pending,
            PodSucceeded | PodFailed => SandboxState::PodEnded,
            InvalidConfiguration => SandboxState::Invalid,
            MultiplePods => SandboxState::MultiplePods,
            DependenciesReady | SandboxNotReady | ClaimExpired | WarmPoolNotFound | TemplateNotFound => {
                SandboxState::Foreign
            }
            InvalidMetadata | EnvVarsInjectionRejected | VolumeClaimTemplatesError | Unset | Other(_) => {
                SandboxState::Foreign
            }
        }
    }
}

/// A foreign reason is [`Reason::Other`], in one of the two cases that hold a reason.
#[derive(Clone, Debug)]
pub enum ClaimState {
    /// It was never Ready.
    Waiting(Reason),
    /// It was never Ready, and a policy gave up on it.
    RolledBack,
    Ready,
    /// It was Ready once, so its Sandbox may hold a user's data.
    NotReady(Reason),
    Expired {
        handed_out: bool,
    },
    /// An admit policy turned it down. `handed_out` is true only if it was Ready, and expired, before that.
    Refused {
        handed_out: bool,
    },
}

impl ClaimState {
    pub fn of(conditions: &Conditions) -> ClaimState {
        if conditions.is_ready() {
            return ClaimState::Ready;
        }
        match (conditions.ready_reason(), was_ever_ready(conditions)) {
            (Reason::ClaimExpired, handed_out) => ClaimState::Expired { handed_out },
            (_, handed_out) if conditions.is_refused() => ClaimState::Refused { handed_out },
            // It may say `RolledBack` too, but only of its Sandbox's pod.
            (reason, true) => ClaimState::NotReady(reason),
            (_, false) if conditions.is_rolled_back() => ClaimState::RolledBack,
            (reason, false) => ClaimState::Waiting(reason),
        }
    }

    /// Whether it was ever Ready.
    pub fn is_handed_out(&self) -> bool {
        match self {
            ClaimState::Waiting(_) | ClaimState::RolledBack => false,
            ClaimState::Ready | ClaimState::NotReady(_) => true,
            ClaimState::Expired { handed_out } | ClaimState::Refused { handed_out } => *handed_out,
        }
    }

    /// Whether it is to have a Sandbox, and is not Ready.
    pub fn awaits_sandbox(&self) -> bool {
        match self {
            ClaimState::Waiting(_) | ClaimState::NotReady(_) => true,
            ClaimState::RolledBack | ClaimState::Ready => false,
            ClaimState::Expired { .. } | ClaimState::Refused { .. } => false,
        }
    }

    /// Whether a policy has given up on it, so that it is to have no Sandbox.
    pub(crate) fn is_rolled_back(&self) -> bool {
        matches!(self, ClaimState::RolledBack | ClaimState::Refused { .. })
    }
}

impl Sandbox {
    pub fn state(&self) -> SandboxState {
        SandboxState::of(&self.status.conditions)
    }

    /// Whether its user or a policy has suspended it.
    pub fn is_stopped(&self) -> bool {
        self.suspended || matches!(self.state(), SandboxState::Asleep)
    }
}

impl Claim {
    pub fn state(&self) -> ClaimState {
        ClaimState::of(&self.status.conditions)
    }

    pub fn is_queued(&self) -> bool {
        Progress::read(&self.status.conditions).is_some_and(|record| record.cause.kind == CauseKind::Queued)
    }

    /// Its pool, while it has yet to be served.
    pub(crate) fn awaited_pool(&self) -> Option<Key> {
        matches!(self.state(), ClaimState::Waiting(_)).then(|| self.meta.key.sibling(&self.pool))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::Condition;

    /// From words of the form `Type=Status/Reason`.
    fn conditions(text: &str) -> Conditions {
        let condition = |word: &str| {
            let [type_, status, reason] = Vec::from_iter(word.split(['=', '/']))[..] else {
                panic!("{word}")
            };
            let (type_, status, reason) = (type_.into(), (status == "True").into(), reason.into());
            Condition { type_, status, reason, ..Condition::default() }
        };
        Conditions(text.split_whitespace().map(condition).collect())
    }

    #[test]
    fn a_sandboxs_conditions_decode_to_one_state() {
        for (stored, state) in [
            ("", "Unreported"),
            ("Ready=False/ReconcilerError", "Pending"),
            ("Ready=True/DependenciesReady RolledBack=True/Resize", "Ready"),
            ("Ready=False/PodFailed RolledBack=True/Resize", "PodEnded"),
            ("Ready=False/PodFailed RolledBack=True/Run", "RolledBack"),
            ("Ready=False/SandboxSuspended Suspended=False/PodTerminating", "Suspending"),
            ("Ready=False/SandboxSuspended Suspended=True/PodTerminated", "Suspended"),
            ("Ready=False/SandboxExpired Suspended=True/PodTerminated", "Expired"),
            ("Ready=False/InvalidConfiguration", "Invalid"),
            ("Ready=False/MultiplePods", "MultiplePods"),
            ("Ready=False/Migrating", "Foreign"),
        ] {
            assert_eq!(format!("{:?}", SandboxState::of(&conditions(stored))), state, "{stored}");
        }
    }

    #[test]
    fn a_claims_conditions_decode_to_one_state() {
        for (stored, state) in [
            ("", "Waiting(Unset)"),
            ("Ready=False/Queued Progressing=True/Provision", "Waiting(Other(\"Queued\"))"),
            ("Ready=False/PodFailed RolledBack=True/Provision Progressing=True/Provision", "RolledBack"),
            ("Ready=True/DependenciesReady", "Ready"),
            ("Ready=False/PodFailed RolledBack=True/Run Progressing=True/Run", "NotReady(PodFailed)"),
            ("Ready=False/DependenciesNotReady", "NotReady(DependenciesNotReady)"),
            ("Ready=False/ClaimExpired Progressing=True/Provision", "Expired { handed_out: false }"),
            ("Ready=False/ClaimExpired", "Expired { handed_out: true }"),
        ] {
            assert_eq!(format!("{:?}", ClaimState::of(&conditions(stored))), state, "{stored}");
        }
    }
}
