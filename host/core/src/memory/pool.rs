//! What only a pool's planner remembers.

use std::collections::{BTreeMap, BTreeSet};

use super::history::History;
use crate::status::Cause;
use crate::{Text, Time};

#[derive(Clone, Debug, Hash)]
pub(crate) struct PoolMemory {
    pub history: History,
    pub target: Target,
    /// How many more members the last answer allows to be created.
    pub budget: u32,
    /// A hash of the counts and history in the last question.
    pub asked_about: u64,
    pub awaits_answer: bool,
    /// The last question was asked before a member failed, so its answer allows no create.
    pub has_failed_since: bool,
    /// A hash of the UID and generation of the template that the history's failures are about.
    pub template: u64,
    /// A live read has shown that this gradual pool had no record.
    pub is_known_to_lack_record: bool,
    /// How many members claims have taken.
    pub taken: u64,
    /// By name, the members that were created to succeed an outdated one, and what `taken` was then.
    pub successors: BTreeMap<Text, u64>,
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
    pub fn new(members: u32, history: History, now: Time) -> PoolMemory {
        PoolMemory {
            history,
            target: Target { size: members, since: now, chosen_by: None, is_capped: false },
            budget: 0,
            asked_about: 0,
            awaits_answer: false,
            has_failed_since: false,
            template: 0,
            is_known_to_lack_record: false,
            taken: 0,
            successors: BTreeMap::new(),
            names_drawn: 0,
            spare_names: BTreeSet::new(),
            next_status_at: now,
            next_create_at: Time::default(),
        }
    }

    pub fn member_failed(&mut self, cause: Cause, now: Time) {
        self.history.failed(cause, now);
        (self.budget, self.has_failed_since) = (0, true);
    }
}
