//! What the core reports, as Events and metrics. Nothing depends on a report arriving.

use std::time::Duration;

use crate::guard::Guard;
use crate::hook::Hook;
use crate::keys::label;
use crate::status::Cause;
use crate::view::{Key, Ref, Sandbox, Uid, View};
use crate::{Lane, Text, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Report {
    Notice(Notice),
    /// A claim was given a Sandbox.
    Launched {
        pool: Key,
        launch: Launch,
        template: Option<Text>,
        pod_ready: bool,
        created_by: Text,
    },
    /// A claim turned Ready for the first time, this long after Berm first saw it.
    Served {
        claim: Key,
        launch: Launch,
        template: Option<Text>,
        took: Duration,
    },
    /// A pool member turned Ready for the first time.
    WarmedUp {
        pool: Key,
        took: Duration,
    },
    /// A pool member was given up on.
    MemberFailed {
        pool: Key,
        cause: Cause,
    },
    /// A Sandbox wakes, having had no pod since this time.
    Woke {
        asleep_since: Time,
    },
    /// A call left its queue.
    Dispatched {
        lane: Lane,
        waited: Duration,
    },
    /// A destructive verdict on a handed-out sandbox passed the guards.
    Disruption {
        policy: Text,
    },
    /// The host limited a verdict.
    Veto {
        actor: Ref,
        hook: Hook,
        policy: Text,
        guard: Guard,
    },
}

/// A Kubernetes Event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub regarding: Ref,
    pub uid: Uid,
    pub warning: bool,
    pub reason: Text,
    pub message: Text,
}

impl Report {
    pub(crate) fn normal(regarding: &impl View, reason: impl Into<Text>, message: impl Into<Text>) -> Report {
        Report::Notice(Notice::new(regarding, false, reason.into(), message.into()))
    }

    pub(crate) fn warning(
        regarding: &impl View,
        reason: impl Into<Text>,
        message: impl Into<Text>,
    ) -> Report {
        Report::Notice(Notice::new(regarding, true, reason.into(), message.into()))
    }
}

impl Notice {
    pub(crate) fn warning(regarding: Ref, uid: &Uid, reason: &str, message: Text) -> Notice {
        Notice { regarding, uid: uid.clone(), warning: true, reason: reason.into(), message }
    }

    fn new(regarding: &impl View, warning: bool, reason: Text, message: Text) -> Notice {
        Notice { regarding: regarding.to_ref(), uid: regarding.meta().uid.clone(), warning, reason, message }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Launch {
    Warm,
    Cold,
}

impl Launch {
    pub fn of(sandbox: &Sandbox) -> Launch {
        let is_warm = sandbox.meta.label(label::LAUNCH_TYPE) == Some(Launch::Warm.name());
        if is_warm { Launch::Warm } else { Launch::Cold }
    }

    pub fn name(self) -> &'static str {
        match self {
            Launch::Warm => "warm",
            Launch::Cold => "cold",
        }
    }
}
