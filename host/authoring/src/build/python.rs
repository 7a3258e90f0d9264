//! Python, through componentize-py.

use std::path::Path;

use anyhow::Result;
use berm_policy::wit_world;

use super::{manifest, tool};
use crate::project::{Project, SDK_DIR};

const PROGRAM: &str = "componentize-py";

pub fn build(project: &Project, output: &Path) -> Result<()> {
    let hook = manifest::hook(project, "pyproject.toml", "tool.berm.hook", |text| Ok(toml::from_str(text)?))?;
    let venv = std::path::absolute(project.dir.join(".venv"))?;
    let own = Some(venv.join("bin").join(PROGRAM)).filter(|path| path.is_file());
    let program = own.or_else(|| tool::on_path(PROGRAM)).ok_or_else(|| tool::missing(project, PROGRAM))?;
    let mut command = tool::command(project, &program)?;
    // This is how it finds the packages that the plugin imports.
    if venv.is_dir() {
        command.env("VIRTUAL_ENV", venv);
    }
    command
        .args(["--wit-path", &format!("{SDK_DIR}/wit"), "--wit-path", &format!("{SDK_DIR}/wit/1.1.0")])
        .args(["--quiet", "--world", &wit_world(hook)])
        .args(["componentize", "berm_entry", "--python-path", SDK_DIR, "--python-path", "."])
        .args(["--stub-wasi", "--output"])
        .arg(output);
    tool::run(&mut command).map(drop)
}
