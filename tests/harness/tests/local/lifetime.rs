//! How a control plane starts, fails and ends, and that it leaves nothing behind.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use berm_harness::{Output, PATIENCE};
use berm_local::{ControlPlane, Options, Process, ScratchDir, Tools};
use rustix::process::{Pid, Signal, getpgid, getpgrp, kill_process, test_kill_process};

/// Wraps etcd and the API server in scripts that note their pid and directory.
struct Spy {
    notes: ScratchDir,
    options: Options,
}

impl Spy {
    /// `before_etcd` is shell code, which may use `$notes` and change the arguments.
    fn new(before_etcd: &str) -> Result<Self> {
        let (notes, mut tools) = (ScratchDir::new("berm-test-")?, Tools::find()?);
        for (name, program, prelude) in
            [("etcd", &mut tools.etcd, before_etcd), ("api", &mut tools.api_server, "")]
        {
            let (wrapper, dir) = (notes.path().join(name), notes.path());
            let script = format!(
                "#!/bin/sh\nnotes={dir:?}\n{prelude}\necho \"$$ $PWD\" >>\"$notes/{name}.runs\"\nexec {program:?} \"$@\""
            );
            // A child writes it: a file that another thread's fork holds open cannot be executed.
            let write = r#"printf '%s\n' "$1" >"$0" && chmod +x "$0""#;
            ensure!(Command::new("sh").args(["-c", write]).arg(&wrapper).arg(script).status()?.success());
            *program = wrapper;
        }
        Ok(Self { notes, options: Options { tools: Some(tools), ..Options::default() } })
    }

    fn runs(&self, program: &str) -> Vec<(Pid, PathBuf)> {
        let notes =
            fs::read_to_string(self.notes.path().join(program).with_extension("runs")).unwrap_or_default();
        let runs = notes.lines().filter_map(|line| line.split_once(' '));
        runs.filter_map(|(pid, dir)| Some((Pid::from_raw(pid.parse().ok()?)?, dir.into()))).collect()
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        assert!(!self.runs("etcd").is_empty());
        for (pid, dir) in [self.runs("etcd"), self.runs("api")].concat() {
            assert!(test_kill_process(pid).is_err(), "process {pid} is left");
            assert!(!dir.exists(), "{dir:?} is left");
        }
    }
}

async fn eventually(what: &str, holds: impl Fn() -> bool) -> Result<()> {
    let start = Instant::now();
    while !holds() {
        ensure!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

#[tokio::test]
async fn a_taken_port_is_survived_a_death_is_reported_and_stop_cleans_up() -> Result<()> {
    let taken = TcpListener::bind("127.0.0.1:0")?;
    let address = taken.local_addr()?;
    let spy = Spy::new(&format!(
        r#"[ -e "$notes/etcd.runs" ] || set -- "$@" --listen-client-urls=https://{address}"#
    ))?;
    let plane = ControlPlane::start(spy.options.clone()).await?;
    let runs = spy.runs("etcd");
    assert!(runs.len() > 1, "the first etcd should have lost its port");

    let (etcd, _) = runs.last().context("etcd never ran")?;
    assert_ne!(getpgid(Some(*etcd))?, getpgrp(), "a Ctrl-C would reach etcd directly");
    kill_process(*etcd, Signal::KILL)?;
    let error = plane.exited().await.to_string();
    assert!(error.starts_with("etcd ended") && error.contains(r#""level":"#), "{error}");

    plane.stop().await;
    spy.assert_nothing_is_left();
    Ok(())
}

#[tokio::test]
async fn a_program_that_fails_to_start_is_quoted() -> Result<()> {
    let spy = Spy::new(r#"set -- "$@" --cert-file=absent.crt"#)?;
    let error = ControlPlane::start(spy.options.clone()).await.err().context("it started")?.to_string();
    assert!(error.starts_with("etcd ended") && error.contains("absent.crt"), "{error}");
    spy.assert_nothing_is_left();
    Ok(())
}

#[tokio::test]
async fn an_abandoned_start_leaves_nothing() -> Result<()> {
    let spy = Spy::new("")?;
    let both_run = || !spy.runs("etcd").is_empty() && !spy.runs("api").is_empty();
    tokio::select! {
        outcome = ControlPlane::start(spy.options.clone()) => panic!("the start ended first: {:?}", outcome.err()),
        outcome = eventually("both programs run", both_run) => outcome?,
    }
    spy.assert_nothing_is_left();
    Ok(())
}

/// Runs itself again, as the owner to kill.
#[tokio::test]
async fn nothing_survives_kill_9_of_the_owner() -> Result<()> {
    const IS_OWNER: &str = "BERM_TEST_IS_OWNER";
    if env::var_os(IS_OWNER).is_some() {
        return own_a_directory_and_a_process().await;
    }
    let (output, pipe) = Output::capture()?;
    let mut command = Command::new(env::current_exe()?);
    command.args(["--exact", "--nocapture", "lifetime::nothing_survives_kill_9_of_the_owner"]);
    command.env(IS_OWNER, "1").stdout(pipe);
    let owner = Process::spawn(command)?;
    let dir = output.wait_for("owning ").await?;
    assert!(Path::new(&dir).exists());

    owner.signal(Signal::KILL);
    // The owner's child and grandchild share its output, which closes only when all have ended.
    tokio::time::timeout(PATIENCE, output.closed()).await.context("a process survived")?;
    eventually("the directory is gone", || !Path::new(&dir).exists()).await
}

async fn own_a_directory_and_a_process() -> Result<()> {
    let dir = ScratchDir::new("berm-test-")?;
    let mut command = Command::new("sh");
    command.args(["-c", r#"sleep 120 & echo "owning $0"; wait"#]).arg(dir.path());
    Process::spawn(command)?.exited().await.map(drop)
}
