//! Conditions. Those of other controllers are read and written back too.

use berm_core::Text;
use berm_core::view::{self, Conditions, Truth};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::time;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(rename = "type")]
    type_: Text,
    status: Text,
    reason: Text,
    message: Text,
    last_transition_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_generation: Option<u64>,
}

pub(super) fn read(conditions: Vec<Condition>) -> Conditions {
    let read = |it: Condition| view::Condition {
        type_: it.type_,
        status: [Truth::True, Truth::False]
            .into_iter()
            .find(|truth| truth.name() == it.status)
            .unwrap_or_default(),
        reason: it.reason,
        message: it.message,
        since: it.last_transition_time.map(time).unwrap_or_default(),
        observed_generation: it.observed_generation.unwrap_or(0),
    };
    Conditions(conditions.into_iter().map(read).collect())
}

pub(super) fn write(conditions: &Conditions) -> Vec<Condition> {
    let write = |it: &view::Condition| Condition {
        type_: it.type_.clone(),
        status: it.status.name().into(),
        reason: it.reason.clone(),
        message: it.message.clone(),
        last_transition_time: Some(it.since.timestamp()),
        observed_generation: Some(it.observed_generation).filter(|generation| *generation > 0),
    };
    conditions.0.iter().map(write).collect()
}
