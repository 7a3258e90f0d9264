//! Finds rules that cannot mean what they say, or probably do not.

use std::time::Duration;

use berm_sdk::{Cause, Finding, Operation};

use crate::Rules;
use crate::rule::{Rule, Then};

/// Berm cuts longer delays to this.
const LONGEST_DELAY: Duration = Duration::from_hours(1);

pub fn findings(Rules { rules, standard }: &Rules) -> Result<Vec<Finding>, Finding> {
    if rules.is_empty() && !standard {
        return Ok(vec![Finding::new("", "there are no rules, so this policy decides nothing")]);
    }
    let mut warnings = Vec::new();
    for (index, rule) in rules.iter().enumerate() {
        let in_rule = |found: Finding| Finding { path: format!("/rules/{index}{}", found.path), ..found };
        if let Some(error) = contradiction(rule) {
            return Err(in_rule(error));
        }
        let found = [
            hits_healthy_starts(rule),
            meant_as_lifetime(rule),
            overlong_delay(rule),
            overtaken(index, rules),
        ];
        warnings.extend(unknown_causes(rule).chain(found.into_iter().flatten()).map(in_rule));
    }
    Ok(warnings)
}

fn contradiction(rule: &Rule) -> Option<Finding> {
    let (path, message) = match (rule.delay, rule.max_delay) {
        (Some(_), _) if rule.then != Then::Retry => {
            ("/delay", "`delay` goes only with `then: retry`; to act later, use `after` under `when`")
        }
        (_, Some(_)) if rule.then != Then::Retry => ("/maxDelay", "`maxDelay` goes only with `then: retry`"),
        (Some(first), Some(longest)) if longest < first => {
            ("/maxDelay", "`maxDelay` is shorter than `delay`")
        }
        _ if rule.when.attempts().is_empty() => (
            "/when/maxAttempt",
            "no attempt matches: `maxAttempt` must be at least 1, and at least `minAttempt`",
        ),
        _ if rule.when.handed_out == Some(true) && rule.when.pool_member == Some(true) => {
            ("/when/handedOut", "nothing matches: a pool member has never been handed out")
        }
        _ => return None,
    };
    Some(Finding::new(path, message))
}

fn unknown_causes(rule: &Rule) -> impl Iterator<Item = Finding> {
    let causes = rule.when.cause.iter().enumerate();
    causes.filter(|(_, cause)| matches!(cause, Cause::Other(_))).map(|(index, cause)| {
        let message = match cause.closest_known() {
            Some(guess) => format!("unknown cause `{cause}`: did you mean `{guess}`?"),
            None => format!("unknown cause `{cause}`: it matches only if Kubernetes reports exactly that"),
        };
        Finding::new(format!("/when/cause/{index}"), message)
    })
}

fn hits_healthy_starts(Rule { when, then, .. }: &Rule) -> Option<Finding> {
    let any_start = when.cause.is_empty()
        || when.cause.iter().any(|cause| matches!(cause, Cause::Starting | Cause::Resizing));
    // Writing a session record again destroys nothing.
    let harmless = *then == Then::Wait || (*then == Then::Retry && when.operation == [Operation::Publish]);
    (any_start && when.after.is_zero() && !harmless).then(|| {
        let message = "this rule acts on any wait at once, even an ordinary start-up or resize (cause \
                       `Starting` or `Resizing`): name the failures in `cause`, or allow time with `after`";
        Finding::new("", message)
    })
}

fn meant_as_lifetime(Rule { when, then, .. }: &Rule) -> Option<Finding> {
    let is_about_failure =
        !when.cause.is_empty() || when.attempts() != (1..=u32::MAX) || when.pool_member == Some(true);
    let is_timed_end = when.operation == [Operation::Run] && !when.after.is_zero() && *then != Then::Wait;
    (is_timed_end && !is_about_failure).then(|| {
        let message = "`operation: run` never fires for a healthy sandbox, and `after` counts from its \
                       failure: to limit its age, use `builtin:idle` with `maxAge`; otherwise name a `cause`";
        Finding::new("/when/operation", message)
    })
}

fn overlong_delay(rule: &Rule) -> Option<Finding> {
    let delays = [("/delay", rule.delay), ("/maxDelay", rule.max_delay)];
    let (path, _) = delays.into_iter().find(|(_, delay)| *delay > Some(LONGEST_DELAY))?;
    Some(Finding::new(path, "Berm retries after 1h at the latest"))
}

/// Finds a rule that always decides before this one can: by standing above it, or by ending the
/// attempt before this one's `after`.
fn overtaken(index: usize, rules: &[Rule]) -> Option<Finding> {
    let when = &rules[index].when;
    // A retry of `publish` does not restart the time that `after` counts.
    let may_publish = when.operation.contains(&Operation::Publish);
    let ends_the_attempt = |then| then == Then::RollBack || (then == Then::Retry && !may_publish);
    let (rival, _) = rules.iter().enumerate().find(|(position, rival)| {
        let first = if *position < index {
            rival.when.after <= when.after
        } else {
            rival.when.after < when.after && ends_the_attempt(rival.then)
        };
        first && rival.when.covers(when)
    })?;
    Some(Finding::new("", format!("rule {} always decides before this one can", rival + 1)))
}
