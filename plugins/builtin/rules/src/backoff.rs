use std::time::Duration;

/// A delay that doubles with each attempt.
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The delay that follows this attempt, counted from 1.
    pub fn after(&self, attempt: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1))).min(self.longest)
    }
}
