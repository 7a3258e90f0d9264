//! A sandbox was handed out. Should it go on, sleep or end?

use std::hash::Hash;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::encoding::{after, duration, optional_duration};
use super::vocabulary::Words;
use super::{Definition, Subject, SubjectFacts, Verdict, facts};
use crate::Time;
use crate::view::Kind;

/// A verdict that is not carried out is asked about again this soon, so that it hides no later one.
const RECONSIDER_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    #[serde(with = "duration")]
    pub age: Duration,
    #[serde(with = "optional_duration")]
    pub ready_for: Option<Duration>,
    #[serde(with = "optional_duration")]
    pub asleep_for: Option<Duration>,
    pub suspended: bool,
    pub activity: Option<Activity>,
    pub waiting_for_room: u32,
    #[serde(default, skip_serializing_if = "facts::is_empty")]
    pub facts: SubjectFacts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Activity {
    #[serde(with = "duration")]
    pub observed_for: Duration,
    pub ports: Vec<Port>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub number: u32,
    #[serde(with = "duration")]
    pub since_request: Duration,
    #[serde(with = "duration")]
    pub since_byte: Duration,
    pub open_connections: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Action {
    Keep(#[serde(with = "after")] Duration),
    Suspend,
    Expire,
}

impl Definition for Input {
    type Action = Action;

    const VOCABULARY: &[(&str, Words)] = &[];

    fn identity(&self) -> impl Hash {
        (self.asleep_for.is_some(), self.suspended, &self.facts)
    }

    fn truncate(&mut self, is_subject_truncated: bool) {
        self.facts.truncated = is_subject_truncated;
    }

    fn size(&self) -> usize {
        self.activity.as_ref().map_or(0, |it| size_of_val(it.ports.as_slice()))
    }

    fn sample() -> Input {
        let age = Duration::from_secs(60);
        Input { age, ready_for: Some(age), ..Input::default() }
    }

    fn subject_kind(&self) -> Kind {
        Kind::Claim
    }

    fn case_defaults(&self, _: Time) -> Input {
        let ports = self.activity.iter().flat_map(|it| &it.ports);
        let traffic = ports.flat_map(|it| [it.since_request, it.since_byte]);
        let others = [self.ready_for, self.asleep_for, self.activity.as_ref().map(|it| it.observed_for)];
        let longest = traffic.chain(others.into_iter().flatten()).fold(Input::sample().age, Duration::max);
        let age = if self.age.is_zero() { longest } else { self.age };
        let is_running = self.asleep_for.is_none() && !self.suspended;
        let activity = self.activity.as_ref().map(|_| Activity { observed_for: age, ports: Vec::new() });
        Input { age, ready_for: is_running.then_some(age), activity, ..Input::default() }
    }

    /// A request has bytes, so it cannot be later than the last of them.
    fn complete_case(&mut self) {
        for port in self.activity.iter_mut().flat_map(|it| &mut it.ports) {
            port.since_request = port.since_request.max(port.since_byte);
        }
    }

    fn item_defaults(_: Time) -> Value {
        json!({ "ports": Port { number: 8888, ..Port::default() } })
    }

    fn is_destructive(&self, old: Option<Action>, new: Option<Action>) -> bool {
        let destroys = match new {
            Some(Action::Suspend) => self.ready_for.is_some() && old != Some(Action::Expire),
            Some(Action::Expire) => true,
            Some(Action::Keep(_)) | None => false,
        };
        destroys && old != new
    }

    fn replay_group(&self, _: &Subject) -> String {
        match self {
            Input { suspended: true, .. } => "suspended",
            Input { asleep_for: Some(_), .. } => "asleep",
            _ => "awake",
        }
        .into()
    }
}

impl Verdict for Action {
    const PARAMETERS: &[&str] = &["after"];

    fn examples() -> Vec<Action> {
        vec![Action::Keep(Duration::ZERO), Action::Suspend, Action::Expire]
    }

    fn name(&self) -> &'static str {
        match self {
            Action::Keep(_) => "keep",
            Action::Suspend => "suspend",
            Action::Expire => "expire",
        }
    }

    fn lifetime(&self) -> Option<Duration> {
        Some(if let Action::Keep(delay) = self { *delay } else { RECONSIDER_AFTER })
    }

    fn is_like_no_opinion(&self) -> bool {
        matches!(self, Action::Keep(_))
    }
}
