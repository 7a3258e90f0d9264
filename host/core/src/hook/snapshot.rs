//! A report on a pod would change the status. Accept it?

use std::hash::Hash;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::encoding::{after, duration};
use super::vocabulary::{LAUNCH, OPERATION, PHASE, Words};
use super::{Definition, PodFacts, SAMPLE, Subject, Verdict, bounds, facts};
use crate::view::{Kind, excerpt};
use crate::{Labels, Text, Time};

// What `settled` and `proposed` may be.
pub const READY: &str = "ready";
pub const NOT_READY: &str = "not-ready";
pub const RESIZED: &str = "resized";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Input {
    pub settled: Text,
    pub proposed: Text,
    pub operation: Option<Text>,
    pub pod: Pod,
    #[serde(default, skip_serializing_if = "facts::is_empty")]
    pub facts: PodFacts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pod {
    pub uid: Text,
    pub generation: u64,
    pub phase: Text,
    pub node: Option<Text>,
    pub conditions: Vec<Condition>,
    pub annotations: Labels,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Condition {
    pub name: Text,
    pub status: Text,
    pub reason: Text,
    pub message: Text,
    #[serde(with = "duration")]
    pub age: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    pub name: Text,
    pub init: bool,
    pub state: Text,
    pub reason: Text,
    pub ready: bool,
    pub restart_count: u32,
    pub image: Text,
    pub image_id: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Action {
    Accept,
    Defer(#[serde(with = "after")] Duration),
    Reject,
}

impl Definition for Input {
    type Action = Action;

    const VOCABULARY: &[(&str, Words)] = &[
        ("settled", Words::OneOf("state", &[READY, NOT_READY])),
        ("proposed", Words::OneOf("state", &[READY, NOT_READY, RESIZED])),
        ("operation", OPERATION),
        ("phase", PHASE),
        ("launch", LAUNCH),
        ("status", Words::OneOf("status", &["True", "False", "Unknown"])),
        ("state", Words::OneOf("state", &["waiting", "running", "terminated"])),
    ];

    /// The planner adds the pod's resourceVersion, which covers all of `pod`.
    fn identity(&self) -> impl Hash {
        (&self.operation, &self.facts)
    }

    /// Every container and condition stays, or a tenant could hide one from a policy that checks them all.
    fn truncate(&mut self, is_subject_truncated: bool) {
        self.facts.truncated =
            excerpt::truncate(&mut self.pod.annotations, |_| false) || is_subject_truncated;
    }

    fn size(&self) -> usize {
        let Pod { annotations, conditions, containers, .. } = &self.pod;
        let conditions = conditions.iter().map(|it| size_of_val(it) + it.name.len() + it.message.len());
        let containers = containers.iter().map(|it| size_of_val(it) + it.image.len() + it.image_id.len());
        bounds::size(annotations) + self.facts.size() + conditions.chain(containers).sum::<usize>()
    }

    fn sample() -> Input {
        let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"].map(sample_condition);
        Input {
            settled: NOT_READY.into(),
            proposed: READY.into(),
            operation: Some("provision".into()),
            pod: Pod {
                uid: "00000000-0000-0000-0000-000000000000".into(),
                generation: 1,
                phase: "Running".into(),
                node: Some(SAMPLE),
                conditions: conditions.into(),
                containers: vec![sample_container()],
                ..Pod::default()
            },
            facts: PodFacts::default(),
        }
    }

    fn subject_kind(&self) -> Kind {
        Kind::Claim
    }

    fn case_defaults(&self, _: Time) -> Input {
        let mut input = Input::sample();
        match self.proposed.as_str() {
            NOT_READY => {
                (input.settled, input.operation) = (READY.into(), None);
                let lapsed = input.pod.conditions.iter_mut().filter(|it| it.name.ends_with("Ready"));
                lapsed.for_each(|condition| condition.status = "False".into());
            }
            RESIZED => (input.settled, input.operation) = (READY.into(), Some("resize".into())),
            _ => {}
        }
        input
    }

    fn item_defaults(_: Time) -> Value {
        json!({ "conditions": sample_condition("Ready"), "containers": sample_container() })
    }

    fn is_destructive(&self, _: Option<Action>, new: Option<Action>) -> bool {
        // Rejecting a loss of readiness has the same effect as accepting it.
        new == Some(Action::Reject) && self.proposed != NOT_READY
    }

    fn replay_group(&self, _: &Subject) -> String {
        format!("{} to {}", self.settled, self.proposed)
    }
}

impl Verdict for Action {
    const PARAMETERS: &[&str] = &["after"];

    fn examples() -> Vec<Action> {
        vec![Action::Accept, Action::Defer(Duration::ZERO), Action::Reject]
    }

    fn lifetime(&self) -> Option<Duration> {
        if let Action::Defer(delay) = self { Some(*delay) } else { None }
    }

    fn name(&self) -> &'static str {
        match self {
            Action::Accept => "accept",
            Action::Defer(_) => "defer",
            Action::Reject => "reject",
        }
    }
}

fn sample_condition(name: &str) -> Condition {
    Condition {
        name: name.into(),
        status: "True".into(),
        age: Duration::from_secs(1),
        ..Condition::default()
    }
}

fn sample_container() -> Container {
    Container {
        name: SAMPLE,
        state: "running".into(),
        ready: true,
        image: "example.com/sample:1".into(),
        image_id: format!("example.com/sample@sha256:{:064}", 0).into(),
        ..Container::default()
    }
}
