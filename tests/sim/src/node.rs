//! What the scheduler and the kubelet do to a pod.

use std::sync::Arc;

use berm_core::Time;
use berm_core::view::{Condition, Conditions, Container, ContainerState, Kind, Object, Phase, Pod, type_};

use crate::server::{Change, Server};
use crate::users::place;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fate {
    Unschedulable,
    /// It runs and has an address, but is not ready.
    Unready,
    Ready,
    CrashLoop,
    Failed,
    Succeeded,
    /// A terminating pod has stopped, or any other is removed by force.
    Gone,
}

impl Fate {
    pub const ALL: [Fate; 7] = [
        Fate::Unschedulable,
        Fate::Unready,
        Fate::Ready,
        Fate::CrashLoop,
        Fate::Failed,
        Fate::Succeeded,
        Fate::Gone,
    ];

    pub(crate) fn befall(self, name: &str, server: &mut Server, now: Time) -> Option<Change> {
        let place = place(Kind::Pod, name);
        if self == Fate::Gone {
            return server.remove(&place);
        }
        server.update(&place, |object| match object {
            Object::Pod(pod)
                if pod.phase.is_finished() || (self == Fate::Unschedulable && pod.node.is_some()) => {}
            Object::Pod(pod) => self.report(Arc::make_mut(pod), now),
            _ => {}
        })
    }

    fn report(self, pod: &mut Pod, now: Time) {
        let condition = |type_: &str, holds: bool, reason: &str| {
            let unchanged = pod.conditions.get(type_).filter(|old| old.status == holds.into());
            let since = unchanged.map_or(now.truncated(), |old| old.since);
            Condition {
                type_: type_.into(),
                status: holds.into(),
                reason: reason.into(),
                since,
                ..Condition::default()
            }
        };
        if self == Fate::Unschedulable {
            pod.conditions = Conditions(vec![condition(type_::POD_SCHEDULED, false, "Unschedulable")]);
            return;
        }
        pod.conditions = Conditions(vec![
            condition(type_::POD_SCHEDULED, true, ""),
            condition(type_::READY, self == Fate::Ready, ""),
        ]);
        pod.node = Some("node".into());
        // With the UID for an address, a status shows which pod it speaks of.
        pod.ips = vec![pod.meta.uid.0.clone()];
        pod.phase = match self {
            Fate::Failed => Phase::Failed,
            Fate::Succeeded => Phase::Succeeded,
            _ => Phase::Running,
        };
        let crashing = Container {
            state: ContainerState::Waiting,
            reason: "CrashLoopBackOff".into(),
            ..Container::default()
        };
        pod.containers = Vec::from_iter((self == Fate::CrashLoop).then_some(crashing));
    }
}
