//! Rules for the `lifetime` hook. `after` counts from the hand-out, or for `suspend` from when the
//! sandbox last turned ready, unless `since` names another start.

use std::time::Duration;

use berm_sdk::lifetime::{Action, Activity, Answer, Input, Policy, Port, Verdict};
use berm_sdk::{Finding, Result};
use serde::Deserialize;

use crate::expression::{Expression, Variables};
use crate::rules::{self, UNTIL_SOMETHING_CHANGES};
use crate::values::{self, duration, int, list, record, time};

/// How often a `suspend` rule without `after` looks whether the sandbox has turned ready.
const RECHECK: Duration = Duration::from_secs(10);

/// The variables that change without a new question.
const DRIFTING: [&str; 9] = [
    "now",
    "age",
    "ready",
    "readyFor",
    "asleepFor",
    "idleFor",
    "activity",
    "activityKnown",
    "waitingForRoom",
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rules {
    rules: Vec<Rule>,
    /// For rules that read one of [`DRIFTING`].
    ask_again: Option<Duration>,
}

#[derive(Debug, Deserialize)]
struct Rule {
    r#if: Expression,
    #[serde(default)]
    after: Duration,
    since: Option<Since>,
    then: Then,
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Since {
    Idle,
    Asleep,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Then {
    Keep,
    Suspend,
    Expire,
}

impl rules::Rule for Rule {
    fn condition(&self) -> &Expression {
        &self.r#if
    }
}

impl Rule {
    fn time_left(&self, sandbox: &Input) -> Option<Duration> {
        let elapsed = match (self.since, self.then) {
            (Some(Since::Asleep), _) => Some(sandbox.asleep_for?),
            (None, Then::Keep | Then::Expire) => Some(sandbox.age),
            _ if sandbox.suspended || sandbox.asleep_for.is_some() => return None,
            (Some(Since::Idle), _) => idle_for(sandbox),
            (None, Then::Suspend) => sandbox.ready_for,
        };
        Some(match elapsed {
            Some(elapsed) => self.after.saturating_sub(elapsed),
            // Berm does not ask when it turns ready, or when its traffic becomes known.
            None if self.after.is_zero() => RECHECK,
            None => self.after,
        })
    }

    fn contradiction(&self) -> Option<&'static str> {
        match (self.since?, self.then) {
            (Since::Asleep, Then::Suspend) => Some("a sandbox that is asleep cannot be suspended"),
            (Since::Idle, _) if self.after.is_zero() => Some("`since: idle` needs `after`"),
            _ => None,
        }
    }
}

impl Policy for Rules {
    fn decide(&self, sandbox: &Input) -> Result<Answer> {
        let time_left = |rule: &Rule| rule.time_left(sandbox);
        let answer = rules::decide(&self.rules, &variables(sandbox)?, time_left, |choice| {
            let action = match choice.rule.then {
                Then::Keep => Action::Keep(choice.at_most(self.ask_again.unwrap_or(UNTIL_SOMETHING_CHANGES))),
                Then::Suspend => Action::Suspend,
                Then::Expire => Action::Expire,
            };
            Ok(Verdict::new(action, choice.reason(&choice.rule.reason)))
        })?;
        Ok(rules::asking_again(self.ask_again, answer))
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        let activity = Some(Activity { ports: vec![Port::default()], ..Activity::default() });
        rules::check(&self.rules, variables(&Input { activity, ..Input::default() }), |rule, handed_out| {
            if let Some(message) = rule.contradiction() {
                return Err(Finding::new("/since", message));
            }
            let drifts = rules::needs_ask_again(&rule.r#if, &DRIFTING).filter(|_| self.ask_again.is_none());
            let acts_at_once = rule.then != Then::Keep && rule.after.is_zero() && rule.since.is_none();
            let too_eager = (acts_at_once && rule.r#if.holds(&handed_out.context) == Ok(true)).then(|| {
                let message = "this rule acts as soon as a sandbox is handed out: narrow it, or allow time with `after`";
                Finding::new("/if", message)
            });
            Ok(drifts.into_iter().chain(too_eager).collect())
        })
    }
}

/// As `builtin:idle` counts by default.
fn idle_for(sandbox: &Input) -> Option<Duration> {
    sandbox.idle_for(&[], true)
}

fn variables(input: &Input) -> Result<Variables> {
    let port = |it: &Port| {
        vec![
            ("number", int(it.number)),
            ("sinceRequest", duration(it.since_request)),
            ("sinceByte", duration(it.since_byte)),
            ("openConnections", int(it.open_connections)),
        ]
    };
    let Activity { observed_for, ports } = input.activity.clone().unwrap_or_default();
    Variables::new(vec![
        ("now", time(input.now)),
        ("subject", values::subject(&input.subject)),
        ("age", duration(input.age)),
        ("ready", input.ready_for.is_some().into()),
        ("readyFor", duration(input.ready_for.unwrap_or_default())),
        ("asleep", input.asleep_for.is_some().into()),
        ("asleepFor", duration(input.asleep_for.unwrap_or_default())),
        ("suspended", input.suspended.into()),
        ("activityKnown", input.activity.is_some().into()),
        ("activity", record(vec![("observedFor", duration(observed_for)), ("ports", list(&ports, port))])),
        ("idleFor", duration(idle_for(input).unwrap_or_default())),
        ("waitingForRoom", int(input.waiting_for_room)),
        ("facts", values::subject_facts(&input.facts)?),
    ])
}
