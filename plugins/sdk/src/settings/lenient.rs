//! A deserializer that lets the wanted type say how a value is read.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Duration;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Map, Value};

use super::error::Error;

type Names = &'static [&'static str];

#[derive(Clone, Copy)]
pub(super) struct Lenient<'a> {
    value: &'a Value,
    /// For a struct's field: its key, and the keys that the struct knows.
    field: Option<(&'a str, Names)>,
}

impl<'a> Lenient<'a> {
    pub(super) fn new(value: &'a Value) -> Self {
        Self { value, field: None }
    }

    fn expected(self, what: &str) -> Error {
        Error::expected(what, self.value)
    }

    /// A scalar as text, whether or not it was quoted.
    fn text(self) -> Option<Cow<'a, str>> {
        match self.value {
            Value::String(text) => Some(text.into()),
            Value::Number(number) => Some(number.to_string().into()),
            Value::Bool(flag) => Some(flag.to_string().into()),
            Value::Null | Value::Array(_) | Value::Object(_) => None,
        }
    }

    fn parsed<T: FromStr>(self) -> Option<T> {
        self.text()?.trim().to_ascii_lowercase().parse().ok()
    }

    fn duration(self) -> Result<Duration, Error> {
        let text = self.text().unwrap_or_default();
        let text = text.trim();
        match humantime::parse_duration(text) {
            // To humantime `5M` is five months, which nobody means here.
            Ok(duration) if !text.contains('M') => Ok(duration),
            _ if is_bare_number(text) => Err(Error::custom(format!(
                "`{text}` is ambiguous without a unit: write `{text}s` for seconds"
            ))),
            _ => Err(self.expected("a duration such as `30s` or `1m30s`")),
        }
    }

    /// A mapping's entries. Null has none.
    fn entries(self) -> Result<impl Iterator<Item = (&'a str, &'a Value)>, Error> {
        let mapping: Option<&Map<_, _>> = match self.value {
            Value::Object(mapping) => Some(mapping),
            Value::Null => None,
            _ => return Err(self.expected("a mapping")),
        };
        Ok(mapping.into_iter().flatten().map(|(key, value)| (key.as_str(), value)))
    }
}

fn is_bare_number(text: &str) -> bool {
    text.splitn(2, '.').all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            let range = || format!("a whole number from {} to {}", <$type>::MIN, <$type>::MAX);
            visitor.$visit(self.parsed().ok_or_else(|| self.expected(&range()))?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
            scalar => scalar.clone().deserialize_any(visitor).map_err(Error::custom),
        }
    }

    whole_numbers! {
        deserialize_i8 visit_i8 i8,
        deserialize_i16 visit_i16 i16,
        deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64,
        deserialize_u8 visit_u8 u8,
        deserialize_u16 visit_u16 u16,
        deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64,
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = self.parsed().filter(|number: &f64| number.is_finite());
        visitor.visit_f64(number.ok_or_else(|| self.expected("a number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.parsed().ok_or_else(|| self.expected("`true` or `false`"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // YAML has already made 1.1 of `1.10`.
        if self.value.is_f64() {
            return Err(Error::custom("a decimal number may lose digits as text: put it in quotes"));
        }
        visitor.visit_str(&self.text().ok_or_else(|| self.expected("text"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// A plugin without settings is a unit struct, and knows no key.
    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        match self.entries()?.next() {
            Some((key, _)) => Err(Error::unknown_field(key, &[])),
            None => visitor.visit_unit(),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match self.value {
            Value::Array(items) => items.as_slice(),
            Value::Null => &[],
            one => std::slice::from_ref(one),
        };
        SeqDeserializer::new(items.iter().map(Lenient::new)).deserialize_any(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let present = self.entries()?.filter(|(_, value)| !value.is_null());
        visitor.visit_map(MapDeserializer::new(present.map(|(key, value)| (key, Lenient::new(value)))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &str,
        keys: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        // This is how serde asks for a `std::time::Duration`.
        if name == "Duration" && keys == ["secs", "nanos"] {
            let duration = self.duration()?;
            let parts = [duration.as_secs(), duration.subsec_nanos().into()];
            return visitor.visit_seq(SeqDeserializer::new(parts.into_iter()));
        }
        let fields = self
            .entries()?
            .filter(|(key, value)| !(keys.contains(key) && (value.is_null() || value.as_str() == Some(""))))
            .map(|(key, value)| (key, Lenient { value, field: Some((key, keys)) }));
        visitor.visit_map(MapDeserializer::new(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: Names, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Object(mapping) if mapping.len() == 1 => {
                let entry = mapping.iter().map(|(name, value)| (name.as_str(), Lenient::new(value)));
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entry)))
            }
            _ => Err(self.expected(&format!("one of `{}`", names.join("`, `")))),
        }
    }

    /// A struct skips the value of a key that it does not know. Failing here, and not at the
    /// struct, puts the key in the error's path.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.field {
            Some((key, keys)) if !keys.contains(&key) => Err(Error::unknown_field(key, keys)),
            _ => visitor.visit_unit(),
        }
    }

    serde::forward_to_deserialize_any! { i128 u128 char bytes byte_buf unit tuple tuple_struct identifier }
}

impl IntoDeserializer<'_, Error> for Lenient<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
