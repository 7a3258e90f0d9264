//! Standard output.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use berm_policy::{duration_text, one_line};
use clap::ValueEnum;
use serde::Serialize;

const MAX_CELL: usize = 1024;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

/// Unlike `print!`, it does not panic when the reader closes the pipe, as `head` does.
pub fn print(text: &str) -> Result<()> {
    print_if_read(text).map(drop)
}

/// Returns false once the reader has closed the pipe.
pub fn print_if_read(text: &str) -> Result<bool> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        outcome => outcome.map(|()| true).context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&format!("{}\n", serde_json::to_string_pretty(value)?))
}

/// Lines of aligned columns. Newlines and control characters are removed from each cell.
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

pub fn supports_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

/// In whole seconds.
pub fn rounded(duration: Duration) -> String {
    duration_text(Duration::from_secs(duration.as_secs()))
}
