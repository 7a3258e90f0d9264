//! Keeps `spare` sandboxes beyond `spec.replicas`, and one more for each claim in the last `window`.

use std::time::Duration;

use berm_sdk::Result;
use berm_sdk::scale::{Answer, Input, Policy, Verdict};

/// The `settings` of policy.yaml.
#[derive(serde::Deserialize)]
struct Headroom {
    spare: u32,
    window: Duration,
}

impl Policy for Headroom {
    fn decide(&self, pool: &Input) -> Result<Answer> {
        // The default backs off while members fail.
        if !pool.failures.is_empty() {
            return Ok(Answer::AskAgain(Duration::from_secs(60)));
        }
        let recent = pool.claims_within(self.window);
        let reason = format!("{} spare, {recent} for recent claims", self.spare);
        let mut verdict = Verdict::new(pool.replicas + self.spare + recent, reason);
        // No count changes when a claim leaves the window, so ask to be woken.
        verdict.ask_again = (recent > 0).then_some(Duration::from_secs(10));
        Ok(verdict.into())
    }
}

berm_sdk::export_scale!(Headroom);
