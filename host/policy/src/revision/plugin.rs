//! The `plugin` key.

use berm_core::hook::Hook;

use super::field::Field;
use crate::code::BUILTINS;
use crate::{Code, LoadError};

pub(super) fn resolve<'a>(
    plugin: &Field,
    hook: Hook,
    file: impl FnOnce(&str) -> Option<&'a [u8]>,
) -> Result<Code, LoadError> {
    let reference = plugin.text()?;
    let code = if let Some(name) = reference.strip_prefix("builtin:") {
        builtin(name, hook)
    } else if reference.starts_with("oci://") {
        Err("plugins from a registry are not supported; put the component in binaryData".into())
    } else if let Some(bytes) = file(reference) {
        Ok(Code::from_file(reference, bytes))
    } else if BUILTINS.iter().any(|builtin| builtin.name == reference) {
        Err(format!("binaryData has no key `{reference}`; for the built-in, write `builtin:{reference}`"))
    } else {
        Err(format!("binaryData has no key `{reference}`"))
    };
    code.map_err(|problem| plugin.error(problem))
}

fn builtin(name: &str, hook: Hook) -> Result<Code, String> {
    match BUILTINS.iter().find(|builtin| builtin.name == name) {
        Some(builtin) if builtin.hook == hook => Ok(Code::builtin(builtin)),
        Some(builtin) => Err(format!("builtin:{name} is for the {} hook, not {hook}", builtin.hook)),
        None if name == "demand" => {
            Err("builtin:demand is not supported; use builtin:fixed or a plugin in binaryData".into())
        }
        None => {
            let suitable = BUILTINS.iter().filter(|builtin| builtin.hook == hook);
            let suitable: Vec<_> = suitable.map(|builtin| format!("builtin:{}", builtin.name)).collect();
            Err(format!("there is no builtin:{name}; the {hook} hook has {}", suitable.join(", ")))
        }
    }
}
