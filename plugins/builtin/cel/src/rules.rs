//! Which rule decides, whatever the hook.

use std::time::Duration;

use berm_sdk::{Answer, Finding, Result};

use crate::expression::{Expression, Variables};

/// Berm asks again whenever its input changes, so an open-ended wait needs no short timer.
pub const UNTIL_SOMETHING_CHANGES: Duration = Duration::from_hours(1);

pub trait Rule {
    fn condition(&self) -> &Expression;
}

/// The rule that decides.
pub struct Choice<'a, R> {
    pub rule: &'a R,
    /// Counted from 1.
    pub number: usize,
    /// When an earlier rule, which lacks only its time, will decide instead.
    pub overtaken_in: Option<Duration>,
}

impl<R> Choice<'_, R> {
    /// Shortens a wait, so that the earlier rule fires on time.
    pub fn at_most(&self, wait: Duration) -> Duration {
        self.overtaken_in.map_or(wait, |due| due.min(wait))
    }

    pub fn reason(&self, written: &Option<String>) -> String {
        written.clone().unwrap_or_else(|| format!("rule {}", self.number))
    }
}

/// `time_left` is how long until a rule is due, or `None` to skip the rule.
pub fn decide<R: Rule, V>(
    rules: &[R],
    variables: &Variables,
    time_left: impl Fn(&R) -> Option<Duration>,
    verdict: impl FnOnce(Choice<R>) -> Result<V, String>,
) -> Result<Answer<V>> {
    let mut next_due = None;
    for (number, rule) in (1..).zip(rules) {
        let failed = failure_of(number);
        if let Some(left) = time_left(rule)
            && rule.condition().holds(&variables.context).map_err(failed)?
        {
            if left.is_zero() {
                return Ok(verdict(Choice { rule, number, overtaken_in: next_due }).map_err(failed)?.into());
            }
            next_due = Some(left.min(next_due.unwrap_or(left)));
        }
    }
    Ok(next_due.map_or(Answer::NoOpinion, Answer::AskAgain))
}

pub fn failure_of(number: usize) -> impl Fn(String) -> String + Copy {
    move |problem| format!("rule {number}: {problem}")
}

/// Has Berm ask again after `interval` at the latest, if the answer is no verdict.
pub fn asking_again<V>(interval: Option<Duration>, answer: Answer<V>) -> Answer<V> {
    match (answer, interval) {
        (Answer::NoOpinion, Some(interval)) => Answer::AskAgain(interval),
        (Answer::AskAgain(due), Some(interval)) => Answer::AskAgain(due.min(interval)),
        (answer, _) => answer,
    }
}

/// A warning if `condition` reads one of these variables, which change without a new question.
pub fn needs_ask_again(condition: &Expression, variables: &[&str]) -> Option<Finding> {
    let name = variables.iter().find(|name| condition.reads(name))?;
    let message =
        format!("Berm does not ask again just because `{name}` changes: use `after`, or set `askAgain`");
    Some(Finding::new("/if", message))
}

/// Checks each rule's condition against `sample`, and then whatever else `more` knows to check.
pub fn check<R: Rule>(
    rules: &[R],
    sample: Result<Variables>,
    more: impl Fn(&R, &Variables) -> Result<Vec<Finding>, Finding>,
) -> Result<Vec<Finding>, Finding> {
    let sample = sample.map_err(|error| Finding::new("", error.to_string()))?;
    let mut warnings = Vec::new();
    if rules.is_empty() {
        warnings.push(Finding::new("", "there are no rules, so this policy decides nothing"));
    }
    for (index, rule) in rules.iter().enumerate() {
        let in_rule = |found: Finding| Finding { path: format!("/rules/{index}{}", found.path), ..found };
        let found = crate::check::condition("/if", rule.condition(), &sample).map_err(in_rule)?;
        warnings.extend(found.into_iter().chain(more(rule, &sample).map_err(in_rule)?).map(in_rule));
    }
    Ok(warnings)
}
