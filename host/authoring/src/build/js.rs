//! JavaScript, through componentize-js.

use std::path::Path;

use anyhow::{Context, Result};
use berm_policy::wit_world;

use super::{manifest, tool};
use crate::project::{Project, SDK_DIR};

const PACKAGE: &str = "node_modules/@bytecodealliance/componentize-js";

pub fn build(project: &Project, output: &Path) -> Result<()> {
    let hook = manifest::hook(project, "package.json", "berm.hook", |text| Ok(serde_json::from_str(text)?))?;
    let node = tool::on_path("node").context("node is missing. Install Node.js from https://nodejs.org")?;
    // Node looks in every directory above, too.
    if !project.dir.canonicalize()?.ancestors().any(|dir| dir.join(PACKAGE).is_dir()) {
        return Err(tool::missing(project, "componentize-js"));
    }
    let mut command = tool::command(project, &node)?;
    command.arg(format!("{SDK_DIR}/componentize.mjs")).arg(wit_world(hook)).arg(output);
    tool::run(&mut command).map(drop)
}
