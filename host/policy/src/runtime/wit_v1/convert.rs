//! Converts the core's values to the WIT's, field by field.

use std::time::Duration;

use berm_core::hook::Subject;
use berm_core::{Labels, Text, Time};
use serde::Serialize;
use serde_json::json;

use super::hooks::berm::policy1_0_0::types as wit;

pub(super) trait ToWit<W> {
    fn to_wit(&self) -> W;
}

/// Converts structs to the records of the same name in `wit`. A field that is left out on either
/// side does not compile.
macro_rules! records {
    ($($Record:ident { $($field:ident),* })*) => {$(
        impl ToWit<wit::$Record> for $Record {
            fn to_wit(&self) -> wit::$Record {
                let $Record { $($field),* } = self;
                wit::$Record { $($field: $field.to_wit()),* }
            }
        }
    )*};
}

/// Defines `input`, which does the same for a hook's `Input`, and adds what every input has.
macro_rules! input {
    ($($field:ident),*) => {
        pub fn input(question: &hook::Question, Input { $($field,)* facts }: &Input) -> wit::Input {
            wit::Input {
                now: question.now.to_wit(),
                subject: question.subject.to_wit(),
                $($field: $field.to_wit(),)*
                facts: $crate::runtime::wit_v1::convert::facts(facts),
            }
        }
    };
}

pub(super) use {input, records};

/// Each fact's name and JSON text.
pub(super) fn facts(facts: &impl Serialize) -> wit::Facts {
    let facts = json!(facts);
    facts.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value.to_string())).collect()
}

records! {
    Subject { kind, namespace, name, labels, annotations, template, pool }
}

macro_rules! values {
    ($($Core:ty => $Wit:ty: |$value:ident| $convert:expr;)*) => {$(
        impl ToWit<$Wit> for $Core {
            fn to_wit(&self) -> $Wit {
                let $value = self;
                $convert
            }
        }
    )*};
}

values! {
    bool => bool: |flag| *flag;
    u32 => u32: |number| *number;
    u64 => u64: |number| *number;
    Text => String: |text| text.to_string();
    Time => wit::Timestamp: |time| time.0;
    Duration => wit::Duration: |duration| duration.as_millis().try_into().unwrap_or(u64::MAX);
    Labels => wit::Metadata: |labels| labels.iter().map(|(key, value)| (key.to_wit(), value.to_wit())).collect();
}

impl<T: ToWit<W>, W> ToWit<Option<W>> for Option<T> {
    fn to_wit(&self) -> Option<W> {
        self.as_ref().map(T::to_wit)
    }
}

impl<T: ToWit<W>, W> ToWit<Vec<W>> for Vec<T> {
    fn to_wit(&self) -> Vec<W> {
        self.iter().map(T::to_wit).collect()
    }
}
