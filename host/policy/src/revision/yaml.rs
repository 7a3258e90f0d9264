//! YAML as a tree that remembers where everything was written.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, MessageFormatter, Spanned, UserMessageFormatter};

use super::POLICY_FILE;
use crate::LoadError;
use crate::limits::Size;

const MAX_SIZE: usize = 128 * 1024;
const MAX_DEPTH: usize = 32;
/// These two count what aliases expand to.
const MAX_NODES: usize = 20_000;
const MAX_TEXT: usize = 2 * MAX_SIZE;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug)]
pub(super) struct Document {
    pub source: String,
    pub root: Spanned<Node>,
}

#[derive(Debug)]
pub(super) enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl Document {
    pub fn parse(source: &str) -> Result<Document, LoadError> {
        if source.len() > MAX_SIZE {
            return Err(LoadError::invalid(format!(
                "{POLICY_FILE} is larger than the limit of {}",
                Size(MAX_SIZE)
            )));
        }
        let options = serde_saphyr::options! {
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_nodes: MAX_NODES,
                max_total_scalar_bytes: MAX_TEXT,
            },
            // `no` and `on` are words.
            strict_booleans: true,
            emit_comments: false,
            with_snippet: false,
        };
        let root = serde_saphyr::from_str_with_options(source.trim_start_matches(BYTE_ORDER_MARK), options)
            .map_err(|error| LoadError::invalid(explain(&error)))?;
        Ok(Document { source: source.to_owned(), root })
    }

    /// A scalar as it was spelt, so that the label value `1.10` does not become `1.1`.
    pub fn spelling(&self, node: &Spanned<Node>) -> Option<&str> {
        let span = node.defined.span();
        let start = usize::try_from(span.byte_offset()?).ok()?;
        let length = usize::try_from(span.byte_len()?).ok()?;
        self.source.trim_start_matches(BYTE_ORDER_MARK).get(start..start + length)
    }
}

fn explain(error: &Error) -> String {
    let mut cause = error;
    while let Error::AliasError { error, .. } = cause {
        cause = error;
    }
    let problem = match cause {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested deeper than the limit of {MAX_DEPTH} levels")
        }
        Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => {
            format!("more keys and values than the limit of {MAX_NODES}")
        }
        Error::Budget { breach: BudgetBreach::ScalarBytes { .. }, .. } => {
            format!("more text than the limit of {} once aliases are expanded", Size(MAX_TEXT))
        }
        _ => UserMessageFormatter.format_message(cause).into_owned(),
    };
    match error.location() {
        Some(location) => format!("{POLICY_FILE} line {}: {problem}", location.line()),
        None => format!("{POLICY_FILE}: {problem}"),
    }
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(self, Node::Scalar(Value::Null))
    }

    /// A key without a value stays, as null: only the plugin can tell whether it is misspelt.
    pub fn to_json(&self) -> Value {
        match self {
            Node::Scalar(value) => value.clone(),
            Node::List(items) => items.iter().map(|item| item.value.to_json()).collect(),
            Node::Map(entries) => {
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort_by_key(|(key, _)| &key.value);
                entries.into_iter().map(|(key, node)| (key.value.clone(), node.value.to_json())).collect()
            }
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
