//! What the policies of one hook would do to each object that exists now, if nothing else happened.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use berm_core::guard::Guard;
use berm_core::hook::{Action, Failure, Hook, Input, Ruling, snapshot};
use berm_core::status::was_ever_ready;
use berm_core::view::{Kind, Object, Ref};
use berm_core::{Step, Text};
use berm_policy::Evaluation;
use serde::Serialize;

use crate::dry_run::{DryRun, Effect};

/// In the order in which a report shows them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Expire,
    RollBack,
    Retry,
    Suspend,
    Refuse,
    Reject,
    Scale,
    Defer,
    Queue,
    /// The plugin fails, so the object waits.
    Fail,
    /// A destructive verdict that the budget vetoes.
    BudgetVeto,
    /// A verdict that the template does not allow.
    TemplateVeto,
}

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub verb: Verb,
    /// `KIND NAMESPACE/NAME` of the question's subject.
    pub subject: String,
    pub handed_out: bool,
    pub after: Duration,
    /// Such as the operation and its cause.
    pub circumstance: String,
    pub policy: Text,
    pub reason: Text,
    pub target: Option<u32>,
}

/// For each object that asks, the first thing that would be destroyed, or else the first that would be held up.
pub(super) async fn collect(mut run: DryRun, hook: Hook) -> Result<BTreeMap<Ref, Outcome>> {
    let (mut outcomes, mut asked) = (BTreeMap::<Ref, Outcome>::new(), BTreeMap::<Ref, Evaluation>::new());
    while let Some(effect) = run.next().await? {
        let (actor, verb) = match effect {
            Effect::Asked(actor, evaluation) if evaluation.question.hook() == hook => {
                let verb = verb_of_answer(&evaluation);
                asked.insert(actor.clone(), evaluation);
                (actor, verb)
            }
            Effect::Write(change) => {
                let written = verdict_of_write(change.call.step);
                // No node runs here, so every later attempt would fail too. A sleep needs none.
                if written.is_some_and(|(_, verb)| verb != Verb::Suspend) {
                    run.drop_from_focus(&change.call.actor);
                }
                (change.call.actor.clone(), written.filter(|(own, _)| *own == hook).map(|(_, verb)| verb))
            }
            Effect::Veto { actor, hook: own, guard: Guard::Budget, .. } if own == hook => {
                outcomes.remove(&actor);
                (actor, Some(Verb::BudgetVeto))
            }
            Effect::Veto { actor, hook: own, guard: Guard::Lifetime | Guard::Size, .. } if own == hook => {
                (actor, Some(Verb::TemplateVeto))
            }
            Effect::Asked(..) | Effect::Veto { .. } | Effect::Event(_) | Effect::Refused(_) => continue,
        };
        if let (Some(verb), Some(evaluation)) = (verb, asked.get(&actor)) {
            let outcome = describe(verb, evaluation, run.object(&actor), run.elapsed());
            if outcomes.get(&actor).is_none_or(|earlier| supersedes(&outcome, earlier)) {
                outcomes.insert(actor, outcome);
            }
        }
    }
    // A claim that was queued before may stay so without a write.
    for (actor, evaluation) in asked {
        if let Some(claim @ Object::Claim(it)) = run.object(&actor).filter(|_| hook == Hook::Admit)
            && it.is_queued()
        {
            outcomes
                .entry(actor)
                .or_insert_with(|| describe(Verb::Queue, &evaluation, Some(claim), Duration::ZERO));
        }
    }
    Ok(outcomes)
}

/// Of a pool's targets, the lowest counts.
fn supersedes(later: &Outcome, earlier: &Outcome) -> bool {
    match earlier.verb {
        Verb::Scale => later.verb == Verb::Scale && later.target < earlier.target,
        Verb::BudgetVeto => later.verb < Verb::Reject,
        _ => later.verb < earlier.verb,
    }
}

fn verb_of_answer(Evaluation { question, answer, .. }: &Evaluation) -> Option<Verb> {
    match &answer.ruling {
        Ruling::Failed { failure: Failure::Error(_), .. } => Some(Verb::Fail),
        Ruling::Verdict { action: Action::Scale(_), .. } => Some(Verb::Scale),
        Ruling::Verdict { action: Action::Snapshot(snapshot::Action::Defer(_)), .. } => Some(Verb::Defer),
        Ruling::Verdict { action: action @ Action::Snapshot(_), .. } => {
            question.input.is_destructive(None, Some(action)).then_some(Verb::Reject)
        }
        // Any other verdict counts once it is past the guards, and is written.
        Ruling::Verdict { action: Action::Rollback(_) | Action::Admit(_) | Action::Lifetime(_), .. }
        | Ruling::Failed { .. }
        | Ruling::NoOpinion => None,
    }
}

fn verdict_of_write(step: Step) -> Option<(Hook, Verb)> {
    use Step::*;
    match step {
        RollBackClaim | RollBackPod | RollBackResize | RollBackRollout => {
            Some((Hook::Rollback, Verb::RollBack))
        }
        RetryClaim | RetryPod | RetryMember | RetryRollout => Some((Hook::Rollback, Verb::Retry)),
        RefuseClaim => Some((Hook::Admit, Verb::Refuse)),
        Sleep => Some((Hook::Lifetime, Verb::Suspend)),
        EndSandbox => Some((Hook::Lifetime, Verb::Expire)),
        _ => None,
    }
}

fn describe(
    verb: Verb,
    Evaluation { question, answer, .. }: &Evaluation,
    actor: Option<&Object>,
    after: Duration,
) -> Outcome {
    let subject = &question.subject;
    let (policy, reason) = match &answer.ruling {
        Ruling::Verdict { policy, reason, .. }
        | Ruling::Failed { policy, failure: Failure::Error(reason) } => (policy.clone(), reason.clone()),
        Ruling::Failed { .. } | Ruling::NoOpinion => Default::default(),
    };
    let (handed_out, target) = match (&question.input, answer.ruling.action(), actor) {
        (Input::Rollback(input), ..) => (input.handed_out, None),
        (Input::Admit(input), ..) => (input.lost_sandbox, None),
        (Input::Lifetime(_), ..) => (true, None),
        (Input::Scale(pool), Some(Action::Scale(action)), _) => {
            (false, Some(action.target.min(pool.max_replicas)))
        }
        (Input::Snapshot(_), _, Some(Object::Sandbox(it))) => {
            let is_member = subject.kind == Kind::Sandbox.name() && subject.pool.is_some();
            (!is_member && was_ever_ready(&it.status.conditions), None)
        }
        _ => (false, None),
    };
    Outcome {
        verb,
        subject: format!("{} {}/{}", subject.kind, subject.namespace, subject.name),
        handed_out,
        after,
        circumstance: question.input.replay_group(subject),
        policy,
        reason,
        target,
    }
}
