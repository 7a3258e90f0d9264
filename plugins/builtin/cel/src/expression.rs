//! One CEL expression, parsed as the settings are read.

use std::str::FromStr;
use std::sync::Arc;

use cel::common::ast::{CallExpr, Expr, operators};
use cel::extractors::Arguments;
use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, Value};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::values::Fields;

/// Deeper nesting could overflow a plugin's stack.
const MAX_DEPTH: u16 = 32;

#[derive(Debug)]
pub struct Expression(pub IdedExpr);

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Each call parses every rule anew, and the crate's ANTLR parser takes far longer to start.
        let parser = PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MAX_DEPTH);
        parser.parse(text).map(Expression).map_err(|failure| {
            match failure.errors.first().map(|error| (error.pos, &error.msg)) {
                Some(((1, column), problem)) => format!("at column {column} of the expression: {problem}"),
                Some(((line, column), problem)) => {
                    format!("at line {line}, column {column} of the expression: {problem}")
                }
                None => "this is not CEL".into(),
            }
        })
    }
}

impl<'de> Deserialize<'de> for Expression {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

impl Expression {
    pub fn holds(&self, context: &Context) -> Result<bool, String> {
        match context.resolve(&self.0).map_err(explain)? {
            Value::Bool(holds) => Ok(holds),
            other => Err(format!("expected true or false, but this is of type {}", other.type_of())),
        }
    }

    /// A fraction is rounded up, and a negative number counts as 0.
    pub fn count(&self, context: &Context) -> Result<u32, String> {
        Ok(self.integer(context)?.max(0).try_into().unwrap_or(u32::MAX))
    }

    /// A fraction is rounded up.
    pub fn integer(&self, context: &Context) -> Result<i64, String> {
        match context.resolve(&self.0).map_err(explain)? {
            Value::Int(number) => Ok(number),
            Value::UInt(number) => Ok(number.try_into().unwrap_or(i64::MAX)),
            Value::Float(number) if number.is_finite() => Ok(number.ceil() as i64),
            Value::Float(_) => Err("this divides by zero".into()),
            other => Err(format!("expected a number, but this is of type {}", other.type_of())),
        }
    }

    /// `None` for empty text, which is how CEL's variables spell absence.
    pub fn text(&self, context: &Context) -> Result<Option<String>, String> {
        match context.resolve(&self.0).map_err(explain)? {
            Value::String(text) => Ok((!text.is_empty()).then(|| text.to_string())),
            other => Err(format!("expected text, but this is of type {}", other.type_of())),
        }
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.0.references().has_variable(variable)
    }

    /// Whether it is `variable == 'word'`, alone or joined to more by `&&`.
    pub fn requires(&self, variable: &str, word: &str) -> bool {
        requires(&self.0, variable, word)
    }
}

fn requires(tree: &IdedExpr, variable: &str, word: &str) -> bool {
    let Expr::Call(CallExpr { func_name, args, .. }) = &tree.expr else { return false };
    let is_variable = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name == variable);
    let is_word = |it: &IdedExpr| Context::empty().resolve(it) == Ok(word.into());
    match func_name.as_str() {
        operators::LOGICAL_AND => args.iter().any(|it| requires(it, variable, word)),
        operators::EQUALS => args.iter().any(is_variable) && args.iter().any(is_word),
        _ => false,
    }
}

/// The variables of one question, and the names of them all.
pub struct Variables {
    pub context: Context<'static, 'static>,
    pub names: Vec<&'static str>,
}

impl Variables {
    pub fn new(fields: Fields) -> berm_sdk::Result<Variables> {
        let mut env = Env::stdlib();
        env.add_extension(cel::extensions::strings)?;
        let (mut context, names) = (Context::with_env(Arc::new(env)), fields.iter().map(|it| it.0).collect());
        context.add_function("max", |numbers: Arguments| cel::functions::max(numbers).map(or_zero))?;
        context.add_function("min", |numbers: Arguments| cel::functions::min(numbers).map(or_zero))?;
        for (name, value) in fields {
            context.add_variable_from_value(name, value);
        }
        Ok(Variables { context, names })
    }
}

/// The crate gives null for an empty list, and to compare that would fail the call.
fn or_zero(value: Value) -> Value {
    if matches!(value, Value::Null) { Value::Int(0) } else { value }
}

pub fn explain(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => {
            format!("there is no key `{key}`; for one that may be missing, write `[?'{key}'].orValue('')`")
        }
        ExecutionError::UndeclaredReference(name) => format!("unknown function `{name}`"),
        other => other.to_string(),
    }
}
