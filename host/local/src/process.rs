//! Child processes that cannot outlive this one.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::sync::watch;

/// A child that is killed, with its descendants, when this value is dropped or this process ends.
///
/// It runs in its own process group, so a Ctrl-C in the terminal reaches only its owner. It
/// belongs to no thread and no async runtime.
pub struct Process {
    pid: Pid,
    /// Leads the child's process group, which keeps the group's id from being reused.
    watchdog: Watchdog,
    status: watch::Receiver<Option<ExitStatus>>,
    reaper: Option<JoinHandle<()>>,
}

impl Process {
    /// Starts `command` with no standard input.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let watchdog = Watchdog::start("kill -s KILL 0", &[])?;
        let mut child = command
            .stdin(Stdio::null())
            .process_group(watchdog.pid().as_raw_pid())
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let pid = Pid::from_child(&child);
        let (exited, status) = watch::channel(None);
        let reaper = thread::spawn(move || {
            exited.send_replace(child.wait().ok());
        });
        Ok(Self { pid, watchdog, status, reaper: Some(reaper) })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// How the child ended, or `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        *self.status.borrow()
    }

    /// Waits for the child to end.
    pub async fn exited(&self) -> Result<ExitStatus> {
        let status = self.status.clone().wait_for(Option::is_some).await.ok().and_then(|status| *status);
        status.context("lost track of a child process")
    }

    /// Signals the child alone, not its descendants. Does nothing once it has ended.
    pub fn signal(&self, signal: Signal) {
        if self.status().is_none() {
            // Fails only if the child has just ended.
            let _ = kill_process(self.pid, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(self.watchdog.pid(), Signal::KILL);
        if let Some(reaper) = self.reaper.take() {
            let _ = reaper.join();
        }
    }
}

/// A shell that runs a script if this process ends without dropping it, even by `kill -9`.
///
/// The shell reads a pipe that only this process holds open. Linux's parent-death signal would not
/// do: it fires when the spawning *thread* ends, and it cannot remove a directory.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub fn start(script: &str, arguments: &[&OsStr]) -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // An orphaned group with a stopped member is sent SIGHUP, just when the script is needed.
        shell
            .arg("-c")
            .arg(format!("trap '' HUP INT TERM; read -r _; {script}"))
            .arg("berm-watchdog")
            .args(arguments);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        shell.spawn().map(Self).context("cannot start /bin/sh")
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
