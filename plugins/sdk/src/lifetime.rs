//! The `lifetime` hook: a sandbox was handed out. Should it go on, sleep or end?
//!
//! Asked at the hand-out, when the sandbox falls asleep, wakes, is suspended or resumed, when its
//! subject's metadata changes, and at the time that the last answer named. Traffic causes no call: name
//! the moment at which it would be idle, and look at [`Input::idle_for`] then.

use std::time::{Duration, SystemTime};

use self::abi::wit;
use crate::abi::{millis, records};
use crate::hook::{action_verdict, hook};
use crate::{Facts, Kind, Subject};

hook!(
    lifetime, export_lifetime, world: "berm:policy/lifetime-policy@1.1.0", path: ["wit", "wit/1.1.0"],
    package: policy1_1_0, on_error: "Berm keeps the sandbox and asks again"
);

/// A sandbox that was handed out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// When the question was asked.
    pub now: SystemTime,
    /// Its claim, or the Sandbox if that was created directly.
    pub subject: Subject,
    /// Time since the hand-out. Sleep counts, and it starts anew after [`Action::Expire`].
    pub age: Duration,
    /// Time since it last turned ready, at most `age`. `None` while it is not ready.
    pub ready_for: Option<Duration>,
    /// Time since a policy put it to sleep. `None` while it is not asleep.
    pub asleep_for: Option<Duration>,
    /// Whether its user has suspended it. It is then neither ready nor asleep.
    pub suspended: bool,
    /// `None` if its traffic is unknown.
    pub activity: Option<Activity>,
    /// How many claims of its namespace wait for a quota or a node.
    pub waiting_for_room: u32,
    /// Further inputs.
    pub facts: Facts,
}

impl Input {
    /// How long it is known to have been ready without a request or a byte, on any port but those in
    /// `ignore_ports`. With `count_open_connections`, a silent connection makes that zero.
    ///
    /// `None` while it is not ready, or its traffic is unknown.
    pub fn idle_for(&self, ignore_ports: &[u16], count_open_connections: bool) -> Option<Duration> {
        let (ready_for, activity) = (self.ready_for?, self.activity.as_ref()?);
        let counts = |port: &&Port| !ignore_ports.iter().any(|ignored| u32::from(*ignored) == port.number);
        let quiet_for = |port: &Port| match port.open_connections {
            1.. if count_open_connections => Duration::ZERO,
            _ => port.since_request.min(port.since_byte),
        };
        let known_for = ready_for.min(activity.observed_for);
        Some(activity.ports.iter().filter(counts).map(quiet_for).fold(known_for, Duration::min))
    }
}

/// For tests: a claim at the moment of its hand-out, whose traffic is unknown.
impl Default for Input {
    fn default() -> Self {
        Self {
            now: SystemTime::UNIX_EPOCH,
            subject: Subject { kind: Kind::SandboxClaim, ..Subject::default() },
            age: Duration::ZERO,
            ready_for: Some(Duration::ZERO),
            asleep_for: None,
            suspended: false,
            activity: None,
            waiting_for_room: 0,
            facts: Facts::default(),
        }
    }
}

/// The traffic that routers have seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    /// How far back it is complete. Nothing is known of the time before.
    pub observed_for: Duration,
    /// The ports that had any, by number.
    pub ports: Vec<Port>,
}

/// The traffic to one of the pod's ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Port {
    /// Its number.
    pub number: u32,
    /// Time since the last request began.
    pub since_request: Duration,
    /// Time since the last byte went either way.
    pub since_byte: Duration,
    /// How many connections are open now.
    pub open_connections: u32,
}

/// What to do with the sandbox. The template's `berm.dev/lifetime` must allow the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Leave it as it is, awake or asleep, and ask again after this long, at least a second.
    Keep(Duration),
    /// Remove its pod and keep its volumes, until something wakes it. If it is not ready, or something
    /// keeps it awake, Berm asks again within a minute.
    Suspend,
    /// End it, as if its subject had reached its `shutdownTime`. That lasts until the subject's
    /// `berm.dev/retry` changes.
    Expire,
}

action_verdict! {
    /// Why, in words for people. It shows in conditions, Events and the log.
}

impl Verdict {
    /// Decides on [`Action::Keep`].
    pub fn keep(duration: Duration, reason: impl Into<String>) -> Self {
        Self::new(Action::Keep(duration), reason)
    }

    /// Decides on [`Action::Suspend`].
    pub fn suspend(reason: impl Into<String>) -> Self {
        Self::new(Action::Suspend, reason)
    }

    /// Decides on [`Action::Expire`].
    pub fn expire(reason: impl Into<String>) -> Self {
        Self::new(Action::Expire, reason)
    }
}

records! {
    Input { now, subject, age, ready_for, asleep_for, suspended, activity, waiting_for_room, facts }
    Activity { observed_for, ports }
    Port { number, since_request, since_byte, open_connections }
}

impl From<Action> for wit::Action {
    fn from(action: Action) -> Self {
        match action {
            Action::Keep(duration) => Self::Keep(millis(duration)),
            Action::Suspend => Self::Suspend,
            Action::Expire => Self::Expire,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sandbox(ready_for: u64, observed_for: u64, ports: &[(u32, u64, u64, u32)]) -> Input {
        let secs = Duration::from_secs;
        let ports = Vec::from_iter(ports.iter().map(|&(number, request, byte, open_connections)| Port {
            number,
            since_request: secs(request),
            since_byte: secs(byte),
            open_connections,
        }));
        let activity = Some(Activity { observed_for: secs(observed_for), ports });
        Input { ready_for: Some(secs(ready_for)), activity, ..Input::default() }
    }

    #[test]
    fn idle_time_is_the_least_that_anything_shows() {
        for (input, count_open_connections, expected) in [
            (sandbox(90, 80, &[]), true, Some(80)),
            (sandbox(70, 80, &[(80, 75, 75, 0)]), true, Some(70)),
            (sandbox(90, 90, &[(80, 60, 50, 0), (81, 40, 70, 0)]), true, Some(40)),
            (sandbox(90, 90, &[(80, 60, 50, 1)]), true, Some(0)),
            (sandbox(90, 90, &[(80, 60, 50, 1)]), false, Some(50)),
            (sandbox(90, 90, &[(9090, 1, 1, 1)]), true, Some(90)),
            (Input { ready_for: None, ..sandbox(90, 90, &[]) }, true, None),
            (Input { activity: None, ..sandbox(90, 90, &[]) }, true, None),
        ] {
            let idle_for = input.idle_for(&[9090], count_open_connections);
            assert_eq!(idle_for, expected.map(Duration::from_secs), "{input:?}");
        }
    }
}
