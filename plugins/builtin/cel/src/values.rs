//! The SDK's types as CEL values, under the names that a journal gives them.
//!
//! What is absent is empty or zero rather than null, so that no rule fails for the lack of it.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use berm_sdk::{ContainerFacts, Facts, Metadata, Result, Subject};
use cel::Value;
use chrono::{DateTime, TimeDelta, Utc};

pub type Fields = Vec<(&'static str, Value)>;

pub fn record(fields: Fields) -> Value {
    HashMap::<&str, Value>::from_iter(fields).into()
}

pub fn list<T>(items: &[T], fields: impl Fn(&T) -> Fields) -> Value {
    Vec::from_iter(items.iter().map(|item| record(fields(item)))).into()
}

pub fn text(text: &impl ToString) -> Value {
    text.to_string().into()
}

pub fn optional_text(text: &Option<impl ToString>) -> Value {
    text.as_ref().map(ToString::to_string).unwrap_or_default().into()
}

/// Always signed, since CEL has no arithmetic that mixes the two kinds.
pub fn int(number: impl TryInto<i64>) -> Value {
    Value::Int(number.try_into().unwrap_or(i64::MAX))
}

pub fn duration(duration: Duration) -> Value {
    Value::Duration(TimeDelta::from_std(duration).unwrap_or(TimeDelta::MAX))
}

pub fn time(time: SystemTime) -> Value {
    Value::Timestamp(DateTime::<Utc>::from(time).fixed_offset())
}

pub fn labels(entries: &Metadata) -> Value {
    HashMap::<&str, &str>::from_iter(entries.iter().map(|(key, value)| (&**key, &**value))).into()
}

pub fn subject(
    Subject { kind, namespace, name, labels: own, annotations, template, pool }: &Subject,
) -> Value {
    record(vec![
        ("kind", text(kind)),
        ("namespace", text(namespace)),
        ("name", text(name)),
        ("labels", labels(own)),
        ("annotations", labels(annotations)),
        ("template", optional_text(template)),
        ("pool", optional_text(pool)),
    ])
}

pub fn pod_facts(facts: &Facts) -> Result<Value> {
    let container = |it: &ContainerFacts| {
        vec![
            ("name", text(&it.name)),
            ("restartCount", int(it.restart_count)),
            ("lastExitCode", int(it.last_exit_code.unwrap_or(0))),
            ("lastReason", optional_text(&it.last_reason)),
            ("memoryLimit", int(it.memory_limit.unwrap_or(0))),
        ]
    };
    Ok(record(vec![
        ("node", optional_text(&facts.node()?)),
        ("nodeLabels", labels(&facts.node_labels()?)),
        ("disruption", optional_text(&facts.disruption()?)),
        ("containers", list(&facts.containers()?, container)),
        ("launch", optional_text(&facts.launch()?)),
        ("truncated", facts.truncated()?.into()),
    ]))
}

pub fn subject_facts(facts: &Facts) -> Result<Value> {
    Ok(record(vec![("truncated", facts.truncated()?.into())]))
}

/// With one container, whose fields a check can then see.
pub fn sample_pod_facts() -> Result<Facts> {
    let mut facts = Facts::default();
    facts.insert("containers", [ContainerFacts::default()])?;
    Ok(facts)
}
