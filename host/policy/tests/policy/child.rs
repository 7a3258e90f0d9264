//! The compiling process. A test binary has no subcommands, so one test doubles as its entry.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::support::assert_mentions;

pub const ARGUMENTS: [&str; 3] = ["--nocapture", "--exact", "child::the_compiler_refuses_to_run_by_hand"];

#[test]
fn the_compiler_refuses_to_run_by_hand() {
    if std::env::args().next().is_some_and(|program| program == "berm") {
        return berm_policy::compile_child().unwrap();
    }
    let mut by_hand = Command::new(std::env::current_exe().unwrap());
    let output = by_hand.arg0("berm").args(ARGUMENTS).stdin(Stdio::null()).output().unwrap();
    assert!(!output.status.success());
    assert_mentions(String::from_utf8_lossy(&output.stderr), "only Berm itself runs this command");
}
