//! One rule: when it applies, and what it decides.

use std::ops::RangeInclusive;
use std::time::Duration;

use berm_sdk::rollback::{Action, Input, Verdict};
use berm_sdk::{Cause, Operation};
use humantime::format_duration;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::UNTIL_THE_CAUSE_CHANGES;
use crate::backoff::Backoff;

/// Berm raises shorter delays to this, so doubling starts from here.
const SHORTEST_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    #[serde(default)]
    pub when: When,
    pub then: Then,
    pub delay: Option<Duration>,
    pub max_delay: Option<Duration>,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Then {
    RollBack,
    Retry,
    Wait,
}

/// Conditions that must all hold. One that is absent always does.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct When {
    #[serde(deserialize_with = "at_least_one")]
    pub operation: Vec<Operation>,
    #[serde(deserialize_with = "at_least_one")]
    pub cause: Vec<Cause>,
    pub after: Duration,
    pub min_attempt: Option<u32>,
    pub max_attempt: Option<u32>,
    pub handed_out: Option<bool>,
    pub pool_member: Option<bool>,
}

impl Rule {
    /// What the rule with this `number`, counted from 1, decides.
    pub fn verdict(&self, number: usize, input: &Input) -> Verdict {
        let action = match self.then {
            Then::RollBack => Action::RollBack,
            Then::Retry => Action::Retry(self.backoff().after(input.attempt)),
            Then::Wait => Action::Wait(UNTIL_THE_CAUSE_CHANGES),
        };
        Verdict::new(action, self.reason.clone().unwrap_or_else(|| self.describe(number, input)))
    }

    fn backoff(&self) -> Backoff {
        let first = self.delay.unwrap_or_default().max(SHORTEST_DELAY);
        Backoff { first, longest: self.max_delay.unwrap_or(first) }
    }

    fn describe(&self, number: usize, Input { operation, cause, .. }: &Input) -> String {
        match self.when.after {
            Duration::ZERO => format!("rule {number}: {cause} during {operation}"),
            after => format!("rule {number}: {cause} during {operation}, after {}", format_duration(after)),
        }
    }
}

impl When {
    /// Whether every condition but `after` holds.
    pub fn applies_to(&self, input: &Input) -> bool {
        admits(&self.operation, &input.operation)
            && admits(&self.cause, &input.cause)
            && self.attempts().contains(&input.attempt)
            && admits(self.handed_out.as_slice(), &input.handed_out)
            && admits(self.pool_member.as_slice(), &input.pool_member)
    }

    /// Whether this applies to every input that `other` applies to.
    pub fn covers(&self, other: &Self) -> bool {
        admits_all(&self.operation, &other.operation)
            && admits_all(&self.cause, &other.cause)
            && self.attempts().contains(other.attempts().start())
            && self.attempts().contains(other.attempts().end())
            && admits_all(self.handed_out.as_slice(), other.handed_out.as_slice())
            && admits_all(self.pool_member.as_slice(), other.pool_member.as_slice())
    }

    pub fn attempts(&self) -> RangeInclusive<u32> {
        self.min_attempt.unwrap_or(1).max(1)..=self.max_attempt.unwrap_or(u32::MAX)
    }
}

fn at_least_one<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<Vec<T>, D::Error> {
    Some(Vec::deserialize(list)?)
        .filter(|list| !list.is_empty())
        .ok_or_else(|| Error::custom("an empty list could mean all or none; leave it out to match all"))
}

/// Whether a condition, as a list of the values that it wants, holds for `value`.
fn admits<T: PartialEq>(wanted: &[T], value: &T) -> bool {
    wanted.is_empty() || wanted.contains(value)
}

fn admits_all<T: PartialEq>(wanted: &[T], others: &[T]) -> bool {
    wanted.is_empty() || (!others.is_empty() && others.iter().all(|other| wanted.contains(other)))
}
