//! Temporary directories that cannot outlive this process.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Watchdog;

/// A private directory that is removed when this value is dropped or this process ends.
pub struct ScratchDir {
    dir: TempDir,
    _watchdog: Watchdog,
}

impl ScratchDir {
    /// Creates one under `$TMPDIR`, with a name that starts with `prefix`.
    pub fn new(prefix: &str) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix(prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary directory")?;
        // Twice, because programs that are being killed at the same moment may still add files.
        let script = r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#;
        let watchdog = Watchdog::start(script, &[dir.path().as_os_str()])?;
        Ok(Self { dir, _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }
}
