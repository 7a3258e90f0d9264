//! `berm policy build`: from a project's source to its component, through the language's own tools.

mod js;
mod manifest;
mod python;
mod rust;
mod tool;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use berm_policy::exported_hooks;
use clap::Args;

use super::project::{Language, PLUGIN_FILE, Project, SDK_DIR};
use crate::output::print;

#[derive(Debug, Args)]
pub struct BuildArgs {
    /// The plugin's directory
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(args: BuildArgs) -> Result<()> {
    let project = Project::open(&args.dir)?;
    project.write_sdk()?;

    // Moved into place last, so that a build that fails leaves the previous plugin whole.
    let draft = std::path::absolute(project.dir.join(SDK_DIR).join(PLUGIN_FILE))?;
    match project.language {
        Language::Rust => rust::build(&project, &draft)?,
        Language::Python => python::build(&project, &draft)?,
        Language::Js => js::build(&project, &draft)?,
    }
    let bytes = fs::read(&draft).context("the build left no component")?;
    let hook = match exported_hooks(&bytes)?[..] {
        [hook] => hook,
        [] => bail!("the plugin exports no hook: end it with a macro such as `berm_sdk::export_rollback!`"),
        _ => bail!("the plugin exports several hooks, and a policy has one: keep one export macro"),
    };
    let plugin = project.dir.join(PLUGIN_FILE);
    fs::rename(&draft, &plugin).with_context(|| format!("cannot write {}", plugin.display()))?;
    print(&format!("Built {}: a {hook} plugin of {} KiB\n", plugin.display(), bytes.len().div_ceil(1024)))
}
