//! Puts a sandbox to sleep once it has had no traffic for a while.

use std::time::Duration;

use berm_sdk::Result;
use berm_sdk::lifetime::{Answer, Input, Policy, Verdict};

/// The `settings` of policy.yaml.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Nap {
    suspend_after: Duration,
}

impl Policy for Nap {
    fn decide(&self, input: &Input) -> Result<Answer> {
        // It counts at most from when the sandbox turned ready, so one that wakes stays awake.
        let (ignore_ports, count_open_connections) = ([], true);
        let Some(idle) = input.idle_for(&ignore_ports, count_open_connections) else {
            return Ok(Answer::AskAgain(self.suspend_after));
        };
        if idle < self.suspend_after {
            return Ok(Verdict::keep(self.suspend_after - idle, "it may be in use").into());
        }
        Ok(Verdict::suspend("nobody uses it").into())
    }
}

berm_sdk::export_lifetime!(Nap);
