//! How the policies that match a subject come to one answer.

use std::time::Duration;

use super::{Action, Hook, Question, Subject, snapshot};
use crate::Text;

/// The policies in force at one moment.
pub trait Policies {
    type Policy: Policy;

    /// Those that match, in the order to ask them. The hook's default comes last.
    fn matching(&self, hook: Hook, subject: &Subject) -> impl Iterator<Item = &Self::Policy>;
}

pub trait Policy {
    fn name(&self) -> &Text;
    fn on_failure(&self) -> OnFailure;
    fn decide(&self, question: &Question) -> Result<Opinion, Failure>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OnFailure {
    /// Change nothing, and ask again with back-off.
    #[default]
    Hold,
    /// Count it as no opinion.
    Pass,
}

/// What one policy said. The host has made `reason` one short line of plain text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Opinion {
    Verdict { action: Action, reason: Text },
    None { ask_again: Option<Duration> },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    /// Its first revision is not ready yet.
    Loading,
    /// It trapped, returned an error or went past a limit. The text is one short, plain line.
    Error(Text),
}

/// What the policies said together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Answer {
    pub ruling: Ruling,
    /// The earliest time that a policy without an opinion named.
    pub ask_again: Option<Duration>,
    /// The policies that failed and were passed over, with their errors.
    pub passed_over: Vec<(Text, Text)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ruling {
    Verdict { policy: Text, action: Action, reason: Text },
    NoOpinion,
    Failed { policy: Text, failure: Failure },
}

impl Ruling {
    pub fn action(&self) -> Option<&Action> {
        match self {
            Ruling::Verdict { action, .. } => Some(action),
            Ruling::NoOpinion | Ruling::Failed { .. } => None,
        }
    }

    /// The policy that keeps a snapshot from counting, by its verdict or by failing.
    pub(crate) fn deferring_policy(&self) -> Option<&Text> {
        match self {
            Ruling::Verdict { policy, action: Action::Snapshot(snapshot::Action::Defer(_)), .. }
            | Ruling::Failed { policy, .. } => Some(policy),
            Ruling::Verdict { .. } | Ruling::NoOpinion => None,
        }
    }
}

impl From<Ruling> for Answer {
    fn from(ruling: Ruling) -> Answer {
        Answer { ruling, ask_again: None, passed_over: Vec::new() }
    }
}

/// Asks each matching policy in turn, until one decides or fails.
pub fn consult(policies: &impl Policies, question: &Question) -> Answer {
    let mut answer = Answer::from(Ruling::NoOpinion);
    for candidate in policies.matching(question.hook(), &question.subject) {
        let policy = candidate.name().clone();
        match (candidate.decide(question), candidate.on_failure()) {
            (Ok(Opinion::Verdict { action, reason }), _) => {
                return Answer { ruling: Ruling::Verdict { policy, action, reason }, ..answer };
            }
            (Ok(Opinion::None { ask_again }), _) => {
                answer.ask_again = answer.ask_again.into_iter().chain(ask_again).min();
            }
            (Err(failure), OnFailure::Hold) => {
                return Answer { ruling: Ruling::Failed { policy, failure }, ..answer };
            }
            (Err(Failure::Error(error)), OnFailure::Pass) => answer.passed_over.push((policy, error)),
            (Err(Failure::Loading), OnFailure::Pass) => {}
        }
    }
    answer
}
