//! The keys `plugin` and `imagePullSecret`.

use berm_core::hook::Hook;
use berm_core::view::Key;

use crate::code::{BUILTINS, Builtin, CEL};
use crate::document::Field;
use crate::registry::{Address, Remote};
use crate::{Code, LoadError};

pub(super) fn resolve<'a>(
    plugin: &Field,
    pull_secret: Option<&Field>,
    hook: Hook,
    file: impl FnOnce(&str) -> Option<&'a [u8]>,
) -> Result<Code, LoadError> {
    let reference = plugin.text()?;
    if reference.starts_with(Address::SCHEME) {
        let address = pinned(reference).map_err(|problem| plugin.error(problem))?;
        let pull_secret = pull_secret.map(secret_name).transpose()?;
        return Ok(Code::from_registry(Remote { address, pull_secret }));
    }
    if let Some(pull_secret) = pull_secret {
        return Err(pull_secret.error("only an oci:// plugin is pulled"));
    }
    let code = if let Some(name) = reference.strip_prefix("builtin:") {
        if name == CEL {
            plugin.document().refuse_tags()?;
        }
        builtin(name, hook)
    } else if let Some(bytes) = file(reference) {
        Ok(Code::from_file(reference, bytes))
    } else if BUILTINS.iter().any(|builtin| builtin.name == reference) {
        Err(format!("binaryData has no key `{reference}`; for the built-in, write `builtin:{reference}`"))
    } else {
        Err(format!("binaryData has no key `{reference}`"))
    };
    code.map_err(|problem| plugin.error(problem))
}

/// A tag can move, and the same revision would then be other code on another replica.
fn pinned(reference: &str) -> Result<Address, String> {
    let address: Address = reference.parse()?;
    let digest = address.digest().ok_or("it must end in @sha256:DIGEST, as `berm policy push` prints it")?;
    Ok(address.at(digest))
}

/// It becomes part of a request's path.
fn secret_name(field: &Field) -> Result<String, LoadError> {
    let name = field.text()?;
    if Key::is_name(name) {
        Ok(name.to_owned())
    } else {
        Err(field.error(format!("expected the name of a Secret in the policy's namespace, not `{name}`")))
    }
}

fn builtin(name: &str, hook: Hook) -> Result<Code, String> {
    match BUILTINS.iter().find(|builtin| builtin.name == name) {
        Some(Builtin { hook: Some(own), .. }) if *own != hook => {
            Err(format!("builtin:{name} is for the {own} hook, not {hook}"))
        }
        Some(builtin) => Ok(Code::builtin(builtin)),
        None => {
            let suitable = BUILTINS.iter().filter(|builtin| builtin.hook.is_none_or(|own| own == hook));
            let suitable: Vec<_> = suitable.map(|builtin| format!("builtin:{}", builtin.name)).collect();
            Err(format!("there is no builtin:{name}; the {hook} hook has {}", suitable.join(", ")))
        }
    }
}
