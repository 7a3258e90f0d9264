//! What a component imports and exports, read without compiling it.

use anyhow::{Context, Result};
use berm_core::hook::Hook;
use wasmparser::{Parser, Payload};

use crate::compile::unpack;

/// The most that any controller can be told to take.
pub(crate) const MAX_SIZE: usize = 1 << 30;

/// The hooks that a component, plain or gzipped, exports at any version.
pub fn exported_hooks(code: &[u8]) -> Result<Vec<Hook>> {
    let component = unpack(code.to_vec(), MAX_SIZE).map_err(anyhow::Error::msg)?;
    let (_, exports) = interfaces(&component).context("the plugin is not a valid component")?;
    let is_exported =
        |hook: &Hook| exports.iter().any(|name| name.starts_with(&format!("berm:policy/{hook}@")));
    Ok(Hook::ALL.into_iter().filter(is_exported).collect())
}

/// What the outermost component imports and exports.
pub(crate) fn interfaces(component: &[u8]) -> wasmparser::Result<(Vec<&str>, Vec<&str>)> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(component) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok((imports, exports))
}
