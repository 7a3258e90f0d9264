//! A claim wants a sandbox. May it have one, and on what terms?

use std::hash::Hash;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::encoding::{after, duration, optional_duration};
use super::vocabulary::Words;
use super::{Definition, SAMPLE, Subject, SubjectFacts, Verdict, bounds, facts};
use crate::view::{Amounts, Kind, Quantity};
use crate::{Labels, Text, Time};

/// The length of [`Input::candidates`].
pub const MAX_CANDIDATES: usize = 16;
/// The bytes in each text of a verdict.
pub const MAX_TEXT: usize = 253;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    #[serde(with = "duration")]
    pub waited: Duration,
    pub queued: bool,
    pub can_start_warm: bool,
    pub lost_sandbox: bool,
    pub pool: Pool,
    pub waiting_ahead: u32,
    pub candidates: Vec<Candidate>,
    #[serde(default, skip_serializing_if = "facts::is_empty")]
    pub facts: SubjectFacts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pool {
    pub replicas: u32,
    pub ready: u32,
    pub starting: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Candidate {
    pub name: Text,
    #[serde(with = "duration")]
    pub age: Duration,
    pub node: Option<Text>,
    pub node_labels: Labels,
    pub claims_on_node: u32,
    pub revision: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Action {
    Serve(Box<Terms>),
    Wait(#[serde(with = "after")] Duration),
    Refuse,
}

/// The default is how a claim is served when no policy has an opinion.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    pub cold: bool,
    pub member: Option<Text>,
    pub priority: i32,
    pub limit: Option<Limit>,
    pub size: Option<Amounts>,
    #[serde(with = "optional_duration")]
    pub ask_again: Option<Duration>,
}

impl Default for Terms {
    fn default() -> Terms {
        Terms { cold: true, member: None, priority: 0, limit: None, size: None, ask_again: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limit {
    /// None is every claim of the namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Text>,
    pub max_claims: u32,
}

impl Definition for Input {
    type Action = Action;

    const VOCABULARY: &[(&str, Words)] = &[];

    /// Without the counts and candidates, or each claim that is served would cost a call for each that waits.
    fn identity(&self) -> impl Hash {
        (self.can_start_warm, self.lost_sandbox, &self.facts)
    }

    fn truncate(&mut self, is_subject_truncated: bool) {
        self.facts.truncated = is_subject_truncated;
    }

    fn size(&self) -> usize {
        self.candidates.iter().map(|it| size_of_val(it) + bounds::size(&it.node_labels)).sum()
    }

    fn sample() -> Input {
        Input {
            can_start_warm: true,
            pool: Pool { replicas: 2, ready: 1, starting: 1 },
            candidates: vec![sample_candidate()],
            ..Input::default()
        }
    }

    fn subject_kind(&self) -> Kind {
        Kind::Claim
    }

    fn item_defaults(_: Time) -> Value {
        json!({ "candidates": sample_candidate() })
    }

    fn is_destructive(&self, old: Option<Action>, new: Option<Action>) -> bool {
        new == Some(Action::Refuse) && old != new && !self.lost_sandbox
    }

    fn replay_group(&self, subject: &Subject) -> String {
        format!("{}/{}", subject.namespace, subject.pool.as_deref().unwrap_or_default())
    }

    fn describe_change(&self, old: Option<Action>, new: Option<Action>) -> Option<&'static str> {
        matches!((old, new), (Some(Action::Serve(_)), Some(Action::Serve(_)))).then_some("other terms")
    }
}

impl Verdict for Action {
    const PARAMETERS: &[&str] = &["after", "cold", "member", "priority", "limit", "size", "askAgain"];

    fn examples() -> Vec<Action> {
        let terms = Terms {
            cold: true,
            member: Some(SAMPLE),
            priority: -1,
            limit: Some(Limit { group: Some(SAMPLE), max_claims: 0 }),
            size: Some(Amounts { cpu: Some(Quantity::new("1")), memory: Some(Quantity::new("1Gi")) }),
            ask_again: Some(Duration::ZERO),
        };
        vec![Action::Serve(terms.into()), Action::Wait(Duration::ZERO), Action::Refuse]
    }

    fn name(&self) -> &'static str {
        match self {
            Action::Serve(_) => "serve",
            Action::Wait(_) => "wait",
            Action::Refuse => "refuse",
        }
    }

    fn lifetime(&self) -> Option<Duration> {
        match self {
            Action::Serve(terms) => terms.ask_again,
            Action::Wait(delay) => Some(*delay),
            Action::Refuse => None,
        }
    }

    fn is_like_no_opinion(&self) -> bool {
        self.outcome() == "serve"
    }

    /// The preferred member is left out too, since two policies see it come and go at different moments.
    fn outcome(&self) -> String {
        let Action::Serve(terms) = self else { return self.name().into() };
        let Terms { cold, priority, limit, size, .. } = &**terms;
        let parts = [
            Some("serve".to_owned()),
            (!cold).then(|| "never cold".to_owned()),
            (*priority != 0).then(|| format!("priority {priority}")),
            limit.as_ref().map(|it| format!("{} at a time", it.max_claims)),
            size.as_ref().map(Amounts::to_string),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}

fn sample_candidate() -> Candidate {
    Candidate {
        name: SAMPLE,
        age: Duration::from_secs(60),
        node: Some(SAMPLE),
        revision: SAMPLE,
        ..Candidate::default()
    }
}
