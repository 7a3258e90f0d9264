//! Reads values out of `policy.yaml`, so that every complaint names a line and a key.

use std::fmt::Display;

use serde_json::Value;
use serde_saphyr::Spanned;

use super::POLICY_FILE;
use super::yaml::{Document, Node};
use crate::LoadError;

/// A value, and the way to it.
pub(super) struct Field<'a> {
    document: &'a Document,
    node: &'a Spanned<Node>,
    /// Such as `match.namespaces[0]`. Empty for the root.
    path: String,
    line: u64,
}

impl<'a> Field<'a> {
    pub fn root(document: &'a Document) -> Field<'a> {
        Field { document, node: &document.root, path: String::new(), line: 0 }
    }

    pub fn describe(&self, problem: impl Display) -> String {
        if self.path.is_empty() {
            format!("{POLICY_FILE}: {problem}")
        } else {
            format!("{POLICY_FILE} line {}: {}: {problem}", self.line, self.path)
        }
    }

    pub fn error(&self, problem: impl Display) -> LoadError {
        LoadError::invalid(self.describe(problem))
    }

    /// The values of the only keys allowed here. A key without a value counts as absent.
    pub fn keys<const N: usize>(&self, allowed: [&str; N]) -> Result<[Option<Field<'a>>; N], LoadError> {
        let mut found = [const { None }; N];
        for (key, field) in self.entries()? {
            let Some(index) = allowed.iter().position(|name| *name == key) else {
                return Err(field.error(format!("unknown key; expected one of {}", allowed.join(", "))));
            };
            found[index] = Some(field).filter(|field| !field.node.value.is_null());
        }
        Ok(found)
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Field<'a>)>, LoadError> {
        match &self.node.value {
            Node::Map(entries) => {
                Ok(entries.iter().map(|(key, node)| (&*key.value, self.entry(key, node))).collect())
            }
            node if node.is_null() => Ok(Vec::new()),
            _ => Err(self.error("expected keys and values")),
        }
    }

    pub fn items(&self) -> Result<Vec<Field<'a>>, LoadError> {
        match &self.node.value {
            Node::List(items) => Ok(items.iter().enumerate().map(|(at, node)| self.item(at, node)).collect()),
            _ => Err(self.error("expected a list")),
        }
    }

    /// Any scalar, whether or not it was quoted.
    pub fn text(&self) -> Result<&'a str, LoadError> {
        match &self.node.value {
            Node::Scalar(Value::String(text)) => Ok(text),
            Node::Scalar(Value::Null) => Err(self.error("has no value")),
            Node::Scalar(_) => self.document.spelling(self.node).ok_or_else(|| self.error("must be quoted")),
            Node::List(_) | Node::Map(_) => Err(self.error("expected a single value")),
        }
    }

    pub fn integer(&self) -> Result<i32, LoadError> {
        let text = self.text()?;
        text.trim().parse().map_err(|_| {
            self.error(format!("expected a whole number from {} to {}, not `{text}`", i32::MIN, i32::MAX))
        })
    }

    pub fn json_object(&self) -> Result<Value, LoadError> {
        self.entries().map(|_| self.node.value.to_json())
    }

    /// Follows a JSON Pointer for as far as it leads. A finding may be about a missing key.
    pub fn nearest(self, pointer: &str) -> Field<'a> {
        let mut field = self;
        for token in pointer.split('/').skip(1) {
            match field.child(&token.replace("~1", "/").replace("~0", "~")) {
                Some(child) => field = child,
                None => break,
            }
        }
        field
    }

    fn child(&self, token: &str) -> Option<Field<'a>> {
        match &self.node.value {
            Node::Map(entries) => {
                entries.iter().find(|(key, _)| key.value == token).map(|(key, node)| self.entry(key, node))
            }
            Node::List(items) => token.parse().ok().and_then(|at: usize| Some(self.item(at, items.get(at)?))),
            Node::Scalar(_) => None,
        }
    }

    fn entry(&self, key: &Spanned<String>, node: &'a Spanned<Node>) -> Field<'a> {
        let separator = if self.path.is_empty() { "" } else { "." };
        let path = format!("{}{separator}{}", self.path, key.value);
        Field { document: self.document, node, path, line: key.referenced.line() }
    }

    fn item(&self, index: usize, node: &'a Spanned<Node>) -> Field<'a> {
        let path = format!("{}[{index}]", self.path);
        Field { document: self.document, node, path, line: node.referenced.line() }
    }
}
