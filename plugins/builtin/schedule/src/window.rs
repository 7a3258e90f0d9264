//! One window, and where it stands at a moment.

use std::fmt;
use std::time::{Duration, SystemTime};

use berm_sdk::Result;
use berm_sdk::scale::Input;
use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::calendar::{CronLine, Zone};
use crate::lead;

/// Every call parses and searches each window, within one allowance of fuel.
const MAX_WINDOWS: usize = 32;

#[derive(Debug, Deserialize)]
pub struct Window {
    pub cron: CronLine,
    /// Elapsed time, whatever the zone's clocks do meanwhile.
    pub r#for: Duration,
    pub target: u32,
}

pub enum State {
    Closed,
    Warming,
    Open,
}

impl Window {
    /// Its state, and when that ends. `is_left_over` says that the target in force is a closed window's.
    pub fn state(&self, pool: &Input, zone: &Zone, is_left_over: bool) -> Result<(State, SystemTime)> {
        let (start, target) = (self.start(pool.now, zone)?, self.capped_target(pool));
        let lead = lead::needed(pool, target);
        // The lead shrinks if new members prove faster than earlier ones, and that must not empty the pool
        // again. A plugin remembers nothing, so it goes by the target in force, and when that was set.
        let has_begun_warming = pool.previous_target == target
            && !is_left_over
            && start <= pool.previous_target_at + lead::longest(target);
        Ok(if start <= pool.now {
            (State::Open, start + self.r#for)
        } else if start <= pool.now + lead || has_begun_warming {
            (State::Warming, start)
        } else {
            (State::Closed, start - lead)
        })
    }

    /// The start of the earliest opening that has not ended by `time`.
    pub fn start(&self, time: SystemTime, zone: &Zone) -> Result<SystemTime> {
        self.cron.first_after(time.checked_sub(self.r#for).unwrap_or(SystemTime::UNIX_EPOCH), zone)
    }

    /// The target that Berm would follow.
    pub fn capped_target(&self, pool: &Input) -> u32 {
        self.target.min(pool.max_replicas)
    }
}

/// Stops at the bound, since parsing far more would run out of fuel before it could say why.
pub fn bounded_list<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Window>, D::Error> {
    struct Few;

    impl<'de> Visitor<'de> for Few {
        type Value = Vec<Window>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of windows")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Window>, A::Error> {
            if list.size_hint() > Some(MAX_WINDOWS) {
                return Err(A::Error::custom(format!("a policy has at most {MAX_WINDOWS} windows")));
            }
            std::iter::from_fn(|| list.next_element().transpose()).collect()
        }
    }

    from.deserialize_seq(Few)
}
