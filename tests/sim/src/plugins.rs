//! What the policies say.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use berm_core::hook::{
    Action, Answer, Failure, Hook, Input, InstalledPolicy, Question, Role, Ruling, Scope, rollback, scale,
    snapshot,
};
use fastrand::Rng;

use crate::budget::{self, Ledgers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plugins {
    /// They accept and wait, keep `spec.replicas`, and give up on members that have finished or are invalid.
    Calm,
    /// Calm, but for giving up on any operation that is in trouble.
    RollBack,
    /// Calm, but for retrying any operation that is in trouble.
    Retry,
    /// `RollBack` if the number is even and else `Retry`, with a budget of one sandbox. The number is the revision.
    Budgeted(u8),
    /// Any verdict at all, and failures.
    Wild(u32),
}

impl Plugins {
    pub(crate) fn installed(self, ledgers: &Ledgers) -> Vec<InstalledPolicy> {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let budget =
            if let Plugins::Budgeted(revision) = self { Some(ledgers.budget(revision)) } else { None };
        let is_enforced = budget.is_some() || matches!(self, Plugins::Wild(seed) if seed % 2 == 0);
        let role = if is_enforced { Role::Enforced } else { Role::Default };
        let (serial, scope) = (hasher.finish(), Scope::default);
        Hook::ALL
            .map(|hook| InstalledPolicy { serial, hook, role, scope: scope(), budget: budget.clone() })
            .into()
    }

    pub(crate) fn answer(self, question: &Question) -> Answer {
        if let Plugins::Budgeted(revision) = self {
            let mut answer = [Plugins::RollBack, Plugins::Retry][usize::from(revision % 2)].answer(question);
            if let Ruling::Verdict { policy, .. } = &mut answer.ruling {
                *policy = budget::policy(revision);
            }
            return answer;
        }
        let action = match (self, &question.input) {
            (Plugins::Wild(seed), _) => return wild(seed, question),
            (_, Input::Admit(_) | Input::Lifetime(_)) => return Ruling::NoOpinion.into(),
            (_, Input::Snapshot(_)) => Action::Snapshot(snapshot::Action::Accept),
            (_, Input::Scale(pool)) => {
                Action::Scale(scale::Action { target: pool.replicas, max_create: None, ask_again: None })
            }
            (_, Input::Rollback(case)) => {
                let in_trouble = !["Starting", "Terminating", "Resizing"].contains(&case.cause.as_str());
                let has_finished = matches!(case.pod_phase.as_deref(), Some("Failed" | "Succeeded"));
                Action::Rollback(match self {
                    Plugins::RollBack if in_trouble => rollback::Action::RollBack,
                    Plugins::Retry if in_trouble => rollback::Action::Retry(Duration::ZERO),
                    _ if case.cause == "InvalidConfiguration" => rollback::Action::RollBack,
                    _ if case.pool_member && has_finished => rollback::Action::RollBack,
                    _ => return Ruling::NoOpinion.into(),
                })
            }
        };
        verdict(action).into()
    }
}

fn verdict(action: Action) -> Ruling {
    Ruling::Verdict { policy: "policy".into(), action, reason: "because".into() }
}

fn wild(seed: u32, question: &Question) -> Answer {
    let mut hasher = DefaultHasher::new();
    (seed, question.now, &question.subject.name).hash(&mut hasher);
    // A target that followed the counts could swing for ever within one instant.
    if !matches!(question.input, Input::Scale(_)) {
        question.input.hash(&mut hasher);
    }
    let mut rng = Rng::with_seed(hasher.finish());
    let delay = Duration::from_millis([0, 1, 1500, 20_000, 90_000][rng.usize(..5)]);
    let failed = |failure| Ruling::Failed { policy: "policy".into(), failure };
    let ruling = match (rng.u8(..12), &question.input) {
        (0, _) => failed(Failure::Error("trap".into())),
        (1, _) => failed(Failure::Loading),
        (2, _) | (_, Input::Admit(_) | Input::Lifetime(_)) => Ruling::NoOpinion,
        (3..=7, Input::Rollback(_)) => verdict(Action::Rollback(rollback::Action::Wait(delay))),
        (8 | 9, Input::Rollback(_)) => verdict(Action::Rollback(rollback::Action::Retry(delay))),
        (_, Input::Rollback(_)) => verdict(Action::Rollback(rollback::Action::RollBack)),
        (3..=7, Input::Snapshot(_)) => verdict(Action::Snapshot(snapshot::Action::Accept)),
        (8..=10, Input::Snapshot(_)) => verdict(Action::Snapshot(snapshot::Action::Defer(delay))),
        (_, Input::Snapshot(_)) => verdict(Action::Snapshot(snapshot::Action::Reject)),
        (_, Input::Scale(_)) => verdict(Action::Scale(scale::Action {
            target: [0, 1, 2, 3, u32::MAX][rng.usize(..5)],
            max_create: rng.bool().then(|| rng.u32(..3)),
            ask_again: rng.bool().then_some(delay),
        })),
    };
    Answer { ask_again: rng.bool().then_some(delay), ..ruling.into() }
}
