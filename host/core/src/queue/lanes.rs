//! Claims go first: which queued call is sent next.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::view::Key;
use crate::{Lane, Text, Time};

/// More than this only queues inside the API server, where Berm can no longer reorder it.
const MAX_URGENT: usize = 64;
const MAX_BACKGROUND: usize = 16;
/// The limit on background calls while urgent ones are queued.
const MAX_BACKGROUND_UNDER_LOAD: usize = 4;
/// Background calls delay the next claim. So while claims arrive, only one may be in flight, and that
/// limit doubles each time the oldest has waited this long.
const DOUBLE_EVERY: Duration = Duration::from_millis(500);
/// With no urgent call for this long, claims have stopped coming.
const IDLE_AFTER: Duration = Duration::from_millis(250);

/// What decides the order of one object's calls among those of others.
#[derive(Clone, Debug, Hash)]
pub(crate) struct FairnessKey {
    /// Its pool until it is served, or else its namespace. Flows share a lane equally, so a busy one
    /// starves no other.
    pub flow: Key,
    /// Within a flow, urgent calls go by the age of their object. So a claim's second write does not
    /// wait behind the first writes of all later claims.
    pub arrived: Time,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Lanes<T> {
    queues: [Queue<T>; 2],
    idle_at: Time,
}

#[derive(Clone, Debug, Hash)]
struct Queue<T> {
    flows: BTreeMap<Key, Flow<T>>,
    /// The flows with something queued: first the one with the least in flight, then the oldest.
    turns: BTreeSet<(usize, Time, Key)>,
    queued: usize,
    in_flight: usize,
}

#[derive(Clone, Debug, Hash)]
struct Flow<T> {
    queued: BTreeSet<(Time, T)>,
    in_flight: usize,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        let empty = |_| Queue { flows: BTreeMap::new(), turns: BTreeSet::new(), queued: 0, in_flight: 0 };
        Lanes { queues: Lane::ALL.map(empty), idle_at: Time::default() }
    }
}

impl<T: Ord + Clone> Lanes<T> {
    pub fn enqueue(&mut self, lane: Lane, fairness: &FairnessKey, since: Time, item: T) {
        self.queues[lane as usize]
            .edit(&fairness.flow, |flow| flow.queued.insert((rank(lane, fairness, since), item)));
    }

    pub fn dequeue(&mut self, lane: Lane, fairness: &FairnessKey, since: Time, item: T) {
        self.queues[lane as usize]
            .edit(&fairness.flow, |flow| flow.queued.remove(&(rank(lane, fairness, since), item)));
    }

    pub fn started(&mut self, lane: Lane, fairness: &FairnessKey) {
        self.queues[lane as usize].edit(&fairness.flow, |flow| flow.in_flight += 1);
    }

    pub fn finished(&mut self, lane: Lane, fairness: &FairnessKey) {
        self.queues[lane as usize].edit(&fairness.flow, |flow| flow.in_flight -= 1);
    }

    /// With its queued calls, and its places in flight.
    pub fn move_namespace(&mut self, namespace: &Text, to: &mut Lanes<T>) {
        let first = Key::first_in(namespace);
        for (from, to) in self.queues.iter_mut().zip(&mut to.queues) {
            let keys = from.flows.range(&first..).map(|(key, _)| key.clone());
            for key in Vec::from_iter(keys.take_while(|key| key.namespace == *namespace)) {
                from.edit(&key, |moved| to.edit(&key, |empty| std::mem::swap(moved, empty)));
            }
        }
    }

    pub fn queued(&self, lane: Lane) -> usize {
        self.queues[lane as usize].queued
    }

    pub fn is_urgent_idle(&self) -> bool {
        self.queues[Lane::Urgent as usize].in_flight == 0
    }

    pub fn next(&mut self, now: Time) -> Option<T> {
        let [urgent, background] = &self.queues;
        if let Some((_, item)) = urgent.head().filter(|_| urgent.in_flight < MAX_URGENT) {
            self.idle_at = now + IDLE_AFTER;
            return Some(item.clone());
        }
        let (_, item) = background.head()?;
        self.background_turn().filter(|turn| *turn <= now).map(|_| item.clone())
    }

    /// When the next background call may be sent, unless another call ends before that.
    pub fn background_turn(&self) -> Option<Time> {
        let [urgent, background] = &self.queues;
        let (since, _) = background.head()?;
        let most = if urgent.queued > 0 { MAX_BACKGROUND_UNDER_LOAD } else { MAX_BACKGROUND };
        let earned = |places: usize| *since + DOUBLE_EVERY * places.checked_ilog2().map_or(0, |log| log + 1);
        (background.in_flight < most).then(|| match self.is_urgent_idle() {
            true => earned(background.in_flight).min(self.idle_at),
            false => earned(background.in_flight + 1),
        })
    }
}

fn rank(lane: Lane, fairness: &FairnessKey, queued_since: Time) -> Time {
    if lane == Lane::Urgent { fairness.arrived } else { queued_since }
}

impl<T: Ord> Queue<T> {
    fn head(&self) -> Option<&(Time, T)> {
        let (_, _, key) = self.turns.first()?;
        self.flows.get(key)?.queued.first()
    }

    fn edit<R>(&mut self, key: &Key, change: impl FnOnce(&mut Flow<T>) -> R) {
        let turn = |flow: &Flow<T>| flow.queued.first().map(|(rank, _)| (flow.in_flight, *rank, key.clone()));
        let flow = self.flows.entry(key.clone()).or_insert(Flow { queued: BTreeSet::new(), in_flight: 0 });
        let (queued, in_flight) = (self.queued - flow.queued.len(), self.in_flight - flow.in_flight);
        if let Some(old) = turn(flow) {
            self.turns.remove(&old);
        }
        change(flow);
        self.turns.extend(turn(flow));
        (self.queued, self.in_flight) = (queued + flow.queued.len(), in_flight + flow.in_flight);
        if flow.queued.is_empty() && flow.in_flight == 0 {
            self.flows.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fairness(pool: &str, arrived: u64) -> FairnessKey {
        FairnessKey { flow: Key { namespace: "default".into(), name: pool.into() }, arrived: Time(arrived) }
    }

    #[test]
    fn urgent_work_overtakes_older_background_work() {
        let mut lanes = Lanes::default();
        lanes.enqueue(Lane::Background, &fairness("p", 0), Time(0), "refill");
        lanes.enqueue(Lane::Urgent, &fairness("p", 5), Time(5), "claim");
        assert_eq!(lanes.next(Time(5)), Some("claim"));
    }

    #[test]
    fn background_work_waits_for_calm_but_never_starves() {
        let (mut lanes, fairness) = (Lanes::default(), fairness("p", 0));
        lanes.started(Lane::Urgent, &fairness);
        lanes.enqueue(Lane::Background, &fairness, Time(0), "refill");
        assert_eq!(lanes.next(Time(1)), None);
        assert_eq!(lanes.next(lanes.background_turn().unwrap()), Some("refill"));
        lanes.finished(Lane::Urgent, &fairness);
        assert_eq!(lanes.next(Time(1)), Some("refill"));
    }

    #[test]
    fn background_work_gains_places_as_it_waits_and_gets_them_all_in_a_lull() {
        let (mut lanes, fairness) = (Lanes::default(), fairness("p", 0));
        (0..100).for_each(|refill| lanes.enqueue(Lane::Background, &fairness, Time(0), refill));
        let mut places_at = |now: u64, claim: bool| {
            if claim {
                lanes.enqueue(Lane::Urgent, &fairness, Time(now), 100);
                assert_eq!(lanes.next(Time(now)), Some(100));
                lanes.dequeue(Lane::Urgent, &fairness, Time(now), 100);
            }
            while let Some(refill) = lanes.next(Time(now)) {
                lanes.dequeue(Lane::Background, &fairness, Time(0), refill);
                lanes.started(Lane::Background, &fairness);
            }
            100 - lanes.queued(Lane::Background)
        };
        assert_eq!([0, 499, 500, 1000].map(|now| places_at(now, true)), [1, 1, 2, 4]);
        assert_eq!([1249, 1250].map(|now| places_at(now, false)), [4, MAX_BACKGROUND]);
    }

    #[test]
    fn a_claim_is_finished_before_a_later_one_is_begun() {
        let mut lanes = Lanes::default();
        lanes.enqueue(Lane::Urgent, &fairness("p", 2), Time(2), "take for the second");
        lanes.enqueue(Lane::Urgent, &fairness("p", 1), Time(9), "status of the first");
        assert_eq!(lanes.next(Time(9)), Some("status of the first"));
    }

    #[test]
    fn a_quiet_pool_does_not_wait_behind_the_backlog_of_a_busy_one() {
        let mut lanes = Lanes::default();
        lanes.started(Lane::Urgent, &fairness("busy", 0));
        lanes.enqueue(Lane::Urgent, &fairness("busy", 1), Time(1), "backlog");
        lanes.enqueue(Lane::Urgent, &fairness("quiet", 9), Time(9), "newcomer");
        assert_eq!((lanes.next(Time(9)), lanes.queued(Lane::Urgent)), (Some("newcomer"), 2));
    }
}
