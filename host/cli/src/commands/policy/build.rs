//! `berm policy build`

use std::path::PathBuf;

use anyhow::Result;
use berm_authoring::build::{Built, build};
use clap::Args;

use crate::output::print;

#[derive(Debug, Args)]
pub struct BuildArgs {
    /// The plugin's directory
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub fn run(args: BuildArgs) -> Result<()> {
    let Built { path, hook, size } = build(&args.dir)?;
    print(&format!(
        "Built {}: {} plugin of {} KiB\n",
        path.display(),
        hook.with_article(),
        size.div_ceil(1024)
    ))
}
