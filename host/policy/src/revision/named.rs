//! What the `plugin` key names, for tools that must find the code before they know the hook.

use berm_core::hook::Hook;

use crate::code::BUILTINS;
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
    pub fn read(yaml: &str) -> Result<NamedPlugin, LoadError> {
        let document = Document::parse(yaml)?;
        let root = Field::root(&document);
        if root.get("apiVersion").is_some() {
            return Err(root.error("this is a manifest; expected only the text of its policy.yaml"));
        }
        let [plugin, ..] = root.keys(super::KEYS)?;
        let plugin = plugin.ok_or_else(|| root.error("`plugin` is missing"))?;
        let reference = plugin.text()?;
        let builtin = |name| BUILTINS.iter().find(|builtin| builtin.name == name);
        if let Some(name) = reference.strip_prefix("builtin:") {
            builtin(name).map(|builtin| NamedPlugin::Builtin(builtin.hook)).ok_or_else(|| {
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

fn is_config_map_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
