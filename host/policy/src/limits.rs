use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const GIB: usize = 1024 * MIB;

/// What a plugin may use. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// Roughly the WebAssembly instructions in one call. It makes a runaway fail the same way on
    /// every machine.
    pub fuel: u64,
    /// The time for one call. Fuel does not count bulk copies or calls to `log`.
    pub call_time: Duration,
    /// The linear memory of one call.
    pub memory: usize,
    /// The elements in each table.
    pub table_elements: usize,
    /// The stack of one call.
    pub stack: usize,
    /// What a plugin may pass to the host at once, as a result or a log message.
    pub result_size: usize,
    /// The log lines kept from one call. Further ones are dropped.
    pub log_lines_per_call: usize,
    /// The log lines written for one policy in a second. Further ones are dropped.
    pub log_lines_per_second: usize,
    /// The calls that run at once, not counting those that involve only a default or a shadow.
    pub workers: u16,
    /// A component's size, after decompression.
    pub component_size: usize,
    /// The time to pull one component from a registry.
    pub download_time: Duration,
    /// The time to compile one component, not counting the wait for its turn.
    pub compile_time: Duration,
    /// The memory of the process that compiles.
    pub compile_memory: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            fuel: 200_000_000,
            call_time: Duration::from_secs(1),
            memory: 64 * MIB,
            table_elements: 50_000,
            stack: 512 * KIB,
            result_size: 64 * KIB,
            log_lines_per_call: 16,
            log_lines_per_second: 100,
            workers: 16,
            component_size: 64 * MIB,
            download_time: Duration::from_secs(60),
            compile_time: Duration::from_mins(3),
            compile_memory: GIB,
        }
    }
}

/// Shows a limit in the largest unit that keeps it exact.
pub struct Size(pub usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            size if size.is_multiple_of(GIB) => write!(f, "{} GiB", size / GIB),
            size if size.is_multiple_of(MIB) => write!(f, "{} MiB", size / MIB),
            size if size.is_multiple_of(KIB) => write!(f, "{} KiB", size / KIB),
            size => write!(f, "{size} bytes"),
        }
    }
}
