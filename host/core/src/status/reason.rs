//! The reason of the condition `Ready`.

use super::names::names;
use crate::view::{Conditions, type_};

names! {
    /// The API defines these, and clients act on them. A case's name is the stored text.
    Reason {
        DependenciesReady,
        DependenciesNotReady,
        SandboxNotReady,
        PodTerminating,
        ReconcilerError,
        SandboxSuspended,
        SandboxAutoSuspended,
        MultiplePods,
        PodSucceeded,
        PodFailed,
        SandboxExpired,
        ClaimExpired,
        WarmPoolNotFound,
        TemplateNotFound,
        InvalidConfiguration,
        InvalidMetadata,
        EnvVarsInjectionRejected,
        VolumeClaimTemplatesError,
    }
}

impl Reason {
    /// Whether Berm attempts nothing until a user acts. An attempt's clock does not run meanwhile.
    pub(crate) fn waits_for_user(&self) -> bool {
        use Reason::*;
        match self {
            SandboxSuspended | MultiplePods | PodSucceeded | PodFailed | SandboxExpired => true,
            WarmPoolNotFound | TemplateNotFound | InvalidConfiguration | InvalidMetadata => true,
            EnvVarsInjectionRejected | VolumeClaimTemplatesError | SandboxAutoSuspended => true,
            DependenciesReady | DependenciesNotReady | SandboxNotReady | PodTerminating | ReconcilerError => {
                false
            }
            // Extending the deadline begins a new operation, which has a clock of its own.
            ClaimExpired => false,
            Unset | Other(_) => false,
        }
    }

    pub(crate) fn is_pod_end(&self) -> bool {
        matches!(self, Reason::PodSucceeded | Reason::PodFailed)
    }
}

impl Conditions {
    pub fn ready_reason(&self) -> Reason {
        self.get(type_::READY).map_or(Reason::Unset, |ready| Reason::parse(&ready.reason))
    }
}
