//! The default rollback policy: the first rule that matches decides.

mod backoff;
mod check;
mod rule;
mod standard;
#[cfg(test)]
mod tests;

use std::time::Duration;

use berm_sdk::rollback::{Action, Answer, Input, Policy};
use berm_sdk::{Finding, Result};
use serde::Deserialize;

use rule::Rule;

/// Berm asks again whenever the cause changes, so an open-ended wait needs no short timer.
const UNTIL_THE_CAUSE_CHANGES: Duration = Duration::from_hours(1);

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Rules {
    rules: Vec<Rule>,
    /// Whether the API's standard behaviour follows the rules.
    standard: bool,
}

impl Policy for Rules {
    fn decide(&self, input: &Input) -> Result<Answer> {
        let mut next_due = None;
        let answer = 'first_match: {
            for (number, rule) in (1..).zip(&self.rules).filter(|(_, rule)| rule.when.applies_to(input)) {
                let left = rule.when.after.saturating_sub(input.elapsed);
                if left.is_zero() {
                    break 'first_match rule.verdict(number, input).into();
                }
                next_due = Some(left.min(next_due.unwrap_or(left)));
            }
            if self.standard { standard::decide(input) } else { Answer::NoOpinion }
        };
        Ok(match next_due {
            Some(due) => waking_by(due, answer),
            None => answer,
        })
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        check::findings(self)
    }
}

/// Shortens an answer's timer, so that an earlier rule fires when it is `due`.
fn waking_by(due: Duration, answer: Answer) -> Answer {
    match answer {
        Answer::NoOpinion => Answer::AskAgain(due),
        Answer::AskAgain(after) => Answer::AskAgain(after.min(due)),
        Answer::Verdict(mut verdict) => {
            // The other actions end the attempt, or name their own time to be asked again.
            if let Action::Wait(duration) = &mut verdict.action {
                *duration = due.min(*duration);
            }
            verdict.into()
        }
    }
}

berm_sdk::export_rollback!(Rules);
