//! One running program of the control plane, and its log.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Error, Result, anyhow};
use rustix::process::{Pid, Signal};

use crate::Process;

const TAIL_LINES: usize = 15;

pub struct Program {
    pub name: &'static str,
    log: PathBuf,
    process: Process,
}

impl Program {
    /// Runs `command` in `dir`, logging to a file there.
    pub fn start(name: &'static str, mut command: Command, dir: &Path) -> Result<Self> {
        let log = dir.join(name).with_extension("log");
        let file = File::create(&log)?;
        // etcd reads ETCD_* variables, and refuses to start if one shadows a flag.
        for (variable, _) in
            std::env::vars_os().filter(|(key, _)| key.as_encoded_bytes().starts_with(b"ETCD_"))
        {
            command.env_remove(variable);
        }
        command.current_dir(dir).stdout(file.try_clone()?).stderr(file);
        Ok(Self { name, log, process: Process::spawn(command)? })
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    /// Waits for the program to die, and says why it did.
    pub async fn exited(&self) -> Error {
        match self.process.exited().await {
            Ok(status) => anyhow!("{} ended ({status}). {}", self.name, self.log_tail()),
            Err(error) => error.context(self.name),
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// The log goes with the state directory, so errors carry its end with them.
    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = &lines[lines.len().saturating_sub(TAIL_LINES)..];
        format!("The log of {} ends:\n  {}", self.name, tail.join("\n  "))
    }

    /// No state is worth saving, and a graceful API server would wait a minute for open watches.
    pub async fn kill(&self) {
        self.process.signal(Signal::KILL);
        let _ = self.process.exited().await;
    }
}
