//! `berm policy new`: a small working plugin, with its policy and cases.

use std::path::PathBuf;

use anyhow::Result;
use berm_authoring::project::{Language, Project};
use berm_authoring::shell;
use berm_core::hook::Hook;
use clap::Args;

use super::args::hook_parser;
use crate::output::print;

#[derive(Debug, Args)]
pub struct NewArgs {
    /// The directory to write
    dir: PathBuf,

    /// The question that the plugin answers
    #[arg(long, value_parser = hook_parser())]
    hook: Hook,

    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    lang: Language,
}

pub fn run(args: NewArgs) -> Result<()> {
    let Project { dir, language } = Project::create(&args.dir, args.hook, args.lang)?;
    print(&format!(
        "Wrote {} plugin to {}. Next:\n\n  cd {}\n  {}\n  berm policy build .\n  berm policy test .\n",
        args.hook.with_article(),
        dir.join(language.source()).display(),
        shell::quote(&dir),
        language.install(),
    ))
}
