//! One object's standing question to one hook, and the answer for as long as it holds.

use std::time::Duration;

use crate::backoff::Backoff;
use crate::hook::{Action, Answer, Hook, Ruling, rollback, snapshot};
use crate::view::Ref;
use crate::{Time, guard};

const AFTER_FAILURE: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };

/// Goes out with a question, and comes back with its answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub actor: Ref,
    pub hook: Hook,
    pub(crate) situation: u64,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Inquiry {
    /// Stands for what was asked about. An answer says nothing about any other situation.
    pub situation: u64,
    pub reply: Option<Reply>,
    /// Failed calls in a row.
    pub failures: u32,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Reply {
    pub ruling: Ruling,
    /// When to ask again.
    pub until: Option<Time>,
    /// Whether the policy's allowance was charged for it.
    pub paid: bool,
    /// Whether a limit on it was reported.
    pub vetoed: bool,
}

impl Inquiry {
    pub fn receive(&mut self, answer: Answer, now: Time) {
        let failed = matches!(answer.ruling, Ruling::Failed { .. });
        self.failures = if failed { self.failures.saturating_add(1) } else { 0 };
        let named = match answer.ruling {
            Ruling::Verdict { action, .. } => lifetime(action),
            Ruling::NoOpinion => None,
            Ruling::Failed { .. } => Some(AFTER_FAILURE.after(self.failures)),
        };
        let until = named.into_iter().chain(answer.ask_again).min().map(|delay| now + guard::delay(delay));
        self.reply = Some(Reply { ruling: answer.ruling, until, paid: false, vetoed: false });
    }
}

/// How long a verdict holds, if it says.
pub(crate) fn lifetime(action: Action) -> Option<Duration> {
    match action {
        Action::Rollback(rollback::Action::Wait(delay))
        | Action::Snapshot(snapshot::Action::Defer(delay)) => Some(delay),
        Action::Scale(scale) => scale.ask_again,
        Action::Rollback(_) | Action::Snapshot(_) => None,
    }
}
