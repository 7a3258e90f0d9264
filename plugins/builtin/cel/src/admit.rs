//! Rules for the `admit` hook. `after` counts from the start of the wait.
//!
//! `serve` and `wait` say how a claim waits for now. So they give way to a rule with a longer `after` once
//! that is due, wherever it stands.

use std::time::Duration;

use berm_sdk::admit::{Action, Answer, Candidate, Input, Limit, Policy, Pool, Size, Terms, Verdict};
use berm_sdk::{Finding, Result};
use cel::Context;
use serde::Deserialize;

use crate::amount::Amount;
use crate::check;
use crate::expression::{Expression, Variables};
use crate::rules::{self, Choice};
use crate::values::{self, duration, int, labels, list, optional_text, record, text, time};

/// Berm does not ask again when the pool or the queue changes, so only a timer ends a `wait`.
const WAIT: Duration = Duration::from_secs(5);
const UNTIL_QUEUED: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rules {
    rules: Vec<Rule>,
    /// For rules whose answer changes while the claim waits.
    ask_again: Option<Duration>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    r#if: Expression,
    #[serde(default)]
    after: Duration,
    then: Then,
    cold: Option<Expression>,
    member: Option<Expression>,
    priority: Option<Expression>,
    max_claims: Option<Expression>,
    group: Option<Expression>,
    cpu: Option<Amount>,
    memory: Option<Amount>,
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Then {
    Serve,
    Wait,
    Refuse,
}

impl rules::Rule for Rule {
    fn condition(&self) -> &Expression {
        &self.r#if
    }
}

impl Policy for Rules {
    fn decide(&self, claim: &Input) -> Result<Answer> {
        let context = variables(claim)?.context;
        let next_due = self.next_due(claim);
        let Some((number, rule)) = self.deciding_rule(claim, &context)? else {
            return Ok(rules::asking_again(
                self.ask_again,
                next_due.map_or(Answer::NoOpinion, Answer::AskAgain),
            ));
        };
        let choice = Choice { rule, number, overtaken_in: next_due };
        let action = match rule.then {
            Then::Serve => Action::Serve(Terms {
                ask_again: self.ask_again.into_iter().chain(next_due).min(),
                ..rule.terms(&context).map_err(rules::failure_of(number))?
            }),
            Then::Wait => Action::Wait(choice.at_most(self.ask_again.unwrap_or(WAIT))),
            Then::Refuse => Action::Refuse,
        };
        Ok(Verdict::new(action, choice.reason(&rule.reason)).into())
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        let sample = Input { candidates: vec![Candidate::default()], ..Input::default() };
        rules::check(&self.rules, variables(&sample), |rule, sample| {
            let mut warnings = rule.check_terms(sample)?;
            if self.ask_again.is_none() {
                warnings.extend(rules::needs_ask_again(&rule.r#if, &["waited"]));
            }
            Ok(warnings)
        })
    }
}

impl Rules {
    /// The rules, with their numbers, that could decide for this claim now or later.
    fn in_play(&self, claim: &Input) -> impl Iterator<Item = (usize, &Rule)> {
        (1..).zip(&self.rules).filter(|(_, rule)| !(claim.lost_sandbox && rule.then == Then::Refuse))
    }

    fn deciding_rule(&self, claim: &Input, context: &Context) -> Result<Option<(usize, &Rule)>, String> {
        let mut chosen: Option<(usize, &Rule)> = None;
        for (number, rule) in self.in_play(claim).filter(|(_, rule)| rule.after <= claim.waited) {
            let may_decide =
                chosen.is_none_or(|(_, earlier)| earlier.then != Then::Refuse && earlier.after < rule.after);
            if may_decide && rule.r#if.holds(context).map_err(rules::failure_of(number))? {
                chosen = Some((number, rule));
            }
        }
        Ok(chosen)
    }

    /// Conditions are left out, since one that fails now may hold by then without a new question.
    fn next_due(&self, claim: &Input) -> Option<Duration> {
        let time_left = |(_, rule): (usize, &Rule)| match rule.after.saturating_sub(claim.waited) {
            Duration::ZERO => (!claim.queued && rule.r#if.reads("queued")).then_some(UNTIL_QUEUED),
            left => Some(left),
        };
        self.in_play(claim).filter_map(time_left).min()
    }
}

impl Rule {
    fn terms(&self, context: &Context) -> Result<Terms, String> {
        let text = |it: &Option<Expression>| it.as_ref().map_or(Ok(None), |it| it.text(context));
        let quantity = |it: &Option<Amount>| it.as_ref().map_or(Ok(None), |it| it.quantity(context));
        let priority = self.priority.as_ref().map_or(Ok(0), |it| it.integer(context))?;
        let max_claims = self.max_claims.as_ref().map(|it| it.count(context)).transpose()?;
        let group = text(&self.group)?;
        let size = Size { cpu: quantity(&self.cpu)?, memory: quantity(&self.memory)? };
        Ok(Terms {
            cold: self.cold.as_ref().map_or(Ok(true), |it| it.holds(context))?,
            member: text(&self.member)?,
            priority: priority.try_into().unwrap_or(if priority < 0 { i32::MIN } else { i32::MAX }),
            limit: max_claims
                .map(|most| group.map_or(Limit::of_namespace(most), |it| Limit::of_group(&it, most))),
            size: Some(size).filter(|size| *size != Size::default()),
            ask_again: None,
        })
    }

    fn check_terms(&self, sample: &Variables) -> Result<Vec<Finding>, Finding> {
        type Check<T> = fn(&str, &T, &Variables) -> Result<Vec<Finding>, Finding>;
        let expressions: [(_, _, Check<Expression>); 5] = [
            ("/cold", &self.cold, check::condition),
            ("/member", &self.member, check::text),
            ("/priority", &self.priority, check::count),
            ("/maxClaims", &self.max_claims, check::count),
            ("/group", &self.group, check::text),
        ];
        let expressions =
            expressions.map(|(path, term, check)| Some((path, check(path, term.as_ref()?, sample))));
        let amounts = [("/cpu", &self.cpu), ("/memory", &self.memory)]
            .map(|(path, term)| Some((path, check::amount(path, term.as_ref()?, sample))));

        let mut warnings = Vec::new();
        for (path, checked) in expressions.into_iter().chain(amounts).flatten() {
            if self.then != Then::Serve {
                return Err(Finding::new(path, format!("`{}` goes only with `then: serve`", &path[1..])));
            }
            warnings.extend(checked?);
        }
        if self.group.is_some() && self.max_claims.is_none() {
            return Err(Finding::new("/group", "`group` goes only with `maxClaims`"));
        }
        Ok(warnings)
    }
}

fn variables(input: &Input) -> Result<Variables> {
    let Pool { replicas, ready, starting } = input.pool;
    let pool = vec![("replicas", int(replicas)), ("ready", int(ready)), ("starting", int(starting))];
    let candidate = |it: &Candidate| {
        vec![
            ("name", text(&it.name)),
            ("age", duration(it.age)),
            ("node", optional_text(&it.node)),
            ("nodeLabels", labels(&it.node_labels)),
            ("claimsOnNode", int(it.claims_on_node)),
            ("revision", text(&it.revision)),
        ]
    };
    Variables::new(vec![
        ("now", time(input.now)),
        ("subject", values::subject(&input.subject)),
        ("waited", duration(input.waited)),
        ("queued", input.queued.into()),
        ("canStartWarm", input.can_start_warm.into()),
        ("lostSandbox", input.lost_sandbox.into()),
        ("pool", record(pool)),
        ("waitingAhead", int(input.waiting_ahead)),
        ("candidates", list(&input.candidates, candidate)),
        ("facts", values::subject_facts(&input.facts)?),
    ])
}
