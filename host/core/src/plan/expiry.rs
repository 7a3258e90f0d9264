//! Why a claim or Sandbox has expired: by its deadline, or by a policy's `expire`.

use crate::Text;
use crate::status::{Progress, Reason};
use crate::util::Digest;
use crate::view::{Conditions, Meta, type_};

pub(super) struct Expiry {
    pub message: Text,
    /// For a verdict, a hash of its subject's `berm.dev/retry`. It holds until that changes.
    pub inputs: Option<Digest>,
}

impl Expiry {
    pub fn by_deadline(message: &str) -> Expiry {
        Expiry { message: message.into(), inputs: None }
    }

    pub fn by_verdict(subject: &Meta, message: Text) -> Expiry {
        Expiry { message, inputs: Some(Digest::EMPTY.and(subject.retry_token())) }
    }

    /// The verdict on `subject` that this status records with `reason`, if it still holds.
    pub fn recorded_verdict(stored: &Conditions, reason: Reason, subject: &Meta) -> Option<Expiry> {
        let inputs = verdict_inputs(stored, reason)?;
        let message = stored.get(type_::IN_SERVICE).map(|it| it.message.clone()).unwrap_or_default();
        Some(Expiry::by_verdict(subject, message)).filter(|it| it.inputs == Some(inputs))
    }
}

/// Whether the stored status says that this generation has expired.
pub(super) fn is_recorded(stored: &Conditions, meta: &Meta, reason: Reason) -> bool {
    stored.ready_reason() == reason
        && stored.get(type_::READY).is_some_and(|it| it.observed_generation == meta.generation)
}

/// Likewise, and by its deadline. A leader whose clock is behind must not take that back.
pub(super) fn is_deadline_recorded(stored: &Conditions, meta: &Meta, reason: Reason) -> bool {
    is_recorded(stored, meta, reason.clone()) && verdict_inputs(stored, reason).is_none()
}

fn verdict_inputs(stored: &Conditions, reason: Reason) -> Option<Digest> {
    (stored.ready_reason() == reason).then(|| Progress::read(stored)?.inputs)?
}
