//! How long before a window the pool must start to fill.

use std::time::Duration;

use berm_sdk::scale::Input;

/// Used until a first warm-up has been measured. To be early costs little.
const ASSUMED_WARM_UP: Duration = Duration::from_mins(1);
/// A member that took longer was stuck, and says nothing of the next.
const LONGEST_WARM_UP: Duration = Duration::from_mins(15);
/// For one round of slow start. It waits for the API server, not for members to turn ready.
const ROUND: Duration = Duration::from_secs(5);

/// The pool is full only once its slowest member is ready, so the mean would not do.
pub fn needed(pool: &Input, target: u32) -> Duration {
    let slowest = pool.warm_ups.iter().map(|warm_up| warm_up.took).max();
    slowest.unwrap_or(ASSUMED_WARM_UP).min(LONGEST_WARM_UP) + slow_start(target)
}

/// The most that [`needed`] can be, whatever is measured.
pub fn longest(target: u32) -> Duration {
    LONGEST_WARM_UP + slow_start(target)
}

/// As for an empty pool, so that the lead does not shrink while the pool fills.
fn slow_start(target: u32) -> Duration {
    ROUND * pace::rounds(target)
}
