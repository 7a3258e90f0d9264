use std::fmt;

use serde_json::Value;

/// Something that is wrong or doubtful in a policy's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Where, as a JSON Pointer such as `/rules/0/when`. Berm turns it into a line of `policy.yaml`.
    /// Empty for the settings as a whole.
    pub path: String,
    /// What, in words for the person who wrote it.
    pub message: String,
}

impl Finding {
    /// A finding at `path`. Index a `Vec` as a list, even if it may have been written as one value.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// Drops the index from the path wherever the document has one value in place of a list.
    pub(super) fn located_in(self, document: &Value) -> Self {
        let mut path = String::new();
        for segment in self.path.split('/').skip(1) {
            let longer = format!("{path}/{segment}");
            if segment != "0" || document.pointer(&longer).is_some() {
                path = longer;
            }
        }
        Self { path, ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "settings{}: {}", self.path, self.message)
    }
}

impl std::error::Error for Finding {}
