//! What the core remembers about one object between plans. Losing it costs only reads and time.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::api::{Call, Grounds, Refusal, Verb};
use crate::backoff::Backoff;
use crate::digest::fingerprint;
use crate::history::History;
use crate::hook::Hook;
use crate::inquiry::Inquiry;
use crate::view::{Kind, Meta, Ref, Uid, Version};
use crate::{SmallMap, Text, Time};

const AFTER_REFUSAL: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };

#[derive(Clone, Debug, Hash)]
pub(crate) struct Memory {
    pub uid: Uid,
    pub first_seen: Time,
    /// A version of this object whose status rests on nothing newer than the cache holds.
    pub caught_up: Option<Version>,
    pub readings: SmallMap<Ref, Reading>,
    pub inquiries: SmallMap<Hook, Inquiry>,
    pub setbacks: Setbacks,
    /// When this process first saw the pod of a Ready Sandbox unready.
    pub loss_noticed: Option<Time>,
    pub pool: Option<Box<PoolMemory>>,
}

impl Memory {
    pub fn new(meta: &Meta, now: Time) -> Memory {
        Memory {
            uid: meta.uid.clone(),
            first_seen: now,
            caught_up: None,
            readings: SmallMap::new(),
            inquiries: SmallMap::new(),
            setbacks: Setbacks::default(),
            loss_noticed: None,
            pool: None,
        }
    }

    /// Most objects are at rest with nothing to remember, so the room that their start took is given back.
    pub fn shrink(&mut self) {
        if self.readings.is_empty() {
            self.readings = SmallMap::default();
        }
        if self.inquiries.is_empty() {
            self.inquiries = SmallMap::default();
        }
    }
}

/// A live read that a plan asked for.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Reading {
    /// Stands for what was known before the read began.
    pub basis: u64,
    pub done: bool,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct PoolMemory {
    pub history: History,
    pub target: Target,
    /// How many more members the last answer allows to be created.
    pub budget: u32,
    /// Stands for the counts and history in the last question.
    pub asked_about: u64,
    pub awaits_answer: bool,
    /// Stands for the template that the history's failures are about.
    pub template: u64,
    pub names_drawn: u64,
    /// Names whose create may still land. Reusing them keeps the pool from overshooting.
    pub spare_names: BTreeSet<Text>,
    pub next_status_at: Time,
    pub next_create_at: Time,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Target {
    pub size: u32,
    pub since: Time,
    /// Who chose it and why. None until a policy has.
    pub chosen_by: Option<(Text, Text)>,
    /// That policy asked for more.
    pub is_capped: bool,
}

impl PoolMemory {
    pub fn new(members: u32, now: Time) -> PoolMemory {
        PoolMemory {
            history: History::new(now),
            target: Target { size: members, since: now, chosen_by: None, is_capped: false },
            budget: 0,
            asked_about: 0,
            awaits_answer: false,
            template: 0,
            names_drawn: 0,
            spare_names: BTreeSet::new(),
            next_status_at: now,
            next_create_at: Time::default(),
        }
    }
}

/// Writes that went nowhere, so that they are not repeated at once.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Setbacks {
    refused: SmallMap<(Kind, &'static str), Setback>,
    /// A write that was accepted and changed nothing, as when a webhook undoes it.
    futile: Option<u64>,
    /// By target, since a pool has many writes open: the last that met a conflict, and how often in a row.
    conflicts: SmallMap<Ref, (u64, u32)>,
}

#[derive(Clone, Debug, Hash)]
struct Setback {
    refusal: Refusal,
    verb: u64,
    failures: u32,
    until: Time,
}

impl Setbacks {
    pub fn refused(&mut self, call: &Call, refusal: Refusal, now: Time) {
        let last = self.refused.get(&sort(call.target.kind, &call.verb));
        // Refusals of one batch count once.
        let failures = last.map_or(1, |last| last.failures.saturating_add((last.until <= now).into()));
        let until = now + AFTER_REFUSAL.after(failures);
        let setback = Setback { refusal, verb: fingerprint(&call.verb), failures, until };
        self.refused.insert(sort(call.target.kind, &call.verb), setback);
    }

    pub fn succeeded(&mut self, call: &Call) {
        self.refused.remove(&sort(call.target.kind, &call.verb));
        self.conflicts = SmallMap::new();
    }

    pub fn forget_resize(&mut self) {
        self.refused.remove(&(Kind::Pod, "resize"));
    }

    pub fn changed_nothing(&mut self, call: &Call) {
        self.futile = Some(fingerprint(&call.verb));
    }

    /// How often in a row this very write has met a conflict.
    pub fn conflicted(&mut self, call: &Call) -> u32 {
        let (write, last) = (fingerprint(&call.verb), self.conflicts.get(&call.target));
        let count = last.filter(|(last, _)| *last == write).map_or(1, |(_, count)| count.saturating_add(1));
        self.conflicts.insert(call.target.clone(), (write, count));
        count
    }

    pub fn is_futile(&self, verb: &Verb) -> bool {
        self.futile.is_some_and(|futile| futile == fingerprint(verb))
    }

    /// The refusal that stands against this write, and until when. An invalid write waits for good.
    pub fn against(&self, kind: Kind, verb: &Verb, now: Time) -> Option<(&Refusal, Option<Time>)> {
        let setback = self.refused.get(&sort(kind, verb))?;
        match setback.refusal.grounds {
            Grounds::Invalid => (setback.verb == fingerprint(verb)).then_some((&setback.refusal, None)),
            _ => (setback.until > now).then_some((&setback.refusal, Some(setback.until))),
        }
    }

    /// Why the last create of this kind failed, unless one has succeeded since.
    pub fn last_refused_create(&self, kind: Kind) -> Option<&Refusal> {
        self.refused.get(&(kind, "create")).map(|setback| &setback.refusal)
    }
}

fn sort(kind: Kind, verb: &Verb) -> (Kind, &'static str) {
    (kind, verb.name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Step;
    use crate::view::Key;

    #[test]
    fn writes_that_conflict_in_turn_are_each_counted() {
        let delete = |name: &str| {
            let place = Ref::new(Kind::Sandbox, Key { name: name.into(), ..Key::default() });
            Call::new(Step::DeleteSurplus, place.clone(), place, Verb::Delete(Uid::default(), None))
        };
        let mut setbacks = Setbacks::default();
        assert_eq!(["a", "b", "a", "b", "a"].map(|name| setbacks.conflicted(&delete(name))), [1, 1, 2, 2, 3]);
    }
}
