//! An answer as a flat JSON object: the verdict's name, its parameters, the policy and its reason.

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use berm_core::Text;
use berm_core::guard::Guard;
use berm_core::hook::encoding::DurationText;
use berm_core::hook::{Action, Answer, Failure, Hook, Opinion, Ruling};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::answer::is_same_parameter;
use crate::text::{MAX_ERROR, one_line};

// The verdicts that every hook has.
pub(super) const NO_OPINION: &str = "no-opinion";
pub(super) const ERROR: &str = "error";
pub(super) const LOADING: &str = "loading";

/// The keys of all hooks' parameters.
pub(super) static PARAMETERS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut keys = Vec::new();
    for key in Hook::ALL.into_iter().flat_map(Hook::parameters) {
        if !keys.contains(key) {
            keys.push(*key);
        }
    }
    keys
});

/// An answer as it is written, or the part of one that a case expects.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Summary(pub(super) Map<String, Value>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct PassedOver {
    pub policy: Text,
    pub error: Text,
}

impl Summary {
    pub fn of_answer(Answer { ruling, ask_again, passed_over }: &Answer) -> Summary {
        let decider = |policy| json!({ "policy": policy, "wakeAfter": ask_again.map(DurationText) });
        let summary = match ruling {
            Ruling::Verdict { policy, action, reason } => {
                Summary::of_verdict(action, reason).with(decider(policy))
            }
            Ruling::Failed { policy, failure } => Summary::of_failure(failure).with(decider(policy)),
            Ruling::NoOpinion => Summary::of_no_opinion(*ask_again),
        };
        let passed_over =
            Vec::from_iter(passed_over.iter().cloned().map(|(policy, error)| PassedOver { policy, error }));
        summary.with(json!({ "passedOver": (!passed_over.is_empty()).then_some(passed_over) }))
    }

    pub(crate) fn of_opinion(opinion: &Result<Opinion, Failure>) -> Summary {
        match opinion {
            Ok(Opinion::Verdict { action, reason }) => Summary::of_verdict(action, reason),
            Ok(Opinion::None { ask_again }) => Summary::of_no_opinion(*ask_again),
            Err(failure) => Summary::of_failure(failure),
        }
    }

    fn of_verdict(action: &Action, reason: &str) -> Summary {
        Summary::default().with(json!(action)).with(json!({ "reason": reason }))
    }

    fn of_no_opinion(ask_again: Option<Duration>) -> Summary {
        Summary::default().with(json!({ "verdict": NO_OPINION, "askAgain": ask_again.map(DurationText) }))
    }

    fn of_failure(failure: &Failure) -> Summary {
        Summary::default().with(match failure {
            Failure::Loading => json!({ "verdict": LOADING }),
            Failure::Error(error) => json!({ "verdict": ERROR, "reason": error }),
        })
    }

    /// Adds those of an object's entries that are not null.
    fn with(mut self, object: Value) -> Summary {
        if let Value::Object(entries) = object {
            self.0.extend(entries.into_iter().filter(|(_, value)| !value.is_null()));
        }
        self
    }

    pub(crate) fn with_veto(self, veto: Option<Guard>) -> Summary {
        self.with(json!({ "veto": veto.map(Guard::name) }))
    }

    /// Only the verdict and its parameters.
    pub(crate) fn decision(mut self) -> Summary {
        self.0.retain(|key, _| key == "verdict" || PARAMETERS.contains(&key.as_str()));
        self
    }

    /// Whether it has every value of `expected`. The reason need only contain the expected text.
    pub(crate) fn satisfies(&self, expected: &Summary) -> bool {
        // An error passes only a case that expects the verdict `error`.
        (!self.is_error() || expected.is_error())
            && expected.0.iter().all(|(key, wanted)| {
                match (self.0.get(key).unwrap_or(&Value::Null), wanted) {
                    (Value::String(reason), Value::String(part)) if key == "reason" => reason.contains(part),
                    (found, wanted) => found == wanted || is_same_parameter(key, found, wanted),
                }
            })
    }

    pub(crate) fn is_error(&self) -> bool {
        self.0.get("verdict").is_some_and(|verdict| verdict == ERROR)
    }
}

/// Such as `retry, after 10s: "evicted"`.
impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.get("verdict").and_then(Value::as_str).unwrap_or("any verdict"))?;
        for &key in PARAMETERS.iter().chain(&["veto"]) {
            match self.0.get(key) {
                Some(Value::Null) => write!(f, ", no {key}")?,
                Some(value) => write!(f, ", {key} {}", spell(value))?,
                None => {}
            }
        }
        match self.0.get("reason").and_then(Value::as_str) {
            Some("") | None => Ok(()),
            Some(reason) => write!(f, ": \"{}\"", one_line(reason, MAX_ERROR)),
        }
    }
}

/// As a person would write it in YAML, such as `{cpu: 2, memory: 1Gi}`.
fn spell(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{key}: {}", spell(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
        other => other.to_string(),
    }
}
