//! Rules for the `rollback` hook. `after` counts from the start of the attempt.

use std::time::Duration;

use berm_sdk::rollback::{Action, Answer, Input, Policy, Verdict};
use berm_sdk::{Finding, Operation, Result};
use serde::Deserialize;

use crate::expression::{Expression, Variables};
use crate::rules::{self, UNTIL_SOMETHING_CHANGES};
use crate::values::{self, duration, int, optional_text, text, time};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Rules {
    rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
struct Rule {
    r#if: Expression,
    #[serde(default)]
    after: Duration,
    then: Then,
    delay: Option<Duration>,
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Then {
    RollBack,
    Retry,
    Wait,
}

impl rules::Rule for Rule {
    fn condition(&self) -> &Expression {
        &self.r#if
    }
}

impl Policy for Rules {
    fn decide(&self, input: &Input) -> Result<Answer> {
        let time_left = |rule: &Rule| Some(rule.after.saturating_sub(input.elapsed));
        rules::decide(&self.rules, &variables(input)?, time_left, |choice| {
            let action = match choice.rule.then {
                Then::RollBack => Action::RollBack,
                Then::Retry => Action::Retry(choice.rule.delay.unwrap_or(Duration::from_secs(1))),
                Then::Wait => Action::Wait(choice.at_most(UNTIL_SOMETHING_CHANGES)),
            };
            Ok(Verdict::new(action, choice.reason(&choice.rule.reason)))
        })
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        let start_up =
            values::sample_pod_facts().and_then(|facts| variables(&Input { facts, ..Input::default() }));
        rules::check(&self.rules, start_up, |rule, start_up| {
            if rule.delay.is_some() && rule.then != Then::Retry {
                return Err(Finding::new(
                    "/delay",
                    "`delay` goes only with `then: retry`; to act later, use `after`",
                ));
            }
            let on_clock =
                ["elapsed", "sinceScheduled"].into_iter().find(|name| rule.r#if.reads(name)).map(|name| {
                    Finding::new(
                        "/if",
                        format!("Berm does not ask again just because `{name}` grows: use `after`"),
                    )
                });
            let acts_at_once = rule.then != Then::Wait && rule.after.is_zero();
            let too_eager = (acts_at_once && rule.r#if.holds(&start_up.context) == Ok(true)).then(|| {
                Finding::new(
                    "/if",
                    "this rule acts at once on an ordinary start-up: narrow it, or allow time with `after`",
                )
            });
            Ok(on_clock.into_iter().chain(too_eager).chain(meant_as_lifetime(rule)).collect())
        })
    }
}

fn meant_as_lifetime(Rule { r#if, after, then, .. }: &Rule) -> Option<Finding> {
    let of_failure = ["cause", "message", "attempt", "podHealthy", "podPhase", "poolMember", "facts"];
    let is_timed_end = *then != Then::Wait && (!after.is_zero() || r#if.reads("elapsed"));
    let is_about_failure = of_failure.into_iter().any(|name| r#if.reads(name));
    (is_timed_end && !is_about_failure && r#if.requires("operation", Operation::Run.as_str())).then(|| {
        let message = "`operation == 'run'` never holds for a healthy sandbox, and `after` counts from its \
                       failure: to limit its age, use `builtin:idle` with `maxAge`; otherwise test `cause`";
        Finding::new("/if", message)
    })
}

fn variables(input: &Input) -> Result<Variables> {
    Variables::new(vec![
        ("now", time(input.now)),
        ("subject", values::subject(&input.subject)),
        ("operation", text(&input.operation)),
        ("cause", text(&input.cause)),
        ("message", text(&input.message)),
        ("attempt", int(input.attempt)),
        ("elapsed", duration(input.elapsed)),
        ("podHealthy", input.pod_healthy.into()),
        ("podPhase", optional_text(&input.pod_phase)),
        ("sinceScheduled", duration(input.since_scheduled.unwrap_or_default())),
        ("handedOut", input.handed_out.into()),
        ("poolMember", input.pool_member.into()),
        ("gracePeriod", duration(input.grace_period)),
        ("failedPodPolicy", text(&input.failed_pod_policy)),
        ("facts", values::pod_facts(&input.facts)?),
    ])
}
