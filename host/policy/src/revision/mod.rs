//! A policy as it was written: `policy.yaml` and the code that it names.

mod budget;
mod found;
mod named;
mod plugin;
mod selector;

use std::sync::Arc;

use berm_core::hook::{Budget, Hook, OnFailure, Operator, Requirement, Scope, Subject};
use serde_json::{Value, json};

pub use self::found::{FoundPolicy, HOOK_LABEL, MAX_CONFIG_MAP};
pub use self::named::NamedPlugin;
use crate::document::{self, Document, Field, Origin};
use crate::runtime::Finding;
use crate::text::{MAX_ERROR, one_line};
use crate::{Code, Digest, LoadError};

pub const POLICY_FILE: &str = "policy.yaml";

const KEYS: [&str; 8] =
    ["plugin", "imagePullSecret", "mode", "priority", "onFailure", "match", "budget", "settings"];

const ID_LENGTH: usize = 12;

/// Code, settings and match together. Revisions with the same id are equal, however their
/// YAML was formatted. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Revision(Arc<Parsed>);

#[derive(Debug)]
struct Parsed {
    id: String,
    code: Code,
    spec: Spec,
    document: Document,
    yaml: Arc<str>,
}

/// Whether a policy's verdicts are carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Enforce,
    /// They are only compared with the real answers.
    Shadow,
}

/// When and how a policy's plugin is asked.
#[derive(Clone, Debug)]
pub(crate) struct Spec {
    pub hook: Hook,
    pub mode: Mode,
    pub priority: i32,
    pub on_failure: OnFailure,
    pub scope: Scope,
    pub budget: Option<Budget>,
    /// A JSON object, with its keys sorted.
    pub settings: String,
}

impl Spec {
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
        let document = Document::parse(Origin::whole(POLICY_FILE), yaml, document::POLICY)?;
        Revision::read(hook, document.source.clone(), document, file)
    }

    /// `yaml` is the document as the text of a `policy.yaml`.
    fn read<'a>(
        hook: Hook,
        yaml: Arc<str>,
        document: Document,
        file: impl FnOnce(&str) -> Option<&'a [u8]>,
    ) -> Result<Revision, LoadError> {
        let root = Field::root(&document);
        let [plugin, pull_secret, mode, priority, on_failure, scope, budget, settings] = root.keys(KEYS)?;

        let plugin = plugin.ok_or_else(|| root.error("`plugin` is missing"))?;
        let code = plugin::resolve(&plugin, pull_secret.as_ref(), hook, file)?;
        let spec = Spec {
            hook,
            mode: mode.as_ref().map_or(Ok(Mode::Enforce), read_mode)?,
            priority: priority.as_ref().map_or(Ok(0), Field::parse)?,
            on_failure: on_failure.as_ref().map_or(Ok(OnFailure::default()), read_on_failure)?,
            scope: scope.as_ref().map_or(Ok(Scope::default()), selector::read)?,
            budget: budget.as_ref().map(|field| budget::read(field, hook)).transpose()?,
            settings: settings.as_ref().map_or(Ok(json!({})), Field::json_object)?.to_string(),
        };
        Ok(Revision(Arc::new(Parsed { id: identify(&code, &spec), code, spec, document, yaml })))
    }

    /// A short digest of everything that decides its answers.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn hook(&self) -> Hook {
        self.0.spec.hook
    }

    pub fn mode(&self) -> Mode {
        self.0.spec.mode
    }

    pub fn priority(&self) -> i32 {
        self.0.spec.priority
    }

    pub fn budget(&self) -> Option<Budget> {
        self.0.spec.budget
    }

    pub fn code(&self) -> &Code {
        &self.0.code
    }

    /// The `policy.yaml` exactly as it was written.
    pub fn yaml(&self) -> &str {
        &self.0.yaml
    }

    pub(crate) fn spec(&self) -> &Spec {
        &self.0.spec
    }

    /// Whether the error names a place in this revision's file already.
    pub fn is_located(&self, error: &LoadError) -> bool {
        error.to_string().starts_with(&self.0.document.origin.file)
    }

    /// Prefixes a problem with the line that names the plugin.
    pub fn locate_at_plugin(&self, problem: impl std::fmt::Display) -> String {
        Field::root(&self.0.document).nearest("/plugin").describe(problem)
    }

    /// Prefixes a plugin's finding with the line and key that it is about.
    pub(crate) fn locate(&self, finding: &Finding) -> String {
        let field = Field::root(&self.0.document).nearest(&format!("/settings{}", finding.path));
        one_line(&field.describe(&finding.message), MAX_ERROR)
    }
}

impl PartialEq for Revision {
    fn eq(&self, other: &Revision) -> bool {
        self.id() == other.id()
    }
}

fn read_mode(mode: &Field) -> Result<Mode, LoadError> {
    match mode.text()? {
        "enforce" => Ok(Mode::Enforce),
        "shadow" => Ok(Mode::Shadow),
        other => Err(mode.error(format!("expected `enforce` or `shadow`, not `{other}`"))),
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
fn identify(code: &Code, spec: &Spec) -> String {
    let Spec {
        hook,
        mode,
        priority,
        on_failure,
        scope: Scope { namespaces, requirements },
        budget,
        settings,
    } = spec;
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
    let mode: &[u8] = match mode {
        Mode::Enforce => b"",
        Mode::Shadow => b"shadow",
    };
    let budget =
        budget.map(|it| format!("budget {} {}", it.disruptions, it.per.as_millis())).unwrap_or_default();
    let mut id = Digest::of(&[encoded.to_string().as_bytes(), mode, budget.as_bytes()]).to_string();
    id.truncate(ID_LENGTH);
    id
}
