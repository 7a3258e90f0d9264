//! Finds the policies in a file: a `policy.yaml`, Kubernetes manifests, or the chart's values.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use berm_core::hook::Hook;
use berm_core::view::Key;

use super::{NamedPlugin, POLICY_FILE, Revision};
use crate::document::{self, Bounds, Document, Field, Origin};
use crate::{LoadError, MAX_CASE_FILE};

/// The label that makes a ConfigMap a policy.
pub const HOOK_LABEL: &str = "berm.dev/policy";

/// Rendered charts hold CRDs, whose schemas are large and deep.
const MANIFESTS: Bounds = Bounds { size: MAX_CASE_FILE, nodes: 2_000_000, depth: 128 };
/// What Kubernetes lets the values of one ConfigMap add up to.
pub const MAX_CONFIG_MAP: usize = 1024 * 1024;
/// kustomize ends a generated name with ten of these.
const NAME_HASH_ALPHABET: &str = "2456789bcdfghkmt";

/// A policy as a file has it. Its errors name that file and its lines.
pub struct FoundPolicy {
    /// `None` for a bare `policy.yaml`, which also names no hook, and has its plugin beside it.
    pub name: Option<String>,
    /// Only a manifest may name one.
    pub namespace: Option<String>,
    pub hook: Option<Hook>,
    pub warnings: Vec<String>,
    document: Document,
    yaml: Arc<str>,
    binary_data: BTreeMap<String, Vec<u8>>,
}

impl FoundPolicy {
    /// One entry for each policy, or for the file as a whole if it is not YAML. Other objects are left out.
    pub fn all_in(file: &str, text: &str) -> Vec<Result<FoundPolicy, LoadError>> {
        let origin = Origin::whole(file);
        let documents = match Document::parse_all(&origin, text, MANIFESTS) {
            Ok(documents) => documents,
            Err(error) => return vec![Err(error)],
        };
        let roots = Vec::from_iter(documents.iter().map(Field::root));
        let is_named_so = file.rsplit('/').next() == Some(POLICY_FILE);
        let is_other = |root: &Field| root.get("kind").is_some() || policies_of_values(root).is_some();
        if !roots.iter().any(is_other)
            && (is_named_so || roots.iter().any(|root| root.child("plugin").is_some()))
        {
            return vec![Document::parse(origin, text, document::POLICY).map(FoundPolicy::of)];
        }
        roots.iter().flat_map(policies_in).collect()
    }

    fn of(document: Document) -> FoundPolicy {
        let (yaml, binary_data) = (document.source.clone(), BTreeMap::new());
        FoundPolicy {
            name: None,
            namespace: None,
            hook: None,
            warnings: Vec::new(),
            document,
            yaml,
            binary_data,
        }
    }

    pub fn plugin(&self) -> Result<NamedPlugin, LoadError> {
        NamedPlugin::read(&self.document)
    }

    /// `beside` is the plugin of a bare `policy.yaml`.
    pub fn into_revision(self, hook: Hook, beside: Option<&[u8]>) -> Result<Revision, LoadError> {
        let FoundPolicy { document, yaml, binary_data, .. } = self;
        Revision::read(hook, yaml, document, |key| beside.or(binary_data.get(key).map(Vec::as_slice)))
    }

    /// `holder` has the key `binaryData`.
    fn in_config_map(self, name: &str, hook: &Field, holder: &Field) -> Result<FoundPolicy, LoadError> {
        if !Key::is_name(name) {
            let problem = format!(
                "`{name}` cannot be the name of a ConfigMap; use lowercase letters, digits, `-` and `.`"
            );
            return Err(holder.clone().nearest("/metadata/name").error(problem));
        }
        let hook = hook.choose("hook", &Hook::ALL, Hook::name)?;
        let decode = |(key, content): (&str, Field)| {
            let encoded: String = content.text()?.split_whitespace().collect();
            let bytes = BASE64_STANDARD
                .decode(encoded)
                .map_err(|error| content.error(format!("not base64: {error}")))?;
            Ok((key.to_owned(), bytes))
        };
        let entries = holder.get("binaryData").map(|it| it.entries()).transpose()?.unwrap_or_default();
        let binary_data = entries.into_iter().map(decode).collect::<Result<BTreeMap<_, _>, LoadError>>()?;
        if self.yaml.len() + binary_data.values().map(Vec::len).sum::<usize>() > MAX_CONFIG_MAP {
            let problem =
                "this does not fit the 1 MiB of a ConfigMap; `berm policy push` sends a plugin to a registry";
            return Err(holder.clone().nearest("/binaryData").error(problem));
        }
        Ok(FoundPolicy { name: Some(name.into()), hook: Some(hook), binary_data, ..self })
    }
}

fn policies_in(object: &Field) -> Vec<Result<FoundPolicy, LoadError>> {
    let children = |key| object.get(key).and_then(|it| it.items().ok()).unwrap_or_default();
    match object.get("kind").and_then(|kind| kind.text().ok()) {
        Some("ConfigMap") => Vec::from_iter(from_config_map(object).transpose()),
        Some("List" | "ConfigMapList") => children("items").iter().flat_map(policies_in).collect(),
        Some(_)
            if text_of_policy(object).is_some()
                && labels(object).is_some_and(|it| it.child(HOOK_LABEL).is_some()) =>
        {
            vec![Err(object.clone().nearest("/kind").error("a policy must be a `ConfigMap`"))]
        }
        Some(_) => Vec::new(),
        None => match policies_of_values(object).map(|it| it.entries()) {
            Some(Ok(entries)) => {
                let written = entries.into_iter().filter(|(_, policy)| !policy.is_null());
                written.map(|(name, policy)| from_values(name, &policy)).collect()
            }
            Some(Err(error)) => vec![Err(error)],
            None => Vec::new(),
        },
    }
}

/// A chart that depends on Berm's has its values under its name.
fn policies_of_values<'a>(values: &Field<'a>) -> Option<Field<'a>> {
    values.get("policies").or_else(|| values.get("berm")?.get("policies"))
}

fn labels<'a>(object: &Field<'a>) -> Option<Field<'a>> {
    object.get("metadata")?.get("labels")
}

fn text_of_policy<'a>(object: &Field<'a>) -> Option<Field<'a>> {
    object.get("data")?.get(POLICY_FILE)
}

fn from_config_map(object: &Field) -> Result<Option<FoundPolicy>, LoadError> {
    let metadata = |key| object.get("metadata")?.get(key);
    let text = text_of_policy(object);
    let Some(hook) = labels(object).and_then(|labels| labels.child(HOOK_LABEL)) else {
        // Other programs have a policy.yaml too, and Berm's own stored copies have no such label.
        let names_plugin =
            |text: &Field| text.text().is_ok_and(|it| it.lines().any(|line| line.starts_with("plugin:")));
        let is_stored_copy = metadata("annotations").is_some_and(|it| it.get("berm.dev/sequence").is_some());
        return match text.filter(|text| names_plugin(text) && !is_stored_copy) {
            Some(_) => Err(object.clone().nearest("/metadata/labels").error(format!(
                "without the label {HOOK_LABEL}, which must be {}, the controller ignores this policy",
                Hook::choices()
            ))),
            None => Ok(None),
        };
    };
    let name =
        metadata("name").ok_or_else(|| object.clone().nearest("/metadata").error("`name` is missing"))?;
    let text =
        text.ok_or_else(|| object.clone().nearest("/data").error(format!("data has no key {POLICY_FILE}")))?;
    let yaml = text.text().map_err(|_| text.error(format!("expected text: write `{POLICY_FILE}: |`")))?;
    let mut policy = FoundPolicy::of(Document::parse(text.origin_of_text(), yaml, document::POLICY)?);
    if is_generated(name.text()?) {
        policy.warnings.push(name.describe(
            "this looks like a name that kustomize generates. Each edit then makes a new policy, so a broken \
             one leaves no last good revision in force: set `disableNameSuffixHash: true`",
        ));
    }
    policy.namespace = metadata("namespace").map(|it| it.text().map(String::from)).transpose()?;
    policy.in_config_map(name.text()?, &hook, object).map(Some)
}

/// As the chart's `policies.yaml` renders it.
fn from_values(name: &str, policy: &Field) -> Result<FoundPolicy, LoadError> {
    policy.entries()?;
    let require = |key| policy.get(key).ok_or_else(|| policy.error(format!("`{key}` is missing")));
    let (hook, _) = (require("hook")?, require("plugin")?);
    let document = policy.to_document_without(&["hook", "binaryData"]);
    let yaml =
        serde_saphyr::to_string(&document.root.value.to_json()).map_err(|error| policy.error(error))?;
    FoundPolicy { yaml: yaml.into(), ..FoundPolicy::of(document) }.in_config_map(name, &hook, policy)
}

fn is_generated(name: &str) -> bool {
    let suffix = name.rsplit_once('-').map_or("", |(_, suffix)| suffix);
    suffix.len() == 10 && suffix.chars().all(|c| NAME_HASH_ALPHABET.contains(c))
}
