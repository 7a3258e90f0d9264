//! Asks a revision that is not in force: new questions, or a journal's.

use std::cmp::Reverse;
use std::sync::Arc;

use berm_core::hook::{Action, Answer, DEFAULT_POLICY, Failure, Policies, Question, Ruling};

use crate::policy::Policy;
use crate::table::Table;
use crate::{Candidate, Decision, Evaluation};

/// A candidate, followed by the policies in force. See [`Host::with_evaluator`](crate::Host::with_evaluator).
pub struct CandidateEvaluator<'a> {
    pub(crate) candidate: &'a Policy,
    pub(crate) followers: &'a [Candidate],
    pub(crate) table: &'a Table,
}

/// How the candidate's answer compares with a recorded one.
#[derive(Debug, PartialEq)]
pub enum Replayed {
    /// It lies outside the candidate's `match`, a policy of higher priority decided it, or one was loading.
    NotAsked,
    Same,
    /// The same for now, but the candidate wants to be asked again at a time when the journal has no line.
    AskedSooner,
    /// The same, since the candidate failed and its `onFailure` is `pass`.
    PassedOver,
    Changed(Answer),
}

impl<'a> CandidateEvaluator<'a> {
    /// Puts further candidates between this one and the default, for [`ask`](Self::ask).
    pub fn followed_by(&self, followers: &'a [Candidate]) -> CandidateEvaluator<'a> {
        CandidateEvaluator { followers, ..*self }
    }

    /// Asks the candidate and its followers whatever their `match` says, and then the default.
    pub fn ask(&self, question: Question) -> Answer {
        let question = Arc::new(question);
        let followers = self.followers.iter().map(|follower| &follower.policy);
        let rest = followers.chain(self.table.matching(question.hook(), &question.subject));
        Evaluation::run([self.candidate].into_iter().chain(rest), question.clone()).answer
    }

    /// The candidate takes the place of the policy that has its name or its revision. Any other policy
    /// is taken to say what the journal recorded.
    pub fn replay(
        &self,
        Decision { revision, priority, question, answer: recorded, .. }: &Decision,
    ) -> Replayed {
        let (candidate, hook) = (self.candidate, question.hook());
        let decider = match &recorded.ruling {
            Ruling::Failed { failure: Failure::Loading, .. } => return Replayed::NotAsked,
            Ruling::Verdict { policy, .. } | Ruling::Failed { policy, .. } => Some(policy),
            Ruling::NoOpinion => None,
        };
        let decider = decider.filter(|policy| *policy != DEFAULT_POLICY);
        let is_replaced = decider
            .is_some_and(|it| *it == candidate.name || revision.as_deref() == Some(&candidate.revision));
        let comes_first =
            |other| (Reverse(candidate.spec.priority), &candidate.name) < (Reverse(*priority), other);
        let is_asked = candidate.spec.applies_to(hook, &question.subject)
            && (is_replaced || decider.is_none_or(comes_first));
        if !is_asked && !is_replaced {
            return Replayed::NotAsked;
        }

        let default = self.table.matching(hook, &question.subject).filter(|_| is_replaced);
        let chain = is_asked.then_some(candidate).into_iter().chain(default);
        let answer = Evaluation::run(chain, Arc::new(question.clone())).answer;
        let leaves_it_to_others = answer.ruling == Ruling::NoOpinion && !is_replaced;
        if !leaves_it_to_others && effect(&answer.ruling) != effect(&recorded.ruling) {
            return Replayed::Changed(answer);
        }
        if !answer.passed_over.is_empty() {
            return Replayed::PassedOver;
        }
        let is_sooner = answer.ask_again.is_some_and(|new| recorded.ask_again.is_none_or(|old| new < old));
        if is_sooner { Replayed::AskedSooner } else { Replayed::Same }
    }
}

/// The action alone, without the policy or the reason. `Err` is a failure.
fn effect(ruling: &Ruling) -> Result<Option<&Action>, ()> {
    match ruling {
        Ruling::Verdict { action, .. } => Ok(Some(action)),
        Ruling::NoOpinion => Ok(None),
        Ruling::Failed { .. } => Err(()),
    }
}
