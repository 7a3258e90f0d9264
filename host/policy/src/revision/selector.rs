//! The `match` key. Names that Kubernetes would refuse are errors, since they could never match.

use berm_core::Text;
use berm_core::hook::{Operator, Requirement, Scope};

use crate::LoadError;
use crate::document::Field;

/// Sorts every list, so that their order does not change the revision.
pub(super) fn read(scope: &Field) -> Result<Scope, LoadError> {
    let [namespaces, labels, expressions] = scope.keys(["namespaces", "matchLabels", "matchExpressions"])?;
    // With its last entry commented out, the list would otherwise open the policy to every namespace.
    let left_empty =
        scope.entries()?.into_iter().find_map(|(key, list)| (key == "namespaces").then_some(list));
    let namespaces = namespaces.or(left_empty).as_ref().map(read_namespaces).transpose()?;

    let mut requirements = Vec::new();
    for (key, value) in labels.as_ref().map_or(Ok(Vec::new()), Field::entries)? {
        let key = label_key(key, &value)?;
        requirements.push(Requirement { key, operator: Operator::In(vec![label_value(&value)?]) });
    }
    for expression in expressions.as_ref().map_or(Ok(Vec::new()), Field::items)? {
        requirements.push(read_expression(&expression)?);
    }
    requirements.sort_by(|a, b| a.key.cmp(&b.key));
    Ok(Scope { namespaces, requirements })
}

fn read_namespaces(list: &Field) -> Result<Vec<Text>, LoadError> {
    if list.is_null() || list.items()?.is_empty() {
        return Err(list.error("an empty list could mean all or none; leave it out to match every namespace"));
    }
    sorted_set(list, |namespace| match namespace.text()? {
        name if name.len() <= 63 && is_dns_label(name) => Ok(name.into()),
        name => Err(namespace.error(format!("`{name}` is not a namespace name"))),
    })
}

fn read_expression(expression: &Field) -> Result<Requirement, LoadError> {
    let [key, operator, values] = expression.keys(["key", "operator", "values"])?;
    let key = key.ok_or_else(|| expression.error("`key` is missing"))?;
    let key = label_key(key.text()?, &key)?;
    let operator = operator.ok_or_else(|| expression.error("`operator` is missing"))?;
    let values = values.map_or(Ok(Vec::new()), |list| sorted_set(&list, label_value))?;

    let operator = match (operator.text()?, values.is_empty()) {
        ("In", false) => Operator::In(values),
        ("NotIn", false) => Operator::NotIn(values),
        ("Exists", true) => Operator::Exists,
        ("DoesNotExist", true) => Operator::DoesNotExist,
        (name @ ("In" | "NotIn"), true) => return Err(operator.error(format!("{name} needs `values`"))),
        (name @ ("Exists" | "DoesNotExist"), false) => {
            return Err(operator.error(format!("{name} takes no `values`")));
        }
        (name, _) => {
            return Err(operator.error(format!("expected In, NotIn, Exists or DoesNotExist, not `{name}`")));
        }
    };
    Ok(Requirement { key, operator })
}

fn sorted_set(
    list: &Field,
    read: impl Fn(&Field) -> Result<Text, LoadError>,
) -> Result<Vec<Text>, LoadError> {
    let mut texts = list.items()?.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    texts.sort();
    texts.dedup();
    Ok(texts)
}

fn label_key(key: &str, at: &Field) -> Result<Text, LoadError> {
    let valid = match key.split_once('/') {
        Some((prefix, name)) => {
            prefix.len() <= 253 && prefix.split('.').all(is_dns_label) && is_label_name(name)
        }
        None => is_label_name(key),
    };
    if valid { Ok(key.into()) } else { Err(at.error(format!("`{key}` is not a label key"))) }
}

fn label_value(value: &Field) -> Result<Text, LoadError> {
    match value.text()? {
        text if text.is_empty() || is_label_name(text) => Ok(text.into()),
        text => Err(value.error(format!("`{text}` is not a label value"))),
    }
}

fn is_label_name(name: &str) -> bool {
    name.len() <= 63 && is_word(name, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_dns_label(name: &str) -> bool {
    is_word(name, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

/// Whether it is made of letters, with punctuation only between them.
fn is_word(word: &str, is_letter: fn(char) -> bool, punctuation: &str) -> bool {
    word.starts_with(is_letter)
        && word.ends_with(is_letter)
        && word.chars().all(|c| is_letter(c) || punctuation.contains(c))
}
