//! The `berm local` child process.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Error, Result, anyhow, ensure};
use berm_harness::{Output, PATIENCE, python};
use berm_local::{Process, ScratchDir};
use rustix::process::Signal;

pub struct Local {
    process: Process,
    stdout: Output,
    stderr: Output,
    /// Its `TMPDIR`, which must be empty again once it has stopped.
    tmp: ScratchDir,
}

impl Local {
    pub fn spawn(berm: &Path) -> Result<Self> {
        let tmp = ScratchDir::new("berm-demo-")?;
        let ((stdout, stdout_pipe), (stderr, stderr_pipe)) = (Output::capture()?, Output::capture()?);
        let mut command = Command::new(berm);
        // The pods get the same Python as the SDK.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            [python()?.with_file_name("")].into_iter().chain(std::env::split_paths(&path)),
        )?;
        command.args(["local", "--run-pods"]).env("PATH", path);
        command.env("TMPDIR", tmp.path()).stdout(stdout_pipe).stderr(stderr_pipe);
        Ok(Self { process: Process::spawn(command)?, stdout, stderr, tmp })
    }

    /// Waits for the path that follows `marker` in its output.
    pub async fn announced(&self, marker: &str) -> Result<PathBuf> {
        Ok(self.stdout.wait_for(marker).await?.trim().trim_matches('\'').into())
    }

    pub fn pid(&self) -> i32 {
        self.process.pid().as_raw_pid()
    }

    pub fn log(&self) -> String {
        self.stderr.text()
    }

    /// The controller runs inside this process and nothing starts it again, so a story that ends
    /// before this resolves was served without a restart.
    pub async fn exited(&self) -> Error {
        match self.process.exited().await {
            Ok(status) => anyhow!("`berm local` ended early ({status})"),
            Err(error) => error,
        }
    }

    /// Presses Ctrl-C, and checks that it ends well and cleans up.
    pub async fn stop(&self) -> Result<()> {
        ensure!(self.process.status().is_none(), "`berm local` ended by itself");
        self.process.signal(Signal::INT);
        let ended = async { tokio::join!(self.process.exited(), self.stderr.closed()).0 };
        let status = tokio::time::timeout(PATIENCE, ended).await.context("`berm local` did not stop")??;
        ensure!(status.success(), "`berm local` did not stop cleanly ({status})");
        let left: Vec<_> = fs::read_dir(self.tmp.path())?.flatten().map(|entry| entry.file_name()).collect();
        ensure!(left.is_empty(), "`berm local` left {left:?} behind");
        Ok(())
    }
}
