//! The condition `Progressing`: the stored record of an open operation.
//!
//! Its reason is the operation. What no condition field can hold is a suffix of its message:
//!
//! ```text
//! the image cannot be pulled [berm/1 attempt=2 since=1767225600000 cause=ImagePullBackOff pod=UID]
//! ```
//!
//! Readers skip fields that they do not know, and use defaults for those that are missing.

use std::fmt::Write;

use super::{Cause, CauseKind};
use crate::util::Digest;
use crate::view::{Condition, Conditions, Pod, Sandbox, Uid, reason, type_};
use crate::{Text, Time};

const SUFFIX: &str = "[berm/1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// Whatever happens to an object that was never ready, but for `Publish`.
    Provision,
    /// A claim that was never ready waits for its session record.
    Publish,
    /// Its record is in the condition `Resizing`, since the Sandbox stays Ready.
    Resize,
    Suspend,
    Resume,
    Expire,
    Run,
    /// A pool's. Its record is a [`RolloutRecord`](super::RolloutRecord).
    Rollout,
}

impl Operation {
    pub(crate) fn precedes_hand_out(self) -> bool {
        matches!(self, Operation::Provision | Operation::Publish)
    }

    pub(crate) fn reason(self) -> &'static str {
        match self {
            Operation::Provision => "Provision",
            Operation::Suspend => "Suspend",
            Operation::Resume => "Resume",
            Operation::Expire => "Expire",
            Operation::Run => "Run",
            Operation::Publish => "Publish",
            Operation::Rollout => "Rollout",
            Operation::Resize => reason::RESIZE,
        }
    }

    /// The name that plugins know.
    pub fn name(self) -> Text {
        self.reason().to_ascii_lowercase().into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Progress {
    pub operation: Operation,
    pub attempt: u32,
    /// When the attempt began. After a `retry`, this is in the future for a while.
    pub since: Time,
    pub cause: Cause,
    /// A pod that was given up on. It is never believed again, and is deleted.
    pub discarded_pod: Option<Uid>,
    /// Likewise for a Sandbox.
    pub discarded_sandbox: Option<Uid>,
    /// What a roll-back, a permanent error, a sleep or a policy's expiry was about. It holds until this changes.
    pub inputs: Option<Digest>,
    /// The pod on which this attempt at a resize has ended, or can never succeed.
    pub final_for: Option<Uid>,
    /// Users were warned that it takes long.
    pub slow: bool,
    /// A member could not be given the claim's size, so the claim takes no other.
    pub must_start_cold: bool,
}

impl Progress {
    pub(crate) fn begin(operation: Operation, since: Time) -> Progress {
        Progress {
            operation,
            attempt: 1,
            since,
            cause: Cause::default(),
            discarded_pod: None,
            discarded_sandbox: None,
            inputs: None,
            final_for: None,
            slow: false,
            must_start_cold: false,
        }
    }

    pub fn read(conditions: &Conditions) -> Option<Progress> {
        conditions.get(type_::PROGRESSING).map(Progress::from_condition)
    }

    pub(crate) fn from_condition(condition: &Condition) -> Progress {
        let (message, fields) = condition.message.rsplit_once(SUFFIX).unwrap_or((&condition.message, ""));
        let mut progress = Progress::begin(operation(condition), condition.since);
        progress.cause.message = message.trim_end().into();
        for (name, value) in fields.trim_end_matches(']').split(' ').filter_map(|field| field.split_once('='))
        {
            match name {
                "attempt" => progress.attempt = value.parse().unwrap_or(1),
                "since" => progress.since = value.parse().map_or(condition.since, Time),
                "cause" => progress.cause.kind = CauseKind::parse(value),
                "pod" => progress.discarded_pod = Some(Uid(value.into())),
                "sandbox" => progress.discarded_sandbox = Some(Uid(value.into())),
                "inputs" => progress.inputs = Digest::parse(value),
                "for" => progress.final_for = Some(Uid(value.into())),
                "cold" => progress.must_start_cold = value == "true",
                "slow" => progress.slow = value == "true",
                _ => {}
            }
        }
        progress
    }

    pub(crate) fn discards_sandbox(&self, sandbox: &Sandbox) -> bool {
        self.discarded_sandbox.as_ref() == Some(&sandbox.meta.uid)
    }

    pub(crate) fn discards(&self, pod: &Pod) -> bool {
        self.discarded_pod.as_ref() == Some(&pod.meta.uid)
    }

    pub(crate) fn to_message(&self) -> Text {
        let mut text =
            format!("{} {SUFFIX} attempt={} since={}", self.cause.message, self.attempt, self.since.0);
        let fields = [
            ("cause", Some(self.cause.kind.to_string()).filter(|cause| !cause.is_empty())),
            ("pod", self.discarded_pod.as_ref().map(|uid| uid.0.to_string())),
            ("sandbox", self.discarded_sandbox.as_ref().map(|uid| uid.0.to_string())),
            ("inputs", self.inputs.map(|inputs| inputs.to_string())),
            ("for", self.final_for.as_ref().map(|uid| uid.0.to_string())),
            ("slow", self.slow.then(|| true.to_string())),
            ("cold", self.must_start_cold.then(|| true.to_string())),
        ];
        for (name, value) in fields {
            if let Some(value) = value {
                let _ = write!(text, " {name}={value}");
            }
        }
        text.push(']');
        text.into()
    }
}

/// An operation from a later release is taken for `run`, which assumes that there is data to keep.
fn operation(condition: &Condition) -> Operation {
    let others =
        [Operation::Provision, Operation::Publish, Operation::Suspend, Operation::Resume, Operation::Expire];
    let unnamed = if condition.type_ == type_::RESIZING { Operation::Resize } else { Operation::Run };
    others.into_iter().find(|known| known.reason() == condition.reason).unwrap_or(unnamed)
}

/// Until its first Ready, an object's status has a `Provision` or `Publish` record. Any other status,
/// also one that another controller wrote, means that it was Ready once.
pub fn was_ever_ready(conditions: &Conditions) -> bool {
    let provisioning = conditions.get(type_::PROGRESSING).is_some_and(|it| operation(it).precedes_hand_out());
    !conditions.0.is_empty() && (!provisioning || conditions.is_ready())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conditions(reason: &str, message: &str) -> Conditions {
        let (type_, reason, message) = (type_::PROGRESSING.into(), reason.into(), message.into());
        Conditions(vec![Condition { type_, reason, message, since: Time(7000), ..Condition::default() }])
    }

    #[test]
    fn the_stored_form_reads_and_writes_back() {
        let stored =
            "no image [berm/1 attempt=2 since=1500 cause=Evicted pod=p sandbox=s inputs=00000000000000ff]";
        let progress = Progress::read(&conditions("Resume", stored)).unwrap();
        assert_eq!(
            (progress.operation, progress.attempt, progress.since),
            (Operation::Resume, 2, Time(1500))
        );
        assert_eq!(progress.discarded_pod, Some(Uid("p".into())));
        assert_eq!(progress.to_message(), stored);
    }

    #[test]
    fn a_message_cannot_forge_the_record() {
        let cause = Cause::new(CauseKind::Unset, "x [berm/1 attempt=9 pod=victim]");
        let forged = Progress { cause, ..Progress::begin(Operation::Run, Time(1)) };
        assert_eq!(Progress::read(&conditions("Run", &forged.to_message())), Some(forged));
    }

    #[test]
    fn unknown_fields_and_operations_are_read_safely() {
        let later = conditions("Migrate", "x [berm/1 attempt=many colour=red]");
        let progress = Progress::read(&later).unwrap();
        assert_eq!((progress.operation, progress.attempt, progress.since), (Operation::Run, 1, Time(7000)));
        assert!(was_ever_ready(&later));
    }

    #[test]
    fn only_no_status_or_provision_means_never_ready() {
        assert!(!was_ever_ready(&Conditions::default()));
        assert!(!was_ever_ready(&conditions("Provision", "")));
        assert!(was_ever_ready(&Conditions(vec![Condition {
            type_: "Ready".into(),
            ..Condition::default()
        }])));
    }
}
