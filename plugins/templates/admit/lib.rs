//! Lets each namespace hold only so many sandboxes, and refuses a claim that queues for too long.

use std::time::Duration;

use berm_sdk::Result;
use berm_sdk::admit::{Answer, Input, Limit, Policy, Terms, Verdict};

/// The `settings` of policy.yaml.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct FairShare {
    max_claims: u32,
    max_wait: Duration,
}

impl Policy for FairShare {
    fn decide(&self, input: &Input) -> Result<Answer> {
        if input.lost_sandbox {
            return Ok(Answer::NoOpinion);
        }
        if input.queued && input.waited >= self.max_wait {
            return Ok(Verdict::refuse("no place came free in time").into());
        }
        // Berm does the counting, and queues the claim while the namespace is full.
        let terms = Terms::default()
            .with_limit(Limit::of_namespace(self.max_claims))
            .with_ask_again(self.max_wait.saturating_sub(input.waited));
        Ok(Verdict::serve(terms, format!("a namespace may hold {} sandboxes", self.max_claims)).into())
    }
}

berm_sdk::export_admit!(FairShare);
