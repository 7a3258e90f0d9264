//! Keeps `spare` sandboxes beyond `spec.replicas`, and one more for each claim in the last `window`.

use std::time::Duration;

use berm_sdk::scale::{Answer, Input, Policy, Verdict};

#[derive(serde::Deserialize)]
struct Headroom {
    spare: u32,
    #[serde(default)]
    window: Duration,
}

impl Policy for Headroom {
    fn decide(&self, pool: &Input) -> berm_sdk::Result<Answer> {
        let recent = pool.claims_within(self.window);
        let target = pool.replicas.saturating_add(self.spare).saturating_add(recent);
        let mut verdict = Verdict::new(target, format!("{} spare, {recent} for recent claims", self.spare));
        // No count changes when a claim leaves the window, so ask to be woken.
        verdict.ask_again = (recent > 0).then_some(Duration::from_secs(1));
        Ok(verdict.into())
    }
}

berm_sdk::export_scale!(Headroom);

#[cfg(test)]
mod tests;
