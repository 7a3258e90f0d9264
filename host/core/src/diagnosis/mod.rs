//! Why an object is as it is, for tools that have no controller to ask.

mod evidence;
mod finding;
mod replay;
mod rollout;

pub use evidence::Evidence;
pub use finding::Finding;
pub use replay::lacks_session_store;
pub use rollout::RolloutOutcome;

use crate::status::{CauseKind, Operation, Progress, Reason, RolloutRecord, RolloutState, StatusAnnotation};
use crate::view::{Conditions, Meta, Object, type_};
use crate::{Text, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub finding: Finding,
    pub message: Text,
    /// The operation that is open, its attempt, and when that began.
    pub attempt: Option<(Operation, u32, Time)>,
}

impl Diagnosis {
    /// What the object's own status says, if it has one. [`Evidence::diagnose`] adds what a dry run shows.
    pub fn of(object: &Object) -> Option<Diagnosis> {
        match object {
            Object::Claim(claim) => Diagnosis::of_conditions(&claim.status.conditions),
            Object::Sandbox(sandbox) => Diagnosis::of_conditions(&sandbox.status.conditions),
            Object::Pool(pool) => {
                let trial = RolloutRecord::read(pool).filter(|it| it.state == RolloutState::Canary);
                let attempt = trial
                    .and_then(|it| it.candidate)
                    .map(|it| (Operation::Rollout, it.attempt, Time(it.since)));
                Some(Diagnosis { attempt, ..Diagnosis::of_annotation(&pool.meta)? })
            }
            other => Diagnosis::of_annotation(other.meta()),
        }
    }

    fn of_annotation(meta: &Meta) -> Option<Diagnosis> {
        StatusAnnotation::read(meta).map(|it| Diagnosis::new(Finding::Cause(it.cause), it.message))
    }

    pub fn is(&self, cause: CauseKind) -> bool {
        self.finding == Finding::Cause(cause)
    }

    fn new(finding: Finding, message: impl Into<Text>) -> Diagnosis {
        Diagnosis { finding, message: message.into(), attempt: None }
    }

    fn of_conditions(conditions: &Conditions) -> Option<Diagnosis> {
        let ready = conditions.get(type_::READY)?.message.clone();
        if let Some(rolled_back) = conditions.holding(type_::ROLLED_BACK).filter(|_| !conditions.is_refused())
        {
            return Some(Diagnosis::new(Finding::RolledBack, rolled_back.message.clone()));
        }
        let has_cause = |record: &Progress| record.cause.kind != CauseKind::Unset;
        let of_record =
            |Progress { cause, operation, attempt, since, .. }, message: Option<Text>| Diagnosis {
                finding: Finding::Cause(cause.kind),
                message: message.unwrap_or(cause.message),
                attempt: Some((operation, attempt, since)),
            };
        if conditions.is_ready() {
            let resize = conditions.holding(type_::RESIZING).map(Progress::from_condition).filter(has_cause);
            return Some(resize.map_or(Diagnosis::new(Finding::Ready, ready), |it| of_record(it, None)));
        }
        let reason = conditions.ready_reason();
        let is_expired = matches!(reason, Reason::ClaimExpired | Reason::SandboxExpired);
        if is_expired && Progress::read(conditions).is_some_and(|record| record.inputs.is_some()) {
            return Some(Diagnosis::new(Finding::Ended, ready));
        }
        Some(match Progress::read(conditions).filter(|it| has_cause(it) && explains(it, &reason)) {
            Some(record) => of_record(record, Some(ready)),
            None => Diagnosis::new(Finding::of_reason(&reason), ready),
        })
    }
}

/// A second pod, an unreadable spec or another controller sets the reason, and leaves an older record in
/// place.
fn explains(record: &Progress, reason: &Reason) -> bool {
    match reason {
        Reason::MultiplePods | Reason::Unset | Reason::Other(_) => false,
        Reason::InvalidConfiguration => record.cause.kind == CauseKind::InvalidConfiguration,
        _ => true,
    }
}
