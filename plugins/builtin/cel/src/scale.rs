//! Rules for the `scale` hook. `after` is how long the target must have stood before a rule changes it.
//!
//! Meanwhile that rule keeps the target. If it passed the question on, each change that it made would restart
//! its own time, and the next rule would undo the change.

use std::time::Duration;

use berm_sdk::scale::{Answer, Claims, Failure, Input, Members, Policy, Verdict, WarmUp};
use berm_sdk::{Cause, Finding, Result};
use chrono::TimeDelta;
use serde::Deserialize;

use crate::check;
use crate::expression::{Expression, Variables};
use crate::rules;
use crate::values::{self, duration, int, list, optional_text, record, text, time};

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rules {
    rules: Vec<Rule>,
    /// For rules whose answer changes with the time alone.
    ask_again: Option<Duration>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    r#if: Expression,
    #[serde(default)]
    after: Duration,
    target: Expression,
    max_create: Option<Expression>,
    reason: Option<String>,
}

impl rules::Rule for Rule {
    fn condition(&self) -> &Expression {
        &self.r#if
    }
}

impl Policy for Rules {
    fn decide(&self, input: &Input) -> Result<Answer> {
        let (variables, age) = (variables(input)?, input.now.duration_since(input.previous_target_at));
        let answer = rules::decide(
            &self.rules,
            &variables,
            |_| Some(Duration::ZERO),
            |choice| {
                let Rule { after, target, max_create, reason, .. } = choice.rule;
                let wanted = target.count(&variables.context)?;
                let left = after.saturating_sub(age.unwrap_or_default());
                let held_for = Some(left).filter(|left| !left.is_zero() && wanted != input.previous_target);
                Ok(Verdict {
                    max_create: max_create.as_ref().map(|it| it.count(&variables.context)).transpose()?,
                    ask_again: self.ask_again.into_iter().chain(held_for).min(),
                    ..Verdict::new(held_for.map_or(wanted, |_| input.previous_target), choice.reason(reason))
                })
            },
        )?;
        Ok(rules::asking_again(self.ask_again, answer))
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        let Input { now: at, .. } = Input::default();
        let sample = Input {
            failures: vec![Failure { at, cause: Cause::PodFailed }],
            warm_ups: vec![WarmUp { at, took: Duration::from_secs(1) }],
            claims: vec![Claims::default()],
            ..Input::default()
        };
        rules::check(&self.rules, variables(&sample), |rule, sample| {
            let mut warnings = check::count("/target", &rule.target, sample)?;
            if let Some(max_create) = &rule.max_create {
                warnings.extend(check::count("/maxCreate", max_create, sample)?);
            }
            let follows_time = |it: &Expression| {
                it.reads("now") || it.reads("claims") || it.0.references().has_function(CLAIMS_WITHIN)
            };
            if self.ask_again.is_none() && (follows_time(&rule.r#if) || follows_time(&rule.target)) {
                let message =
                    "this rule depends on the time, but an idle pool is not asked again: set `askAgain`";
                warnings.push(Finding::new("", message));
            }
            Ok(warnings)
        })
    }
}

/// CEL cannot add up a list.
const CLAIMS_WITHIN: &str = "claimsWithin";

fn variables(input: &Input) -> Result<Variables> {
    let Members { ready, starting, unschedulable, terminating, in_flight } = input.members;
    let members = vec![
        ("ready", int(ready)),
        ("starting", int(starting)),
        ("unschedulable", int(unschedulable)),
        ("terminating", int(terminating)),
        ("inFlight", int(in_flight)),
    ];
    let facts = vec![
        ("waitingClaims", int(input.facts.waiting_claims()?)),
        ("refusedMembers", int(input.facts.refused_members()?)),
        ("rollout", optional_text(&input.facts.rollout()?)),
        ("truncated", input.facts.truncated()?.into()),
    ];
    let runs = Vec::from_iter(input.claims.chunk_by(PartialEq::eq).map(|same| (same[0], same.len())));
    let run = |(claims, seconds): &(Claims, usize)| {
        vec![("warm", int(claims.warm)), ("cold", int(claims.cold)), ("seconds", int(*seconds))]
    };
    let mut variables = Variables::new(vec![
        ("now", time(input.now)),
        ("subject", values::subject(&input.subject)),
        ("replicas", int(input.replicas)),
        ("maxReplicas", int(input.max_replicas)),
        ("members", record(members)),
        ("failures", list(&input.failures, |it| vec![("at", time(it.at)), ("cause", text(&it.cause))])),
        ("warmUps", list(&input.warm_ups, |it| vec![("at", time(it.at)), ("took", duration(it.took))])),
        ("claims", list(&runs, run)),
        ("history", duration(input.history)),
        ("previousTarget", int(input.previous_target)),
        ("previousTargetAt", time(input.previous_target_at)),
        ("facts", record(facts)),
    ])?;
    let pool = input.clone();
    let within = move |window: TimeDelta| i64::from(pool.claims_within(window.to_std().unwrap_or_default()));
    variables.context.add_function(CLAIMS_WITHIN, within)?;
    Ok(variables)
}
