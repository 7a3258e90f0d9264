//! What the policies say.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use berm_core::hook::admit::{self, Limit, Terms};
use berm_core::hook::{
    Action, Answer, Failure, Hook, Input, InstalledPolicy, Question, Role, Ruling, Scope, lifetime, rollback,
    scale, snapshot,
};
use berm_core::view::{Amounts, Quantity};
use fastrand::Rng;

use crate::budget::{self, Ledgers};
use crate::node::TOO_MANY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Plugins {
    /// They accept and wait, keep `spec.replicas`, and give up on members that have finished or are invalid,
    /// and on a size that a claim waits for in vain.
    Calm,
    /// Calm, but for giving up on any operation that is in trouble.
    RollBack,
    /// Calm, but for retrying any operation that is in trouble.
    Retry,
    /// `RollBack` if the number is even and else `Retry`, and `expire` too, with a budget of one sandbox.
    /// The number is the revision.
    Budgeted(u8),
    /// Calm, but for serving every claim on these terms.
    Gate(Gate),
    /// Calm, but for giving this verdict on every sandbox that was handed out.
    Lifetime(lifetime::Action),
    /// Any verdict at all, and failures.
    Wild(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gate {
    pub max_claims: u32,
    pub cold: bool,
    pub group: Option<&'static str>,
    pub cpus: Option<u32>,
}

impl Gate {
    pub const ONE_AT_A_TIME: Gate = Gate { max_claims: 1, cold: true, group: None, cpus: None };

    /// The claim `a` may always start cold, and is planned first. So it competes with those that wait for a member.
    fn terms(self, claim: &str) -> Terms {
        Terms {
            cold: self.cold || claim == "a",
            limit: Some(Limit { group: self.group.map(Into::into), max_claims: self.max_claims }),
            size: self.cpus.map(|it| Amounts { cpu: Some(Quantity::new(&it.to_string())), memory: None }),
            ..Terms::default()
        }
    }
}

impl Plugins {
    fn is_enforced_on(self, hook: Hook) -> bool {
        match self {
            Plugins::Calm | Plugins::RollBack | Plugins::Retry => false,
            Plugins::Budgeted(_) => hook != Hook::Admit,
            Plugins::Gate(_) => hook == Hook::Admit,
            Plugins::Lifetime(_) => hook == Hook::Lifetime,
            // Arbitrary admission keeps most claims from getting anywhere, so fewer histories have it.
            Plugins::Wild(seed) => seed % if hook == Hook::Admit { 4 } else { 2 } == 0,
        }
    }

    pub(crate) fn installed(self, ledgers: &Ledgers) -> Vec<InstalledPolicy> {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let budget =
            if let Plugins::Budgeted(revision) = self { Some(ledgers.budget(revision)) } else { None };
        let role = |hook| if self.is_enforced_on(hook) { Role::Enforced } else { Role::Default };
        let (serial, scope) = (hasher.finish(), Scope::default);
        Hook::ALL
            .map(|hook| InstalledPolicy {
                serial,
                hook,
                role: role(hook),
                scope: scope(),
                budget: budget.clone(),
            })
            .into()
    }

    pub(crate) fn answer(self, question: &Question) -> Answer {
        if let Plugins::Budgeted(revision) = self {
            let destructive = match question.hook() {
                Hook::Lifetime => Plugins::Lifetime(lifetime::Action::Expire),
                _ => [Plugins::RollBack, Plugins::Retry][usize::from(revision % 2)],
            };
            let mut answer = destructive.answer(question);
            if let Ruling::Verdict { policy, .. } = &mut answer.ruling {
                *policy = budget::policy(revision);
            }
            return answer;
        }
        let action = match (self, &question.input) {
            (_, Input::Admit(_) | Input::Lifetime(_)) if !self.is_enforced_on(question.hook()) => {
                return Ruling::NoOpinion.into();
            }
            (Plugins::Gate(gate), Input::Admit(_)) => {
                Action::Admit(admit::Action::Serve(gate.terms(&question.subject.name).into()))
            }
            (Plugins::Lifetime(action), Input::Lifetime(_)) => Action::Lifetime(action),
            (Plugins::Wild(seed), _) => return wild(seed, question),
            (_, Input::Admit(_) | Input::Lifetime(_)) => return Ruling::NoOpinion.into(),
            (_, Input::Snapshot(_)) => Action::Snapshot(snapshot::Action::Accept),
            (_, Input::Scale(pool)) => {
                Action::Scale(scale::Action { target: pool.replicas, max_create: None, ask_again: None })
            }
            (_, Input::Rollback(case)) => {
                let in_trouble = !["Starting", "Terminating", "Resizing"].contains(&case.cause.as_str());
                let has_finished = matches!(case.pod_phase.as_deref(), Some("Failed" | "Succeeded"));
                let is_claims_size = case.operation == "resize" && !case.handed_out && !case.pool_member;
                Action::Rollback(match self {
                    Plugins::RollBack if in_trouble => rollback::Action::RollBack,
                    Plugins::Retry if in_trouble => rollback::Action::Retry(Duration::ZERO),
                    _ if case.cause == "InvalidConfiguration" => rollback::Action::RollBack,
                    _ if is_claims_size && in_trouble => rollback::Action::RollBack,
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
        (2, _) => Ruling::NoOpinion,
        (3..=7, Input::Rollback(_)) => verdict(Action::Rollback(rollback::Action::Wait(delay))),
        (8 | 9, Input::Rollback(_)) => verdict(Action::Rollback(rollback::Action::Retry(delay))),
        (_, Input::Rollback(_)) => verdict(Action::Rollback(rollback::Action::RollBack)),
        (3..=7, Input::Snapshot(_)) => verdict(Action::Snapshot(snapshot::Action::Accept)),
        (8..=10, Input::Snapshot(_)) => verdict(Action::Snapshot(snapshot::Action::Defer(delay))),
        (_, Input::Snapshot(_)) => verdict(Action::Snapshot(snapshot::Action::Reject)),
        (3..=9, Input::Admit(input)) => {
            let gate = Gate {
                max_claims: [0, 1, 1, 2, 2, u32::MAX][rng.usize(..6)],
                cold: rng.u8(..3) > 0,
                group: [None, Some("x"), Some("y")][rng.usize(..3)],
                cpus: [None, None, Some(0), Some(2), Some(TOO_MANY), Some(1000)][rng.usize(..6)],
            };
            let terms = gate.terms(&question.subject.name);
            let terms = Terms {
                member: rng.choice(&input.candidates).map_or(Some("s".into()), |it| Some(it.name.clone())),
                priority: rng.i32(-1..2),
                limit: terms.limit.clone().filter(|_| rng.u8(..4) > 0),
                ask_again: rng.bool().then_some(delay),
                ..terms
            };
            verdict(Action::Admit(admit::Action::Serve(terms.into())))
        }
        (10, Input::Admit(_)) => verdict(Action::Admit(admit::Action::Wait(delay))),
        (_, Input::Admit(_)) => verdict(Action::Admit(admit::Action::Refuse)),
        (3..=6, Input::Lifetime(_)) => verdict(Action::Lifetime(lifetime::Action::Keep(delay))),
        (7..=9, Input::Lifetime(_)) => verdict(Action::Lifetime(lifetime::Action::Suspend)),
        (_, Input::Lifetime(_)) => verdict(Action::Lifetime(lifetime::Action::Expire)),
        (_, Input::Scale(_)) => verdict(Action::Scale(scale::Action {
            target: [0, 1, 2, 3, u32::MAX][rng.usize(..5)],
            max_create: rng.bool().then(|| rng.u32(..3)),
            ask_again: rng.bool().then_some(delay),
        })),
    };
    Answer { ask_again: rng.bool().then_some(delay), ..ruling.into() }
}
