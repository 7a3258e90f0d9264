//! The calls that are pending: queued or sent, with no final outcome yet.
//!
//! An object has at most one pending write, and planners assume that it may take effect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::isolation::IsolatedLanes;
use super::lanes::FairnessKey;
use crate::api::{Call, Verb};
use crate::util::Backoff;
use crate::view::{Key, Kind, Object, Ref};
use crate::{Lane, Step, Text, Time};

const RESEND: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };

/// The key of a pending call. All writes to a target share one, and each reader has its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Slot {
    target: Ref,
    reader: Option<Ref>,
}

impl Slot {
    fn of(call: &Call) -> Slot {
        Slot { target: call.target.clone(), reader: (call.verb == Verb::Read).then(|| call.actor.clone()) }
    }

    fn write(target: &Ref) -> Slot {
        Slot { target: target.clone(), reader: None }
    }
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct PendingCall {
    pub call: Arc<Call>,
    pub lane: Lane,
    pub fairness: FairnessKey,
    /// How often it was sent without a definite outcome.
    pub failures: u32,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum State {
    Queued(Time),
    BackingOff(Time),
    /// It backs off but still counts as in flight, so a busy server is not sent another call in its place.
    Throttled(Time),
    Sent(Time),
}

impl PendingCall {
    /// When it was queued, if it is a write that was never sent. Only such a
    /// write can be cancelled.
    pub fn unsent_since(&self) -> Option<Time> {
        match self.state {
            State::Queued(since) if self.failures == 0 && self.call.verb != Verb::Read => Some(since),
            _ => None,
        }
    }

    /// Whether it gives way to a write that a user waits for.
    pub fn yields(&self) -> bool {
        self.lane == Lane::Background && self.unsent_since().is_some()
    }
}

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct PendingCalls {
    open: BTreeMap<Slot, PendingCall>,
    by_actor: BTreeMap<Ref, BTreeSet<Slot>>,
    backing_off: BTreeSet<(Time, Slot)>,
    /// The pool members that claims are taking.
    taken: BTreeSet<Ref>,
    lanes: IsolatedLanes<Slot>,
}

impl PendingCalls {
    pub fn add(&mut self, call: Call, lane: Lane, fairness: FairnessKey, now: Time) {
        if !self.open.contains_key(&Slot::of(&call)) {
            self.insert(PendingCall {
                call: Arc::new(call),
                lane,
                fairness,
                failures: 0,
                state: State::Queued(now),
            });
        }
    }

    pub fn write_to(&self, target: &Ref) -> Option<&PendingCall> {
        self.open.get(&Slot::write(target))
    }

    pub fn is_reading(&self, actor: &Ref, target: &Ref) -> bool {
        self.open.contains_key(&Slot { target: target.clone(), reader: Some(actor.clone()) })
    }

    pub fn of_actor(&self, actor: &Ref) -> impl Iterator<Item = &PendingCall> + use<'_> {
        self.by_actor.get(actor).into_iter().flatten().filter_map(|slot| self.open.get(slot))
    }

    /// The members in this namespace that claims are taking.
    pub fn members_taken(&self, namespace: &Text) -> impl Iterator<Item = &Key> {
        let first = Key::first_in(namespace);
        let from_there = self.taken.range(Ref::new(Kind::Sandbox, first)..).map(|member| &member.key);
        from_there.take_while(move |member| member.namespace == *namespace)
    }

    /// Closes the call, if it is still open.
    pub fn settle(&mut self, call: &Arc<Call>) -> Option<PendingCall> {
        let slot = Slot::of(call);
        self.open.get(&slot).filter(|open| open.call == *call && matches!(open.state, State::Sent(_)))?;
        self.remove(&slot)
    }

    pub fn withdraw(&mut self, target: &Ref) -> Option<PendingCall> {
        self.write_to(target)?.unsent_since()?;
        self.remove(&Slot::write(target))
    }

    /// Ends the write to `target` if the object, as it is `now`, shows that it took effect or no longer can.
    pub fn settle_by_observation(&mut self, target: &Ref, now: Option<&Object>) -> Option<PendingCall> {
        let meta = now.map(Object::meta);
        let settled = match &self.write_to(target)?.call.verb {
            Verb::Create(_) => meta.is_some(),
            Verb::Edit(stamp, _)
            | Verb::SetStatus(stamp, _)
            | Verb::Resize(stamp, _)
            | Verb::Repair(stamp, _) => meta.is_none_or(|meta| meta.stamp() != *stamp),
            Verb::Delete(uid, version) => meta.is_none_or(|meta| {
                meta.uid != *uid || meta.terminating || version.is_some_and(|version| version != meta.version)
            }),
            Verb::Read => false,
        };
        if settled { self.remove(&Slot::write(target)) } else { None }
    }

    /// Sends the identical call again, after a pause.
    pub fn resend(&mut self, open: PendingCall, now: Time) {
        let failures = open.failures.saturating_add(1);
        self.insert(PendingCall { failures, state: State::BackingOff(now + RESEND.after(failures)), ..open });
    }

    /// Likewise, but no sooner than the API server asked for.
    pub fn throttle(&mut self, open: PendingCall, retry_after: Duration, now: Time) {
        let failures = open.failures.saturating_add(1);
        let until = now + RESEND.after(failures).max(retry_after);
        self.insert(PendingCall { failures, state: State::Throttled(until), ..open });
    }

    /// The calls that may go out now, each with its lane and how long it was queued.
    pub fn dispatch(&mut self, now: Time) -> Vec<(Arc<Call>, Lane, Duration)> {
        while let Some((_, slot)) = self.backing_off.first().filter(|(until, _)| *until <= now).cloned() {
            if let Some(open) = self.remove(&slot) {
                self.insert(PendingCall { state: State::Queued(now), ..open });
            }
        }
        self.lanes.regroup(now);
        let mut calls = Vec::new();
        while let Some(open) = self.lanes.next(now).and_then(|slot| self.remove(&slot)) {
            let since = if let State::Queued(since) = open.state { since } else { now };
            calls.push((open.call.clone(), open.lane, now.since(since)));
            self.insert(PendingCall { state: State::Sent(now), ..open });
        }
        calls
    }

    pub fn queued(&self, lane: Lane) -> usize {
        self.lanes.queued(lane)
    }

    /// Whether work that nobody waits for may go out.
    pub fn is_urgent_idle(&self) -> bool {
        self.lanes.is_urgent_idle()
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.backing_off.first().map(|(until, _)| *until).into_iter().chain(self.lanes.next_wake()).min()
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }

    fn insert(&mut self, open: PendingCall) {
        let slot = Slot::of(&open.call);
        if let State::Queued(since) = open.state {
            self.lanes.of(&open.fairness).enqueue(open.lane, &open.fairness, since, slot.clone());
        }
        if let State::BackingOff(until) | State::Throttled(until) = open.state {
            self.backing_off.insert((until, slot.clone()));
        }
        if let State::Sent(_) | State::Throttled(_) = open.state {
            self.lanes.of(&open.fairness).started(open.lane, &open.fairness);
        }
        if let State::Sent(at) = open.state {
            self.lanes.sent(&open.fairness, at);
        }
        if open.call.step == Step::TakeMember {
            self.taken.insert(slot.target.clone());
        }
        self.by_actor.entry(open.call.actor.clone()).or_default().insert(slot.clone());
        self.open.insert(slot, open);
    }

    fn remove(&mut self, slot: &Slot) -> Option<PendingCall> {
        let open = self.open.remove(slot)?;
        if let State::Queued(since) = open.state {
            self.lanes.of(&open.fairness).dequeue(open.lane, &open.fairness, since, slot.clone());
        }
        if let State::BackingOff(until) | State::Throttled(until) = open.state {
            self.backing_off.remove(&(until, slot.clone()));
        }
        if let State::Sent(_) | State::Throttled(_) = open.state {
            self.lanes.of(&open.fairness).finished(open.lane, &open.fairness);
        }
        if let State::Sent(at) = open.state {
            self.lanes.ended(&open.fairness, at);
        }
        if open.call.step == Step::TakeMember {
            self.taken.remove(&slot.target);
        }
        if let Some(slots) = self.by_actor.get_mut(&open.call.actor) {
            slots.remove(slot);
            if slots.is_empty() {
                self.by_actor.remove(&open.call.actor);
            }
        }
        Some(open)
    }
}
