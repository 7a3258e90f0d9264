//! The `berm` binary: arguments, wiring and output.

mod allocator;
mod args;
mod commands;
mod endpoints;
mod logging;
mod output;
mod plugin_host;
mod policies_in_force;
mod runtime;
mod settings;

use std::io::{self, Write};
use std::process::ExitCode;

use crate::commands::{Changed, Command, RolledBack};

fn main() -> ExitCode {
    match Command::read(std::env::args_os()).unwrap_or_else(|error| error.exit()).run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            if error.is::<Changed>() || error.is::<RolledBack>() {
                ExitCode::from(3)
            } else {
                ExitCode::FAILURE
            }
        }
    }
}
