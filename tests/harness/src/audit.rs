//! Reads the API server's audit log.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use crate::Object;
use crate::patience::poll;

/// One write that the API server answered, whether or not it succeeded.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The plural and any subresource, such as `pods` or `sandboxclaims/status`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// The HTTP status of the reply.
    pub code: u64,
    pub received: Timestamp,
    pub answered: Timestamp,
}

impl Write {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }

    fn from_entry(entry: &Value) -> Result<Self> {
        let resource = match (entry.text("/objectRef/resource"), entry.text("/objectRef/subresource")) {
            (plural, "") => plural.into(),
            (plural, subresource) => format!("{plural}/{subresource}"),
        };
        Ok(Self {
            verb: entry.text("/verb").into(),
            resource,
            namespace: entry.text("/objectRef/namespace").into(),
            name: entry.text("/objectRef/name").into(),
            code: entry.at("/responseStatus/code").as_u64().unwrap_or_default(),
            received: entry.text("/requestReceivedTimestamp").parse()?,
            answered: entry.text("/stageTimestamp").parse()?,
        })
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} {} ({})", self.verb, self.resource, self.name, self.code)
    }
}

/// The audit log of a control plane.
#[derive(Clone)]
pub struct Audit {
    path: PathBuf,
}

impl Audit {
    pub fn new(path: &Path) -> Self {
        Self { path: path.into() }
    }

    /// Every write by `user` that the API server had received at the call, in order of receipt.
    ///
    /// So a write whose effect has been seen is never missing: its receipt is logged before it
    /// takes effect, and this waits for the answer to each receipt.
    pub async fn writes_by(&self, user: &str) -> Result<Vec<Write>> {
        let log = self.read(user).await?;
        if let Some(writes) = log.answers_to(&log.receipts) {
            return Ok(writes);
        }
        let writes = poll(|| async { Ok(self.read(user).await?.answers_to(&log.receipts)) }).await?;
        writes.with_context(|| format!("the API server never answered a write by {user}"))
    }

    async fn read(&self, user: &str) -> Result<Log> {
        let bytes = tokio::fs::read(&self.path).await.context("cannot read the audit log")?;
        Log::parse(&String::from_utf8_lossy(&bytes), user)
    }
}

/// One user's part of the log, keyed by audit id.
#[derive(Default)]
struct Log {
    receipts: Vec<String>,
    answers: HashMap<String, Write>,
}

impl Log {
    fn parse(text: &str, user: &str) -> Result<Self> {
        let mut log = Self::default();
        // Tests share the file, and parsing every line would take most of their time.
        let by_user = format!(r#""user":{{"username":{}"#, Value::from(user));
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&by_user))
        {
            let entry: Value = serde_json::from_str(line).context("a line of the audit log is not JSON")?;
            let id = entry.text("/auditID").to_owned();
            if entry["stage"] == "RequestReceived" {
                log.receipts.push(id);
            } else {
                log.answers.insert(id, Write::from_entry(&entry)?);
            }
        }
        Ok(log)
    }

    fn answers_to(&self, receipts: &[String]) -> Option<Vec<Write>> {
        receipts.iter().map(|id| self.answers.get(id).cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(user: &str, id: &str, stage: &str) -> String {
        let time = "2026-01-01T00:00:00Z";
        let times = format!(r#""requestReceivedTimestamp":"{time}","stageTimestamp":"{time}""#);
        format!(
            r#"{{"auditID":"{id}","stage":"{stage}","verb":"{id}","user":{{"username":"{user}"}},{times}}}"#
        ) + "\n"
    }

    fn verbs(text: &str) -> Option<Vec<String>> {
        let log = Log::parse(text, "berm").unwrap();
        Some(log.answers_to(&log.receipts)?.into_iter().map(|write| write.verb).collect())
    }

    #[test]
    fn the_log_is_complete_once_each_of_the_users_receipts_has_its_answer() {
        let open = [
            line("berm", "create", "RequestReceived"),
            line("berm", "patch", "RequestReceived"),
            line("berm-2", "delete", "RequestReceived"),
            line("berm", "patch", "ResponseComplete"),
        ]
        .concat();
        let last = line("berm", "create", "ResponseComplete");
        assert_eq!(verbs(&open), None);
        assert_eq!(verbs(&format!("{open}{}", &last[..last.len() - 9])), None, "the line is half written");
        assert_eq!(verbs(&format!("{open}{last}")).unwrap(), ["create", "patch"]);
    }
}
