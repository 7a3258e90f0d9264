//! Claims go first: which queued call is sent next.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::Time;

/// More than this only queues inside the API server, where Berm can no longer reorder it.
const MAX_URGENT: usize = 64;
const MAX_BACKGROUND: usize = 32;
/// Background work yields to urgent work for this long. Then it gets a share beside it.
const PATIENCE: Duration = Duration::from_millis(250);
const BACKGROUND_SHARE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    /// A user waits for it.
    Urgent,
    Background,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Lanes<T> {
    queued: [BTreeSet<(Time, T)>; 2],
    in_flight: [usize; 2],
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Lanes { queued: [BTreeSet::new(), BTreeSet::new()], in_flight: [0; 2] }
    }
}

impl<T: Ord + Clone> Lanes<T> {
    pub fn enqueue(&mut self, lane: Lane, since: Time, item: T) {
        self.queued[lane as usize].insert((since, item));
    }

    pub fn dequeue(&mut self, lane: Lane, since: Time, item: T) {
        self.queued[lane as usize].remove(&(since, item));
    }

    pub fn took_off(&mut self, lane: Lane) {
        self.in_flight[lane as usize] += 1;
    }

    pub fn landed(&mut self, lane: Lane) {
        self.in_flight[lane as usize] -= 1;
    }

    pub fn is_calm(&self) -> bool {
        self.in_flight[Lane::Urgent as usize] == 0
    }

    pub fn next(&self, now: Time) -> Option<T> {
        let [urgent, background] = self.in_flight;
        if let Some((_, item)) = self.oldest(Lane::Urgent).filter(|_| urgent < MAX_URGENT) {
            return Some(item.clone());
        }
        let (since, item) = self.oldest(Lane::Background)?;
        let room = match (self.is_calm(), now.since(*since) >= PATIENCE) {
            (true, _) => MAX_BACKGROUND,
            (false, true) => BACKGROUND_SHARE,
            (false, false) => 0,
        };
        (background < room).then(|| item.clone())
    }

    /// When waiting alone lets something go.
    pub fn next_wake(&self) -> Option<Time> {
        let (since, _) = self.oldest(Lane::Background)?;
        (self.in_flight[Lane::Background as usize] < BACKGROUND_SHARE).then(|| *since + PATIENCE)
    }

    fn oldest(&self, lane: Lane) -> Option<&(Time, T)> {
        self.queued[lane as usize].first()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urgent_work_overtakes_older_background_work() {
        let mut lanes = Lanes::default();
        lanes.enqueue(Lane::Background, Time(0), "refill");
        lanes.enqueue(Lane::Urgent, Time(5), "claim");
        assert_eq!(lanes.next(Time(5)), Some("claim"));
    }

    #[test]
    fn background_work_waits_for_calm_but_never_starves() {
        let mut lanes = Lanes::default();
        lanes.took_off(Lane::Urgent);
        lanes.enqueue(Lane::Background, Time(0), "refill");
        assert_eq!(lanes.next(Time(1)), None);
        assert_eq!(lanes.next(lanes.next_wake().unwrap()), Some("refill"));
        lanes.landed(Lane::Urgent);
        assert_eq!(lanes.next(Time(1)), Some("refill"));
    }
}
