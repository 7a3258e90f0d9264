//! The last question that one object put to one hook, and its answer until that expires.

use std::time::Duration;

use crate::guard::{Charge, Clearance};
use crate::hook::{Answer, Ruling};
use crate::util::Backoff;
use crate::view::Ref;
use crate::{Time, guard};

const AFTER_FAILURE: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };

#[derive(Clone, Debug, Hash)]
pub(crate) struct CachedVerdict {
    /// A hash of `epoch` and of what was asked. The answer is reused only while that stays the same.
    pub situation: u64,
    /// The policy epoch in which it was asked. None once a policy that matches `subject` has changed.
    pub epoch: Option<u64>,
    pub subject: Ref,
    pub reply: Option<Reply>,
    /// The question is still out, but its answer is no longer wanted.
    pub is_withdrawn: bool,
    /// Failed calls in a row.
    pub failures: u32,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Reply {
    pub ruling: Ruling,
    /// When to ask again.
    pub until: Option<Time>,
    /// Whether it was counted against the policy's rate limit.
    pub charged: bool,
    /// What it has asked of its policy's budget, and the reply once that has come.
    pub budget: Option<Box<(Charge, Option<Clearance>)>>,
    /// Whether a limit on it was reported.
    pub vetoed: bool,
    /// It could not be carried out when it was given, so it is asked for again before it is.
    pub deferred: bool,
}

impl CachedVerdict {
    pub fn is_awaited(&self) -> bool {
        self.reply.is_none() && !self.is_withdrawn
    }

    pub fn withdraw(&mut self) {
        self.is_withdrawn = self.reply.is_none();
    }

    pub fn receive(&mut self, answer: Answer, now: Time) {
        self.is_withdrawn = false;
        let failed = matches!(answer.ruling, Ruling::Failed { .. });
        self.failures = if failed { self.failures.saturating_add(1) } else { 0 };
        let named = match &answer.ruling {
            Ruling::Verdict { action, .. } => action.lifetime(),
            Ruling::NoOpinion => None,
            Ruling::Failed { .. } => Some(AFTER_FAILURE.after(self.failures)),
        };
        let until = named.into_iter().chain(answer.ask_again).min().map(|delay| now + guard::delay(delay));
        self.reply = Some(Reply {
            ruling: answer.ruling,
            until,
            charged: false,
            budget: None,
            vetoed: false,
            deferred: false,
        });
    }
}
