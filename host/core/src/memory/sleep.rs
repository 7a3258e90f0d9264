//! How far the leader has come with putting one Sandbox to sleep, where there are routers.

use crate::cache::Uses;
use crate::view::Version;
use crate::{Text, Time};

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct SleepMemory {
    pub attempt: Attempt,
    /// Drains that were cancelled in a row, and when the next may begin.
    pub cancelled: u32,
    pub not_before: Time,
    /// What keeps it awake, for its status. None until this leader knows of something.
    pub kept_awake: Option<Text>,
}

/// What belongs to the last question to the `lifetime` hook.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Attempt {
    /// What the policy was told. None if that was that activity is unknown.
    pub traffic: Option<Text>,
    pub uses: Uses,
    /// A request or a silent router holds up its verdict.
    pub is_blocked: bool,
    pub probe: Option<BusyProbe>,
    pub drain: Option<Drain>,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum BusyProbe {
    Sent { serial: u64, deadline: Time },
    Answered { busy: bool },
}

#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Drain {
    pub deadline: Time,
    /// The number of a roll call, and the draining version that was seen before it.
    pub roll_call: Option<(u64, Version)>,
}
