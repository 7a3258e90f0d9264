//! Standard output.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use berm_policy::one_line;
use clap::ValueEnum;
use serde::Serialize;

const MAX_CELL: usize = 1024;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

/// Unlike `print!`, it does not panic when the reader has had enough, as `head` soon has.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&format!("{}\n", serde_json::to_string_pretty(value)?))
}

/// Lines of aligned columns. No cell can forge a line, or steer the terminal.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let rows = Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| one_line(&cell, MAX_CELL))));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        padded.trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn for_a_shell(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        text.into_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_the_path_that_was_printed() {
        for path in ["/tmp/berm-local-x1/kubeconfig", "/tmp/my files/it's $HOME"] {
            let script = format!("export KUBECONFIG={}; printenv KUBECONFIG", for_a_shell(Path::new(path)));
            let output = Command::new("/bin/sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout).trim_end(), path);
        }
    }
}
