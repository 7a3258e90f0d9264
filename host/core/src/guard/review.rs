//! What the guards would make of one answer, for tools that have no controller.
//!
//! It applies the planner's own rules, but for those that depend on other objects: the rate of
//! destructive verdicts, the pace of creates, and what a template allows.

use std::time::Duration;

use super::{Guard, limits};
use crate::hook::{Action, Answer, Input, Question, admit, rollback, snapshot};
use crate::view::{Kind, Truth, type_};

/// A way in which the controller would depart from an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The roll-back becomes a wait.
    HandedOut,
    /// The claim is served in spite of the refusal.
    KeptPlace,
    /// The loss of readiness is accepted.
    LossOfReadiness,
    /// The loss of readiness is held back for only this much longer.
    LossHeldFor(Duration),
    /// The target is lowered to this.
    Target(u32),
    Delay {
        asked: Duration,
        granted: Duration,
    },
}

impl Bound {
    /// The veto that the controller would report at once.
    pub fn veto(self) -> Option<Guard> {
        match self {
            Bound::HandedOut => Some(Guard::HandedOut),
            Bound::KeptPlace => Some(Guard::KeptPlace),
            Bound::LossOfReadiness => Some(Guard::LossOfReadiness),
            Bound::Target(_) => Some(Guard::PoolSize),
            Bound::LossHeldFor(_) | Bound::Delay { .. } => None,
        }
    }
}

pub fn review(question: &Question, answer: &Answer) -> Vec<Bound> {
    let action = answer.ruling.action();
    let on_action = match (&question.input, action) {
        (Input::Rollback(input), Some(Action::Rollback(rollback::Action::RollBack))) => {
            limits::forbids_roll_back(&input.operation, input.handed_out).then_some(Bound::HandedOut)
        }
        (_, Some(Action::Rollback(rollback::Action::Retry(asked)))) => delay(*asked, limits::retry_delay),
        (Input::Scale(input), Some(Action::Scale(action))) => {
            limits::lowered_target(action.target, input.max_replicas).map(Bound::Target)
        }
        (Input::Admit(input), Some(Action::Admit(admit::Action::Refuse))) => {
            input.lost_sandbox.then_some(Bound::KeptPlace)
        }
        (Input::Snapshot(input), _) if input.proposed == snapshot::NOT_READY => answer
            .ruling
            .deferring_policy()
            .and_then(|_| loss(question, input, action.and_then(Action::lifetime))),
        _ => None,
    };
    let next_question = action.and_then(Action::lifetime).into_iter().chain(answer.ask_again).min();
    on_action.into_iter().chain(next_question.and_then(|asked| delay(asked, limits::delay))).collect()
}

fn delay(asked: Duration, limit: fn(Duration) -> Duration) -> Option<Bound> {
    let granted = limit(asked);
    (granted != asked).then_some(Bound::Delay { asked, granted })
}

fn loss(question: &Question, input: &snapshot::Input, deferral: Option<Duration>) -> Option<Bound> {
    let Question { now, subject, .. } = question;
    let pool_member = subject.kind == Kind::Sandbox.name() && subject.pool.is_some();
    let lapse =
        input.pod.conditions.iter().find(|it| it.name == type_::READY && it.status != Truth::True.name());
    let left = limits::loss_deadline(lapse.map(|ready| *now - ready.age), *now).since(*now);
    if limits::forbids_deferral(left.is_zero(), pool_member) {
        return Some(Bound::LossOfReadiness);
    }
    deferral.is_some_and(|asked| asked > left).then_some(Bound::LossHeldFor(left))
}
