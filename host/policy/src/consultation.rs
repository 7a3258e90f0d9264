//! A question, its answer, and each call to a plugin that led there.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use berm_core::Text;
use berm_core::hook::{
    self, Answer, Failure, Hook, OnFailure, Opinion, Policies, Question, Subject, consult,
};

use crate::policy::Policy;
use crate::record::Summary;
use crate::shadow;

#[derive(Clone, Debug)]
pub struct Consultation {
    pub question: Arc<Question>,
    pub answer: Answer,
    /// In order. The last gave the answer, unless that is no opinion.
    pub calls: Vec<PluginCall>,
    /// Whether a shadow gets the question too.
    pub(crate) is_shadowed: bool,
}

#[derive(Clone, Debug)]
pub struct PluginCall {
    pub policy: Text,
    pub revision: Text,
    pub priority: i32,
    pub opinion: Result<Opinion, Failure>,
    pub began: SystemTime,
    pub took: Duration,
}

impl PluginCall {
    pub fn summary(&self) -> Summary {
        Summary::of_opinion(&self.opinion)
    }
}

impl Consultation {
    /// Asks the policies in turn, until one decides. The thread needs a worker's stack.
    pub(crate) fn hold<'a>(
        policies: impl Iterator<Item = &'a Policy>,
        question: Arc<Question>,
    ) -> Consultation {
        let calls = RefCell::default();
        let answer =
            consult(&Panel(policies.map(|policy| Witness { policy, calls: &calls }).collect()), &question);
        Consultation { question, answer, calls: calls.into_inner(), is_shadowed: false }
    }

    /// The answer, with the recheck that a shadow needs. That is no policy's doing, so no journal has it.
    pub fn for_the_controller(mut self) -> Answer {
        if self.is_shadowed {
            shadow::keep_watching(self.question.hook(), &mut self.answer);
        }
        self.answer
    }
}

/// Policies that are known to match.
struct Panel<'a>(Vec<Witness<'a>>);

struct Witness<'a> {
    policy: &'a Policy,
    calls: &'a RefCell<Vec<PluginCall>>,
}

impl<'a> Policies for Panel<'a> {
    type Policy = Witness<'a>;

    fn matching(&self, _: Hook, _: &Subject) -> impl Iterator<Item = &Witness<'a>> {
        self.0.iter()
    }
}

impl hook::Policy for Witness<'_> {
    fn name(&self) -> &Text {
        &self.policy.name
    }

    fn on_failure(&self) -> OnFailure {
        self.policy.terms.on_failure
    }

    fn decide(&self, question: &Question) -> Result<Opinion, Failure> {
        let (policy, began, clock) = (self.policy, SystemTime::now(), Instant::now());
        let opinion = policy.decide(question);
        self.calls.borrow_mut().push(PluginCall {
            policy: policy.name.clone(),
            revision: policy.revision.clone(),
            priority: policy.terms.priority,
            opinion: opinion.clone(),
            began,
            took: clock.elapsed(),
        });
        opinion
    }
}
