//! A policy as it was written: `policy.yaml` and the code that it names.

mod field;
mod plugin;
mod selector;
mod yaml;

use std::sync::Arc;

use berm_core::hook::{Hook, OnFailure, Operator, Requirement, Scope, Subject};
use serde_json::{Value, json};

use self::field::Field;
use self::yaml::Document;
use crate::runtime::Finding;
use crate::text::{MAX_ERROR, one_line};
use crate::{Code, Digest, LoadError};

pub const POLICY_FILE: &str = "policy.yaml";

const ID_LENGTH: usize = 12;

/// Code, settings and match together. Revisions with the same id are equal, however they were
/// spelt. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Revision(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    id: String,
    code: Code,
    terms: Terms,
    document: Document,
}

/// When and how a policy's plugin is asked.
#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub hook: Hook,
    pub priority: i32,
    pub on_failure: OnFailure,
    pub scope: Scope,
    /// A JSON object, with its keys sorted.
    pub settings: String,
}

impl Terms {
    pub fn applies_to(&self, hook: Hook, subject: &Subject) -> bool {
        self.hook == hook && self.scope.matches(subject)
    }
}

impl Revision {
    /// Reads a `policy.yaml`. `file` looks up the plugin that it names, unless that is built in.
    pub fn parse<'a>(
        hook: Hook,
        yaml: &str,
        file: impl FnOnce(&str) -> Option<&'a [u8]>,
    ) -> Result<Revision, LoadError> {
        let document = Document::parse(yaml)?;
        let root = Field::root(&document);
        let [plugin, mode, priority, on_failure, scope, settings] =
            root.keys(["plugin", "mode", "priority", "onFailure", "match", "settings"])?;

        let plugin = plugin.ok_or_else(|| root.error("`plugin` is missing"))?;
        let code = plugin::resolve(&plugin, hook, file)?;
        mode.as_ref().map(check_mode).transpose()?;
        let terms = Terms {
            hook,
            priority: priority.as_ref().map_or(Ok(0), Field::integer)?,
            on_failure: on_failure.as_ref().map_or(Ok(OnFailure::default()), read_on_failure)?,
            scope: scope.as_ref().map_or(Ok(Scope::default()), selector::read)?,
            settings: settings.as_ref().map_or(Ok(json!({})), Field::json_object)?.to_string(),
        };
        Ok(Revision(Arc::new(Parsed { id: identify(&code, &terms), code, terms, document })))
    }

    /// A short digest of everything that decides its answers.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn hook(&self) -> Hook {
        self.0.terms.hook
    }

    pub fn code(&self) -> &Code {
        &self.0.code
    }

    /// The `policy.yaml` exactly as it was written.
    pub fn yaml(&self) -> &str {
        &self.0.document.source
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.0.terms
    }

    /// Words a plugin's finding with the line and key that it is about.
    pub(crate) fn place(&self, finding: &Finding) -> String {
        let field = Field::root(&self.0.document).nearest(&format!("/settings{}", finding.path));
        one_line(&field.describe(&finding.message), MAX_ERROR)
    }
}

impl PartialEq for Revision {
    fn eq(&self, other: &Revision) -> bool {
        self.id() == other.id()
    }
}

fn check_mode(mode: &Field) -> Result<(), LoadError> {
    match mode.text()? {
        "enforce" => Ok(()),
        "shadow" => Err(mode.error("shadow mode is not supported; only `enforce` is")),
        other => Err(mode.error(format!("expected `enforce`, not `{other}`"))),
    }
}

fn read_on_failure(on_failure: &Field) -> Result<OnFailure, LoadError> {
    match on_failure.text()? {
        "hold" => Ok(OnFailure::Hold),
        "pass" => Ok(OnFailure::Pass),
        other => Err(on_failure.error(format!("expected `hold` or `pass`, not `{other}`"))),
    }
}

/// Ids are stored in clusters. Changing this encoding rewrites every policy on upgrade.
fn identify(code: &Code, terms: &Terms) -> String {
    let Terms { hook, priority, on_failure, scope: Scope { namespaces, requirements }, settings } = terms;
    let requirements: Vec<Value> = requirements
        .iter()
        .map(|Requirement { key, operator }| match operator {
            Operator::In(values) => json!([key, "In", values]),
            Operator::NotIn(values) => json!([key, "NotIn", values]),
            Operator::Exists => json!([key, "Exists"]),
            Operator::DoesNotExist => json!([key, "DoesNotExist"]),
        })
        .collect();
    let on_failure = match on_failure {
        OnFailure::Hold => "hold",
        OnFailure::Pass => "pass",
    };
    let code = code.digest().to_string();
    let encoded = json!([hook.name(), code, settings, namespaces, requirements, priority, on_failure]);
    let mut id = Digest::of(&[encoded.to_string().as_bytes()]).to_string();
    id.truncate(ID_LENGTH);
    id
}
