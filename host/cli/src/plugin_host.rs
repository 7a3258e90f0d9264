//! Starts the plugin host, which compiles plugins in a child process of this binary.

use anyhow::{Context, Result};
use berm_policy::{Compiler, Host, Limits};

const FAILURE: &str = "cannot start the plugin host";

/// For the controller, which loads machine code only from its own child. `PolicySync` loads the defaults.
pub fn host_without_defaults(limits: Limits) -> Result<Host> {
    Host::without_defaults(limits, Compiler::child_of_current_exe()?).context(FAILURE)
}

/// Likewise, with the defaults in force.
pub async fn start_host(limits: Limits) -> Result<Host> {
    Host::start(limits, Compiler::child_of_current_exe()?).await.context(FAILURE)
}

/// For a command that a person runs again and again. It keeps what it compiles in their cache.
pub async fn start_caching_host(limits: Limits) -> Result<Host> {
    let mut compiler = Compiler::child_of_current_exe()?;
    if let Some(directory) = berm_local::cache_directory().map(|cache| cache.join("compiled")) {
        match compiler.with_cache(&directory) {
            Ok(caching) => compiler = caching,
            Err(error) => {
                eprintln!("note: compiled plugins are not kept in {}: {error}", directory.display())
            }
        }
    }
    Host::start(limits, compiler).await.context(FAILURE)
}
