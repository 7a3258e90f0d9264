//! Reads objects that are plain JSON.

use serde_json::Value;

/// Accessors that never fail: what is absent reads as empty, null or `None`.
pub trait Object {
    /// The value at a JSON pointer, such as `/status/sandbox`.
    fn at(&self, pointer: &str) -> &Value;

    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    /// The array at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    /// The resourceVersion, as a number.
    fn version(&self) -> u64 {
        self.text("/metadata/resourceVersion").parse().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.at("/metadata/labels")[key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("/metadata/annotations")[key].as_str()
    }

    /// The JSON that an annotation such as `berm.dev/status` holds.
    fn json_annotation(&self, key: &str) -> Value {
        self.annotation(key).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// The owner reference of the object that controls this one.
    fn controller(&self) -> &Value {
        let owners = self.items("/metadata/ownerReferences");
        owners.iter().find(|owner| owner["controller"] == true).unwrap_or(&Value::Null)
    }

    fn is_terminating(&self) -> bool {
        !self.at("/metadata/deletionTimestamp").is_null()
    }

    fn condition(&self, type_: &str) -> &Value {
        self.items("/status/conditions").iter().find(|found| found["type"] == type_).unwrap_or(&Value::Null)
    }

    /// Whether a condition is True.
    fn is(&self, type_: &str) -> bool {
        self.condition(type_)["status"] == "True"
    }

    fn is_ready(&self) -> bool {
        self.is("Ready")
    }

    /// The reason of a condition.
    fn reason(&self, type_: &str) -> &str {
        self.condition(type_).text("/reason")
    }

    /// The message of a condition.
    fn message(&self, type_: &str) -> &str {
        self.condition(type_).text("/message")
    }
}

impl Object for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// Objects as YAML, for a failure message.
pub fn describe(objects: &[Value]) -> String {
    if objects.is_empty() {
        return "(none)".into();
    }
    let documents = objects.iter().cloned().map(|mut object| {
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        serde_saphyr::to_string(&object).unwrap_or_else(|_| format!("{object:#}\n"))
    });
    documents.collect::<Vec<_>>().join("---\n")
}
