//! Log lines on standard error.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

/// kube logs each failed request as an error, with neither its path nor its cause. Callers report
/// those that matter.
const DEFAULTS: &str = "info,kube_client::client::builder=off";

pub fn start() {
    // Of two directives for one target, the later counts.
    let wanted = std::env::var(EnvFilter::DEFAULT_ENV).unwrap_or_default();
    let filter = EnvFilter::builder().parse_lossy(format!("{DEFAULTS},{wanted}"));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(colour)
        .with_target(false)
        .init();
}
