//! An operation is failing or slow. What now?

use std::hash::Hash;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::encoding::{after, duration, optional_duration};
use super::vocabulary::{LAUNCH, OPERATION, PHASE, Words};
use super::{Definition, PodFacts, Subject, Verdict, bounds, facts};
use crate::view::Kind;
use crate::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    pub operation: Text,
    pub cause: Text,
    pub message: Text,
    pub attempt: u32,
    #[serde(with = "duration")]
    pub elapsed: Duration,
    pub pod_healthy: bool,
    pub pod_phase: Option<Text>,
    #[serde(with = "optional_duration")]
    pub since_scheduled: Option<Duration>,
    pub handed_out: bool,
    pub pool_member: bool,
    #[serde(with = "duration")]
    pub grace_period: Duration,
    pub failed_pod_policy: Text,
    #[serde(default, skip_serializing_if = "facts::is_empty")]
    pub facts: PodFacts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Action {
    Wait(#[serde(with = "after")] Duration),
    Retry(#[serde(with = "after")] Duration),
    RollBack,
}

impl Input {
    /// Whether `action` gives something up, and so counts against its policy's rate limit.
    pub(crate) fn destroys(&self, action: Action) -> bool {
        match action {
            Action::Wait(_) => false,
            // A retry of these two only sends a request again.
            Action::Retry(_) => !["publish", "resize"].contains(&self.operation.as_str()),
            Action::RollBack => true,
        }
    }
}

impl Definition for Input {
    type Action = Action;

    const VOCABULARY: &[(&str, Words)] = &[
        ("operation", OPERATION),
        ("cause", Words::Cause),
        ("podPhase", PHASE),
        ("launch", LAUNCH),
        ("failedPodPolicy", Words::OneOf("policy", &["Retain", "Recreate"])),
    ];

    fn identity(&self) -> impl Hash {
        Input { elapsed: Duration::ZERO, since_scheduled: None, ..self.clone() }
    }

    fn truncate(&mut self, is_subject_truncated: bool) {
        self.facts.truncated = bounds::cut(&mut self.message, bounds::MAX_MESSAGE) || is_subject_truncated;
    }

    fn size(&self) -> usize {
        self.message.len() + self.facts.size()
    }

    fn sample() -> Input {
        Input {
            operation: "provision".into(),
            cause: "Starting".into(),
            message: "the pod is starting".into(),
            attempt: 1,
            elapsed: Duration::from_secs(2),
            pod_phase: Some("Pending".into()),
            since_scheduled: Some(Duration::from_secs(1)),
            grace_period: Duration::from_secs(300),
            failed_pod_policy: "Retain".into(),
            ..Input::default()
        }
    }

    fn subject_kind(&self) -> Kind {
        match self.operation.as_str() {
            "rollout" => Kind::Pool,
            _ if self.pool_member => Kind::Sandbox,
            _ => Kind::Claim,
        }
    }

    fn case_defaults(&self, _: Time) -> Input {
        let was_ready = ["run", "resume", "resize"].contains(&self.operation.as_str());
        let pool_member = self.operation == "rollout";
        Input { handed_out: was_ready && !self.pool_member, pool_member, ..Input::sample() }
    }

    fn is_destructive(&self, old: Option<Action>, new: Option<Action>) -> bool {
        new.is_some_and(|new| self.destroys(new) && old.as_ref().map(Action::name) != Some(new.name()))
    }

    fn replay_group(&self, _: &Subject) -> String {
        format!("{}, {}", self.operation, self.cause)
    }
}

impl Verdict for Action {
    const PARAMETERS: &[&str] = &["after"];

    fn examples() -> Vec<Action> {
        vec![Action::Wait(Duration::ZERO), Action::Retry(Duration::ZERO), Action::RollBack]
    }

    fn name(&self) -> &'static str {
        match self {
            Action::Wait(_) => "wait",
            Action::Retry(_) => "retry",
            Action::RollBack => "roll-back",
        }
    }

    fn lifetime(&self) -> Option<Duration> {
        if let Action::Wait(delay) = self { Some(*delay) } else { None }
    }

    fn is_like_no_opinion(&self) -> bool {
        matches!(self, Action::Wait(_))
    }
}
