//! What the core remembers about one object between plans. Losing it costs only reads and time.

mod history;
mod pod_times;
mod pool;
mod sleep;
mod verdict;
mod write_backoff;

pub(crate) use history::History;
pub(crate) use pod_times::PodTimes;
pub(crate) use pool::PoolMemory;
pub(crate) use sleep::{Attempt, BusyProbe, Drain, SleepMemory};
pub(crate) use verdict::{CachedVerdict, Reply};
pub(crate) use write_backoff::{AFTER_FUTILE, WriteBackoff};

use crate::guard::Guard;
use crate::hook::{Hook, lifetime};
use crate::view::{Meta, Ref, Uid, Version};
use crate::{SmallMap, Time};

#[derive(Clone, Debug, Hash)]
pub(crate) struct Memory {
    pub uid: Uid,
    pub first_seen: Time,
    /// A resourceVersion of this object whose status was computed from nothing newer than the cache holds.
    pub caught_up: Option<Version>,
    pub live_reads: SmallMap<Ref, LiveReads>,
    pub verdicts: SmallMap<Hook, CachedVerdict>,
    pub backoff: WriteBackoff,
    /// When this process first saw the pod of a Ready Sandbox unready.
    pub loss_noticed: Option<Time>,
    /// When a refill began to let waiting claims go first.
    pub gives_way_since: Option<Time>,
    /// The `lifetime` verdict that is held up now, and the guard that last vetoed it. It is asked about each
    /// minute, and reported again only if the guard changes.
    pub vetoed: Option<(lifetime::Action, Option<Guard>)>,
    /// Only where routers are attached, and a `lifetime` policy matches.
    pub sleep: Option<Box<SleepMemory>>,
    pub pool: Option<Box<PoolMemory>>,
}

impl Memory {
    pub fn new(meta: &Meta, now: Time) -> Memory {
        Memory {
            uid: meta.uid.clone(),
            first_seen: now,
            caught_up: None,
            live_reads: SmallMap::new(),
            verdicts: SmallMap::new(),
            backoff: WriteBackoff::default(),
            loss_noticed: None,
            gives_way_since: None,
            vetoed: None,
            sleep: None,
            pool: None,
        }
    }

    /// Frees the maps' capacity, since most objects are idle and remember nothing.
    pub fn shrink(&mut self) {
        if self.live_reads.is_empty() {
            self.live_reads = SmallMap::default();
        }
        if self.verdicts.is_empty() {
            self.verdicts = SmallMap::default();
        }
    }
}

/// The live reads of one target that a plan asked for. Each goes by a hash of what was known before it began.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct LiveReads {
    pub open: Option<u64>,
    /// One plan may need several, and they must not displace each other.
    pub done: Vec<u64>,
}

impl LiveReads {
    const KEPT: usize = 4;

    pub fn finish(&mut self) {
        self.done.splice(..0, self.open.take());
        self.done.truncate(LiveReads::KEPT);
    }
}
