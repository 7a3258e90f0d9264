//! The default scale policy: keep `spec.replicas` members, start slowly, and back off while they fail.

mod streak;
#[cfg(test)]
mod tests;

use berm_sdk::scale::{Answer, Input, Members, Policy, Verdict};
use berm_sdk::{Finding, Result};
use serde::Deserialize;

use streak::Streak;

/// What an empty pool may ask for at once. If creates are refused, only this many are wasted.
const FIRST_BATCH: u32 = 4;

#[derive(Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fixed {
    max_batch: u32,
}

impl Default for Fixed {
    fn default() -> Self {
        Self { max_batch: 300 }
    }
}

impl Fixed {
    /// Each member that exists earns room for one in flight, so the batch doubles every round.
    fn slow_start_room(&self, members: &Members) -> u32 {
        let created = members.ready.saturating_add(members.starting);
        created.max(FIRST_BATCH).min(self.max_batch).saturating_sub(members.in_flight)
    }
}

impl Policy for Fixed {
    fn decide(&self, pool: &Input) -> Result<Answer> {
        let room = self.slow_start_room(&pool.members);
        let verdict = match Streak::of(pool) {
            None => {
                Verdict { max_create: Some(room), ..Verdict::new(pool.replicas, "keeping spec.replicas") }
            }
            Some(streak) => Verdict {
                max_create: Some(room.min(streak.room(pool))),
                ask_again: Some(streak.next_change()),
                ..Verdict::new(pool.replicas, format!("backing off: members fail with {}", streak.cause))
            },
        };
        Ok(verdict.into())
    }

    fn check(&self) -> Result<Vec<Finding>, Finding> {
        if self.max_batch == 0 {
            return Err(Finding::new("/maxBatch", "`maxBatch` must be at least 1, or no pool could fill"));
        }
        Ok(Vec::new())
    }
}

berm_sdk::export_scale!(Fixed);
