//! Rules for the `snapshot` hook. `after` counts from the last change of the pod's condition Ready.

use std::time::Duration;

use berm_sdk::snapshot::{Action, Answer, Condition, Container, Input, Pod, Policy, Verdict};
use berm_sdk::{Finding, Result};
use cel::Value;
use serde::Deserialize;

use crate::expression::{Expression, Variables};
use crate::rules::{self, UNTIL_SOMETHING_CHANGES};
use crate::values::{self, duration, int, labels, list, optional_text, record, text, time};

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
    reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Then {
    Accept,
    Defer,
    Reject,
}

impl rules::Rule for Rule {
    fn condition(&self) -> &Expression {
        &self.r#if
    }
}

impl Policy for Rules {
    fn decide(&self, input: &Input) -> Result<Answer> {
        let age = input.pod.condition("Ready").map(|ready| ready.age).unwrap_or_default();
        let time_left = |rule: &Rule| Some(rule.after.saturating_sub(age));
        rules::decide(&self.rules, &variables(input)?, time_left, |choice| {
            let action = match choice.rule.then {
                Then::Accept => Action::Accept,
                Then::Defer => Action::Defer(choice.at_most(UNTIL_SOMETHING_CHANGES)),
                Then::Reject => Action::Reject,
            };
            Ok(Verdict::new(action, choice.reason(&choice.rule.reason)))
        })
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        let pod = Pod {
            conditions: vec![Condition::default()],
            containers: vec![Container::default()],
            ..Pod::default()
        };
        let sample =
            values::sample_pod_facts().and_then(|facts| variables(&Input { pod, facts, ..Input::default() }));
        rules::check(&self.rules, sample, |_, _| Ok(Vec::new()))
    }
}

fn variables(input: &Input) -> Result<Variables> {
    Variables::new(vec![
        ("now", time(input.now)),
        ("subject", values::subject(&input.subject)),
        ("settled", text(&input.settled)),
        ("proposed", text(&input.proposed)),
        ("operation", optional_text(&input.operation)),
        ("pod", pod(&input.pod)),
        ("facts", values::pod_facts(&input.facts)?),
    ])
}

fn pod(pod: &Pod) -> Value {
    let condition = |it: &Condition| {
        let status = it.status.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        vec![
            ("name", text(&it.name)),
            ("status", status.into()),
            ("reason", text(&it.reason)),
            ("message", text(&it.message)),
            ("age", duration(it.age)),
        ]
    };
    let container = |it: &Container| {
        vec![
            ("name", text(&it.name)),
            ("init", it.init.into()),
            ("state", text(&it.state)),
            ("reason", text(&it.reason)),
            ("ready", it.ready.into()),
            ("restartCount", int(it.restart_count)),
            ("image", text(&it.image)),
            ("imageId", text(&it.image_id)),
        ]
    };
    record(vec![
        ("uid", text(&pod.uid)),
        ("generation", int(pod.generation)),
        ("phase", text(&pod.phase)),
        ("node", optional_text(&pod.node)),
        ("conditions", list(&pod.conditions, condition)),
        ("annotations", labels(&pod.annotations)),
        ("containers", list(&pod.containers, container)),
    ])
}
