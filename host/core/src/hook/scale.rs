//! How many warm sandboxes, and how fast?

use std::cmp::Ordering;
use std::hash::Hash;
use std::iter::repeat_n;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::encoding::{duration, optional_duration, time};
use super::vocabulary::{ROLLOUT, Words};
use super::{Definition, PoolFacts, SAMPLE_TIME, Subject, Verdict, facts};
use crate::view::Kind;
use crate::{Config, Text, Time};

/// The length of [`Input::claims`].
pub(crate) const CLAIM_SECONDS: usize = 600;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    pub replicas: u32,
    pub max_replicas: u32,
    pub members: Members,
    pub failures: Vec<Failure>,
    pub warm_ups: Vec<WarmUp>,
    #[serde(with = "run_length")]
    pub claims: Vec<Claims>,
    #[serde(with = "duration")]
    pub history: Duration,
    pub previous_target: u32,
    #[serde(with = "time")]
    pub previous_target_at: Time,
    #[serde(default, skip_serializing_if = "facts::is_empty")]
    pub facts: PoolFacts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Members {
    pub ready: u32,
    pub starting: u32,
    pub unschedulable: u32,
    pub terminating: u32,
    pub in_flight: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Failure {
    #[serde(with = "time")]
    pub at: Time,
    pub cause: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WarmUp {
    #[serde(with = "time")]
    pub at: Time,
    #[serde(with = "duration")]
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claims {
    pub warm: u32,
    pub cold: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "verdict", rename = "scale", rename_all = "camelCase")]
pub struct Action {
    pub target: u32,
    pub max_create: Option<u32>,
    #[serde(default, with = "optional_duration")]
    pub ask_again: Option<Duration>,
}

impl Input {
    /// Compares the targets that the pool would have under two answers.
    fn compare_targets(&self, new: Option<Action>, old: Option<Action>) -> Ordering {
        let target = |action: Option<Action>| {
            action.map_or(self.previous_target, |action| action.target.min(self.max_replicas))
        };
        target(new).cmp(&target(old))
    }
}

impl Definition for Input {
    type Action = Action;

    const VOCABULARY: &[(&str, Words)] = &[("cause", Words::Cause), ("rollout", ROLLOUT)];

    /// Without the counts: they would make every answer for a busy pool stale before it arrives.
    /// The planner asks again when they change.
    fn identity(&self) -> impl Hash {
        (self.replicas, self.max_replicas, &self.facts.rollout, self.facts.truncated)
    }

    fn truncate(&mut self, is_subject_truncated: bool) {
        self.facts.truncated = is_subject_truncated;
    }

    fn size(&self) -> usize {
        0
    }

    fn sample() -> Input {
        Input {
            max_replicas: 10,
            members: Members { ready: 1, starting: 1, ..Members::default() },
            warm_ups: vec![sample_warm_up(SAMPLE_TIME - Duration::from_secs(60))],
            ..Input::default().case_defaults(SAMPLE_TIME)
        }
    }

    fn subject_kind(&self) -> Kind {
        Kind::Pool
    }

    fn case_defaults(&self, now: Time) -> Input {
        // No policy is asked about a pool of zero, so zero means that it was not given.
        let replicas = if self.replicas == 0 { 2 } else { self.replicas };
        let history = Duration::from_secs(CLAIM_SECONDS as u64);
        Input {
            replicas,
            max_replicas: replicas.max(Config::default().max_pool_size),
            claims: vec![Claims::default(); CLAIM_SECONDS],
            history,
            previous_target: replicas,
            previous_target_at: now - history,
            ..Input::default()
        }
    }

    fn item_defaults(now: Time) -> Value {
        json!({
            "failures": Failure { at: now, cause: "PodFailed".into() },
            "warmUps": sample_warm_up(now),
            "claims": Run { warm: 0, cold: 0, seconds: 1 },
        })
    }

    fn complete_case(&mut self) {
        let idle = CLAIM_SECONDS.saturating_sub(self.claims.len());
        self.claims.splice(..0, repeat_n(Claims::default(), idle));
    }

    fn is_destructive(&self, old: Option<Action>, new: Option<Action>) -> bool {
        self.compare_targets(new, old).is_lt()
    }

    fn replay_group(&self, subject: &Subject) -> String {
        format!("{}/{}", subject.namespace, subject.name)
    }

    fn describe_change(&self, old: Option<Action>, new: Option<Action>) -> Option<&'static str> {
        Some(match self.compare_targets(new, old) {
            Ordering::Less => "a lower target",
            Ordering::Greater => "a higher target",
            Ordering::Equal => "the same target, at another pace",
        })
    }
}

impl Verdict for Action {
    const PARAMETERS: &[&str] = &["target", "maxCreate", "askAgain"];

    fn examples() -> Vec<Action> {
        vec![Action { target: 0, max_create: Some(0), ask_again: Some(Duration::ZERO) }]
    }

    fn name(&self) -> &'static str {
        "scale"
    }

    fn lifetime(&self) -> Option<Duration> {
        self.ask_again
    }

    fn outcome(&self) -> String {
        format!("target {}", self.target)
    }
}

fn sample_warm_up(at: Time) -> WarmUp {
    WarmUp { at, took: Duration::from_secs(2) }
}

/// Consecutive seconds with the same claims.
#[derive(Serialize, Deserialize)]
struct Run {
    warm: u32,
    cold: u32,
    seconds: u64,
}

/// Claims are written as runs, since most pools are idle for most of ten minutes.
mod run_length {
    use super::*;

    pub fn serialize<S: Serializer>(claims: &[Claims], to: S) -> Result<S::Ok, S::Error> {
        let run =
            |same: &[Claims]| Run { warm: same[0].warm, cold: same[0].cold, seconds: same.len() as u64 };
        to.collect_seq(claims.chunk_by(PartialEq::eq).map(run))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Claims>, D::Error> {
        let runs = Vec::<Run>::deserialize(from)?;
        let covered = runs.iter().fold(0, |sum: u64, run| sum.saturating_add(run.seconds));
        if covered > CLAIM_SECONDS as u64 {
            let problem = format!("covers {covered} seconds, but a plugin sees only {CLAIM_SECONDS}");
            return Err(D::Error::custom(problem));
        }
        let expand = |Run { warm, cold, seconds }| repeat_n(Claims { warm, cold }, seconds as usize);
        Ok(runs.into_iter().flat_map(expand).collect())
    }
}
