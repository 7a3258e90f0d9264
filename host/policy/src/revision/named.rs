//! What the `plugin` key names, for tools that must find the code before they know the hook.

use berm_core::hook::Hook;

use crate::code::{BUILTINS, Builtin};
use crate::document::{Document, Field};
use crate::registry::Address;
use crate::{LoadError, spelling};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NamedPlugin {
    Builtin(Hook),
    InRegistry,
    /// A key of the ConfigMap, or a file beside `policy.yaml`.
    File(String),
}

impl NamedPlugin {
    pub(crate) fn read(document: &Document) -> Result<NamedPlugin, LoadError> {
        let root = Field::root(document);
        let [plugin, .., settings] = root.keys(super::KEYS)?;
        let plugin = plugin.ok_or_else(|| root.error("`plugin` is missing"))?;
        let reference = plugin.text()?;
        let builtin = |name| BUILTINS.iter().find(|builtin| builtin.name == name);
        if let Some(name) = reference.strip_prefix("builtin:") {
            let hook = |builtin: &Builtin| builtin.hook.unwrap_or_else(|| hook_of_rules(settings));
            builtin(name).map(hook).map(NamedPlugin::Builtin).ok_or_else(|| {
                let advice = spelling::advice(name, &BUILTINS.each_ref().map(|builtin| builtin.name));
                plugin.error(format!("there is no builtin:{name}; {advice}"))
            })
        } else if reference.starts_with(Address::SCHEME) {
            Ok(NamedPlugin::InRegistry)
        } else if builtin(reference).is_some() {
            Err(plugin.error(format!("for the built-in, write `builtin:{reference}`")))
        } else if is_config_map_key(reference) {
            Ok(NamedPlugin::File(reference.into()))
        } else {
            Err(plugin.error(format!(
                "`{reference}` cannot be a key of a ConfigMap; name a file beside this one, \
                 with only letters, digits, `-`, `_` and `.`"
            )))
        }
    }
}

/// The hook that `builtin:cel`'s rules are written for. Each rule in turn narrows the choice, since
/// two hooks have the verdict `wait`. A rule that fits none is left for the plugin to reject.
fn hook_of_rules(settings: Option<Field>) -> Hook {
    let rules = settings.and_then(|settings| settings.get("rules"));
    let mut possible = Vec::from(Hook::ALL);
    for rule in rules.into_iter().flat_map(|rules| rules.items().unwrap_or_else(|_| vec![rules])) {
        let then = rule.get("then").and_then(|then| then.text().ok());
        let verdict = then.or(rule.get("target").map(|_| Hook::Scale.name()));
        let gives = |hook: &Hook| hook.example_actions().iter().any(|action| Some(action.name()) == verdict);
        if possible.iter().any(gives) {
            possible.retain(gives);
        }
    }
    possible.first().copied().unwrap_or(Hook::Rollback)
}

fn is_config_map_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
