//! A policy's `settings`, read into a plugin's own type.
//!
//! Derive `Deserialize` on ordinary Rust types. They are read as people write YAML:
//!
//! | Field | Accepts |
//! |---|---|
//! | [`Duration`](std::time::Duration) | `30s`, `1m30s`, `500ms`, `1.5h`, `0`. Any other bare number is an error. |
//! | numbers, `bool` | the value, quoted or not |
//! | `String` | text, or a whole number or boolean as text |
//! | `Vec<T>` | a list, or one value |
//! | struct | its own keys only. A key that is null or `""` counts as absent. |
//!
//! Serde reads `flatten`, `untagged` and `tag` types from a buffer of its own, where none of this
//! applies.

mod error;
mod finding;
mod lenient;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

pub use finding::Finding;
use lenient::Lenient;

/// Reads settings from JSON text, as Berm does before every call.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Finding> {
    read(&document(json)?)
}

/// Reads settings and lets the plugin look them over.
pub(crate) fn check<T: DeserializeOwned>(
    json: &str,
    look_over: fn(&T) -> Result<Vec<Finding>, Finding>,
) -> Result<Vec<Finding>, Finding> {
    let document = document(json)?;
    let warnings = look_over(&read(&document)?).map_err(|error| error.located_in(&document))?;
    Ok(warnings.into_iter().map(|warning| warning.located_in(&document)).collect())
}

fn document(json: &str) -> Result<Value, Finding> {
    serde_json::from_str(json)
        .map_err(|error| Finding::new("", format!("the settings are not JSON: {error}")))
}

fn read<T: DeserializeOwned>(document: &Value) -> Result<T, Finding> {
    serde_path_to_error::deserialize(Lenient::new(document))
        .map_err(|error| Finding::new(pointer(error.path()), error.inner().to_string()).located_in(document))
}

fn pointer(path: &serde_path_to_error::Path) -> String {
    path.iter()
        .map_while(|segment| match segment {
            Segment::Seq { index } => Some(format!("/{index}")),
            Segment::Map { key } | Segment::Enum { variant: key } => {
                Some(format!("/{}", key.replace('~', "~0").replace('/', "~1")))
            }
            Segment::Unknown => None,
        })
        .collect()
}
