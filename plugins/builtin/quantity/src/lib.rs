//! An amount of CPU or memory, as Kubernetes writes it.

use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Kubernetes rounds less up to a thousandth, and caps more.
const RANGE: std::ops::RangeInclusive<f64> = 0.001..=i64::MAX as f64;

#[derive(Clone, Debug)]
pub struct Quantity {
    pub text: String,
    /// In cores or bytes.
    pub amount: f64,
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match amount(text) {
            Some(amount) if RANGE.contains(&amount) => Ok(Self { text: text.into(), amount }),
            Some(_) => Err(format!("`{text}` is out of range: a size is at least `1m`, and at most `8Ei`")),
            None => Err(format!("expected a quantity such as `2`, `500m` or `4Gi`, found `{text}`")),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        text_or_number(from)?.parse().map_err(D::Error::custom)
    }
}

/// Reads a setting as text. A `String` would refuse `0.5`, which is a fine amount of CPU.
pub fn text_or_number<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(D::Error::custom(format!("expected text or a number, found `{other}`"))),
    }
}

fn amount(text: &str) -> Option<f64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let digits = text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(digits);
    let power_in =
        |suffixes: &[&str], first: i32| Some(suffixes.iter().zip(first..).find(|it| *it.0 == suffix)?.1);
    let factor = if let Some(power) = power_in(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1) {
        1024f64.powi(power)
    } else if let Some(power) = power_in(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"], -3) {
        1000f64.powi(power)
    } else {
        10f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read() {
        for (text, amount) in [
            ("2", 2.0),
            ("+.5", 0.5),
            ("1m", 0.001),
            ("1.5Ki", 1536.0),
            ("2M", 2e6),
            ("1e3", 1e3),
            ("1E", 1e18),
        ] {
            assert_eq!(text.parse::<Quantity>().map(|it| it.amount), Ok(amount), "{text}");
        }
    }

    #[test]
    fn anything_else_is_an_error_that_quotes_it() {
        for text in ["", "Gi", "1GB", "1gi", "1K", "1 Gi", "1.2.3", "-1", "0", "1u", "9Ei", "1e999", "inf"] {
            let error = text.parse::<Quantity>().unwrap_err();
            assert!(error.contains(&format!("`{text}`")), "{error}");
        }
    }
}
