//! The default scale policy: keep `spec.replicas` members, start slowly, and back off while they fail.

#[cfg(test)]
mod tests;

use berm_sdk::scale::{Answer, Input, Policy, Verdict};
use berm_sdk::{Finding, Result};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fixed {
    max_batch: u32,
}

impl Default for Fixed {
    fn default() -> Self {
        Self { max_batch: pace::MAX_BATCH }
    }
}

impl Policy for Fixed {
    fn decide(&self, pool: &Input) -> Result<Answer> {
        Ok(pace::limit(Verdict::new(pool.replicas, "keeping spec.replicas"), pool, self.max_batch).into())
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        if self.max_batch == 0 {
            return Err(Finding::new("/maxBatch", "`maxBatch` must be at least 1, or no pool could fill"));
        }
        Ok(Vec::new())
    }
}

berm_sdk::export_scale!(Fixed);
