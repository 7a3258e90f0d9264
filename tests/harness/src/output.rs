//! Collects what a child process prints.

use std::io::{self, BufRead, BufReader, PipeWriter};
use std::thread;

use anyhow::{Result, bail};
use tokio::sync::watch;

use crate::PATIENCE;

/// The lines written to one pipe.
pub struct Output(watch::Receiver<Vec<String>>);

impl Output {
    /// Returns the collector, and the end of its pipe to give to the child.
    pub fn capture() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let (collected, lines) = watch::channel(Vec::new());
        thread::spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                collected.send_modify(|lines| lines.push(String::from_utf8_lossy(&line).into_owned()));
            }
        });
        Ok((Self(lines), writer))
    }

    /// Everything so far.
    pub fn text(&self) -> String {
        self.0.borrow().join("\n")
    }

    /// Waits for the first line that contains `marker`, and returns what follows the marker.
    pub async fn wait_for(&self, marker: &str) -> Result<String> {
        let find =
            |lines: &[String]| lines.iter().find_map(|line| Some(line.split_once(marker)?.1.to_owned()));
        let mut lines = self.0.clone();
        match tokio::time::timeout(PATIENCE, lines.wait_for(|lines| find(lines).is_some())).await {
            Ok(Ok(lines)) => Ok(find(&lines).unwrap_or_default()),
            Ok(Err(_)) => bail!("the process ended without printing {marker:?}"),
            Err(_) => bail!("the process did not print {marker:?} within {PATIENCE:?}"),
        }
    }

    /// Waits until every writer has closed the pipe, after which [`text`](Self::text) is complete.
    pub async fn closed(&self) {
        let _ = self.0.clone().wait_for(|_| false).await;
    }
}
