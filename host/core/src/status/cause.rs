//! Why an operation waits, in one word for plugins and a sentence for people.

use super::names::names;
use crate::Text;

names! {
    /// Berm's own causes, and those of Kubernetes that it tells apart. A case's name is the stored text.
    CauseKind {
        Starting,
        NotReady,
        Terminating,
        /// Only on a claim: an admit policy, or its terms, hold it back.
        Queued,
        /// Only on a claim: an admit policy has turned it down.
        Refused,

        Unschedulable,
        SchedulingGated,
        ImagePullBackOff,
        InvalidImageName,
        ErrImageNeverPull,
        CrashLoopBackOff,
        OOMKilled,
        PodFailed,
        PodSucceeded,
        Disrupted,

        QuotaExceeded,
        CreateRefused,
        SnapshotRejected,
        StoreUnavailable,

        Resizing,
        Deferred,
        Infeasible,
        ResizeError,
        ResizeRefused,

        WarmPoolNotFound,
        TemplateNotFound,
        InvalidConfiguration,
        InvalidMetadata,
        EnvVarsInjectionRejected,
        VolumeClaimTemplatesError,

        /// Only on a template.
        NetworkPolicyFailed,
        /// Only on a pool: nothing is wrong, and a policy chose a target other than `spec.replicas`.
        Policy,
        /// Only on a pool: a rollout is under way, and nothing is wrong with it.
        RollingOut,
        /// Only on a pool: it is held at its last good revision.
        RolledBack,
        /// Only on a pool: Berm cannot keep its last good revision.
        RolloutUnavailable,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cause {
    pub kind: CauseKind,
    /// For people. No decision may depend on its wording.
    pub message: Text,
}

impl Cause {
    pub fn new(kind: CauseKind, message: impl Into<Text>) -> Cause {
        Cause { kind, message: message.into() }
    }

    pub(crate) fn starting() -> Cause {
        Cause::new(CauseKind::Starting, "The pod is starting")
    }

    /// Whether it is more than the ordinary starting and stopping of pods.
    pub(crate) fn is_trouble(&self) -> bool {
        use CauseKind::*;
        match self.kind {
            Unset | Starting | NotReady | Terminating | Queued => false,
            Unschedulable | SchedulingGated | ImagePullBackOff | InvalidImageName | ErrImageNeverPull => true,
            CrashLoopBackOff | OOMKilled | PodFailed | PodSucceeded | Disrupted => true,
            QuotaExceeded | CreateRefused | SnapshotRejected | StoreUnavailable | Refused => true,
            Resizing | Deferred | Infeasible | ResizeError | ResizeRefused => true,
            WarmPoolNotFound | TemplateNotFound | InvalidConfiguration | InvalidMetadata => true,
            EnvVarsInjectionRejected | VolumeClaimTemplatesError | NetworkPolicyFailed => true,
            Policy | RollingOut | RolledBack | RolloutUnavailable | Other(_) => true,
        }
    }

    /// Whether the API server refused to create something.
    pub(crate) fn is_refusal(&self) -> bool {
        use CauseKind::*;
        matches!(self.kind, QuotaExceeded | CreateRefused | InvalidConfiguration)
    }

    /// Whether a quota or the scheduler has no room for it.
    pub(crate) fn lacks_room(&self) -> bool {
        matches!(self.kind, CauseKind::QuotaExceeded | CauseKind::Unschedulable)
    }

    pub(crate) fn is_unschedulable(&self) -> bool {
        matches!(self.kind, CauseKind::Unschedulable | CauseKind::SchedulingGated)
    }
}
