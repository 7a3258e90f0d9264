//! Reads a journal line's `answer` and a case's `expect`.

use std::sync::LazyLock;

use berm_core::Text;
use berm_core::hook::encoding::DurationText;
use berm_core::hook::{Action, Answer, Failure, Hook, Ruling};
use serde_json::{Map, Value, json};

use super::read_guard;
use super::reader::{Reader, Schema};
use super::summary::{ERROR, LOADING, NO_OPINION, PARAMETERS, PassedOver, Summary};
use crate::LoadError;
use crate::document::Field;

/// Each verdict of each hook, as it is written with every parameter set.
static EXAMPLES: LazyLock<Vec<(Hook, Value)>> = LazyLock::new(|| {
    let examples = |hook: Hook| hook.example_actions().into_iter().map(move |action| (hook, json!(action)));
    Hook::ALL.into_iter().flat_map(examples).collect()
});

pub(crate) fn read_answer(hook: Hook, field: &Field, reader: &Reader) -> Result<Answer, LoadError> {
    let mut written = read_parameters(hook, field, &["reason", "policy", "wakeAfter", "passedOver"])?;
    let text = |key| field.get(key).map_or(Ok(Text::default()), |field| field.text().map(Text::from));
    let delay = |key| {
        let delay = reader.read(field.get(key).as_ref(), None, &Schema::default());
        delay.map(|delay| delay.map(|DurationText(delay)| delay))
    };
    let (policy, reason, wake_after) = (text("policy")?, text("reason")?, delay("wakeAfter")?);
    let passed_over = reader.read(field.get("passedOver").as_ref(), Vec::new(), &Schema::default())?;
    let passed_over = passed_over.into_iter().map(|PassedOver { policy, error }| (policy, error)).collect();

    let verdict = field.get("verdict").ok_or_else(|| field.error("`verdict` is missing"))?;
    let ruling = match verdict.choose("verdict", &[verdicts(hook), vec![LOADING]].concat(), |name| name)? {
        NO_OPINION => {
            return Ok(Answer { ruling: Ruling::NoOpinion, ask_again: delay("askAgain")?, passed_over });
        }
        ERROR => Ruling::Failed { policy, failure: Failure::Error(reason) },
        LOADING => Ruling::Failed { policy, failure: Failure::Loading },
        verdict => {
            written.insert("verdict".into(), verdict.into());
            let action = hook.deserialize_action(Value::Object(written));
            Ruling::Verdict { policy, action: action.map_err(|error| field.error(explain(&error)))?, reason }
        }
    };
    Ok(Answer { ruling, ask_again: wake_after, passed_over })
}

/// Refuses an expectation that no plugin for this hook could meet.
pub(crate) fn read_expected(hook: Hook, field: &Field) -> Result<Summary, LoadError> {
    let verdicts = verdicts(hook);
    let read_verdict = |field: &Field| field.choose("verdict", &verdicts, |name| name);
    if field.text().is_ok() {
        return Ok(Summary(Map::from_iter([("verdict".into(), read_verdict(field)?.into())])));
    }
    let mut expected = read_parameters(hook, field, &["reason", "veto"])?;
    let named = field.get("verdict").as_ref().map(read_verdict).transpose()?;
    for (key, value) in field.entries()? {
        if value.is_null() {
            // A written null expects the key to be absent from the answer.
            expected.extend((value.is_written_null() && key != "verdict").then(|| (key.into(), Value::Null)));
            continue;
        }
        match key {
            "verdict" | "reason" => expected.insert(key.into(), value.text()?.into()),
            "veto" => expected.insert(key.into(), read_guard(&value)?.name().into()),
            _ => None,
        };
        match named {
            Some(verdict) if !goes_with(hook, verdict, key) => {
                return Err(value.error(format!("does not go with the verdict {verdict}")));
            }
            None if !verdicts.iter().any(|verdict| goes_with(hook, verdict, key)) => {
                return Err(value.error(format!("does not go with the {hook} hook")));
            }
            _ => {}
        }
    }
    Ok(Summary(expected))
}

fn verdicts(hook: Hook) -> Vec<&'static str> {
    hook.example_actions().into_iter().map(|action| action.name()).chain([NO_OPINION, ERROR]).collect()
}

fn goes_with(hook: Hook, verdict: &str, key: &str) -> bool {
    match (verdict, key) {
        (_, "verdict" | "veto") | (NO_OPINION, "askAgain") => true,
        (_, "reason") => verdict != NO_OPINION,
        _ => EXAMPLES.iter().any(|(of, it)| *of == hook && it["verdict"] == verdict && it.get(key).is_some()),
    }
}

/// The parameters in `field`, each spelt as Berm writes it. Besides them and `verdict`, it may have
/// only the keys `others`.
fn read_parameters(hook: Hook, field: &Field, others: &[&str]) -> Result<Map<String, Value>, LoadError> {
    let mut parameters = Map::new();
    for (key, value) in field.entries_among(&[&["verdict"], &PARAMETERS[..], others].concat())? {
        if let Some((of, example)) =
            examples_of(key).min_by_key(|(of, _)| *of != hook).filter(|_| !value.is_null())
        {
            parameters.insert(key.into(), read_parameter(*of, example, key, &value)?);
        }
    }
    Ok(parameters)
}

/// Round-trips the value through an example verdict, so that `10000ms` becomes `10s`.
fn read_parameter(hook: Hook, example: &Value, key: &str, field: &Field) -> Result<Value, LoadError> {
    let action = example_with(hook, example, key, read_like(&example[key], field)?);
    Ok(json!(action.map_err(|error| field.error(explain(&error)))?)[key].take())
}

/// Reads a value of the example's type. A map may have only the example's keys.
fn read_like(example: &Value, field: &Field) -> Result<Value, LoadError> {
    Ok(match example {
        Value::Number(number) if number.is_u64() => field.parse::<u32>()?.into(),
        Value::Number(_) => field.parse::<i32>()?.into(),
        Value::Bool(_) => field.parse::<bool>()?.into(),
        Value::Object(known) => {
            let entries = field.entries_among(&Vec::from_iter(known.keys().map(String::as_str)))?;
            let given = entries.into_iter().filter(|(_, value)| !value.is_null());
            let read = given.map(|(key, value)| Ok((key.to_owned(), read_like(&example[key], &value)?)));
            Value::Object(read.collect::<Result<_, LoadError>>()?)
        }
        _ => field.text()?.into(),
    })
}

/// Whether two spellings of a parameter mean the same, as the sizes `500m` and `0.5` do.
pub(super) fn is_same_parameter(key: &str, one: &Value, other: &Value) -> bool {
    examples_of(key).any(|(hook, example)| {
        let [one, other] = [one, other].map(|value| example_with(*hook, example, key, value.clone()).ok());
        one.is_some() && one == other
    })
}

/// The verdicts that have this parameter.
fn examples_of(key: &str) -> impl Iterator<Item = &'static (Hook, Value)> {
    EXAMPLES.iter().filter(move |(_, example)| key != "verdict" && example.get(key).is_some())
}

fn example_with(hook: Hook, example: &Value, key: &str, value: Value) -> serde_json::Result<Action> {
    let mut verdict = example.clone();
    verdict[key] = value;
    hook.deserialize_action(verdict)
}

fn explain(error: &serde_json::Error) -> String {
    let problem = error.to_string();
    problem.strip_prefix("missing field ").map(|key| format!("{key} is missing")).unwrap_or(problem)
}
