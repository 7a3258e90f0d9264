use crate::{Text, Time};

/// The types of the conditions that Berm reads and writes.
pub mod type_ {
    pub const READY: &str = "Ready";
    pub const SUSPENDED: &str = "Suspended";
    pub const POD_SCHEDULED: &str = "PodScheduled";
    pub const FINISHED: &str = "Finished";
    pub const PROGRESSING: &str = "Progressing";
    pub const ROLLED_BACK: &str = "RolledBack";
    pub const RESIZING: &str = "Resizing";
    pub const IN_SERVICE: &str = "InService";
    pub const DISRUPTION_TARGET: &str = "DisruptionTarget";
}

/// The reasons of conditions other than `Ready`, which has [`Reason`](crate::status::Reason).
pub mod reason {
    pub const POD_TERMINATING: &str = "PodTerminating";
    pub const POD_TERMINATED: &str = "PodTerminated";
    pub const POD_NOT_OWNED: &str = "PodNotOwned";
    pub const POD_ABSENT: &str = "PodAbsent";
    pub const POD_SCHEDULED: &str = "PodScheduled";
    pub const POD_SCHEDULING_UNKNOWN: &str = "PodSchedulingUnknown";
    pub const NOT_SUSPENDED: &str = "NotSuspended";
    pub const NOT_FINISHED: &str = "NotFinished";
    pub const AUTO_SUSPENDED: &str = "AutoSuspended";
    pub const DRAINING: &str = "Draining";
    pub const HANDED_OUT: &str = "HandedOut";
    pub const EXPIRED: &str = "Expired";
    pub const ADMIT: &str = "Admit";

    pub const IN_PROGRESS: &str = "InProgress";
    pub const DEFERRED: &str = "Deferred";
    pub const INFEASIBLE: &str = "Infeasible";
    pub const ERROR: &str = "Error";
    pub const COMPLETED: &str = "Completed";
    pub const ROLLED_BACK: &str = "RolledBack";
    pub const RESIZE: &str = "Resize";
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

impl Truth {
    pub fn name(self) -> &'static str {
        match self {
            Truth::True => "True",
            Truth::False => "False",
            Truth::Unknown => "Unknown",
        }
    }
}

impl From<bool> for Truth {
    fn from(value: bool) -> Truth {
        if value { Truth::True } else { Truth::False }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Condition {
    pub type_: Text,
    pub status: Truth,
    pub reason: Text,
    pub message: Text,
    /// `lastTransitionTime`, in whole seconds.
    pub since: Time,
    pub observed_generation: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, type_: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == type_)
    }

    /// The condition, if it is True.
    pub fn holding(&self, type_: &str) -> Option<&Condition> {
        self.get(type_).filter(|condition| condition.status == Truth::True)
    }

    pub fn is_true(&self, type_: &str) -> bool {
        self.holding(type_).is_some()
    }

    pub fn is_ready(&self) -> bool {
        self.is_true(type_::READY)
    }

    /// Whether a roll-back has taken the pod away. That of a resize does not.
    pub fn is_rolled_back(&self) -> bool {
        self.is_true(type_::ROLLED_BACK) && !self.is_resize_rolled_back()
    }

    pub fn is_resize_rolled_back(&self) -> bool {
        self.holding(type_::ROLLED_BACK).is_some_and(|condition| condition.reason == reason::RESIZE)
    }

    /// A refusal is stored as a roll-back, so that an older release holds it too.
    pub fn is_refused(&self) -> bool {
        self.holding(type_::ROLLED_BACK).is_some_and(|condition| condition.reason == reason::ADMIT)
    }

    /// Whether it is about to be put to sleep, so that routers must hold new requests.
    pub fn is_draining(&self) -> bool {
        self.get(type_::SUSPENDED).is_some_and(|condition| condition.reason == reason::DRAINING)
    }

    /// Whether it has expired, and has not been Ready since.
    pub fn is_out_of_service(&self) -> bool {
        self.get(type_::IN_SERVICE).is_some_and(|condition| condition.status != Truth::True)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds or replaces a condition. Its `since` counts only if its status changes.
    pub(crate) fn put(&mut self, mut new: Condition) {
        match self.0.iter_mut().find(|old| old.type_ == new.type_) {
            Some(old) => {
                if old.status == new.status {
                    new.since = old.since;
                }
                *old = new;
            }
            None => self.0.push(new),
        }
    }

    pub(crate) fn remove(&mut self, type_: &str) {
        self.0.retain(|condition| condition.type_ != type_);
    }
}
