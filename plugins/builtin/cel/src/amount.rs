//! A rule's `cpu` or `memory`: a quantity, or an expression that gives one.

use cel::{Context, Value};
use quantity::Quantity;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::expression::{Expression, explain};

#[derive(Debug)]
pub enum Amount {
    /// `500m` is not CEL, and as CEL text it would need two pairs of quotes in YAML.
    Written(Quantity),
    Computed(Expression),
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = quantity::text_or_number(from)?;
        let amount = text.parse().map(Self::Written).or_else(|no_quantity: String| {
            let is_one_word = text.chars().all(char::is_alphanumeric);
            text.parse().map(Self::Computed).map_err(|no_cel| if is_one_word { no_quantity } else { no_cel })
        });
        amount.map_err(D::Error::custom)
    }
}

impl Amount {
    /// `None` for empty text, which keeps the template's.
    pub fn quantity(&self, context: &Context) -> Result<Option<String>, String> {
        let text = match self {
            Self::Written(quantity) => return Ok(Some(quantity.text.clone())),
            Self::Computed(expression) => match context.resolve(&expression.0).map_err(explain)? {
                Value::String(text) if text.is_empty() => return Ok(None),
                Value::String(text) => text.to_string(),
                Value::Int(number) => number.to_string(),
                Value::UInt(number) => number.to_string(),
                Value::Float(number) => number.to_string(),
                other => return Err(format!("expected a quantity, but this is of type {}", other.type_of())),
            },
        };
        Ok(Some(text.parse::<Quantity>()?.text))
    }
}
