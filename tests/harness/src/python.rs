use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// The Python that `make sdk` installs.
pub fn python() -> Result<PathBuf> {
    let path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user_cache = || path("XDG_CACHE_HOME").or_else(|| Some(path("HOME")?.join(".cache")));
    let cache = || path("BERM_CACHE").or_else(|| Some(user_cache()?.join("berm")));
    let python = path("BERM_PYTHON").or_else(|| Some(cache()?.join("python/bin/python")));
    python.filter(|python| python.is_file()).context("the Python SDK is missing; install it with `make sdk`")
}
