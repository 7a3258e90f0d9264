//! What keeps a Sandbox awake, as the message of its condition `Suspended`.
//!
//! No message names a time, and each changes only when a policy is asked, so traffic costs few writes.

use std::time::Duration;

use smol_str::format_smolstr;

use super::SandboxContext;
use crate::guard::Guard;
use crate::hook::Hook;
use crate::hook::lifetime::{Activity, Port};
use crate::plan::Planner;
use crate::view::{reason, type_};
use crate::{Routers, Text};

pub(super) const BY_REQUEST: &str = "a request that is still open";
pub(super) const BY_PROBE: &str = "its berm.dev/busy-probe, which answers 200";
pub(super) const BY_ANNOTATION: &str = "its berm.dev/keep-awake-until";

/// Every router is silent for a moment when it or a leader starts.
const NOTABLE_SILENCE: Duration = Duration::from_secs(30);

/// Empty if there was no traffic.
pub(super) fn by_traffic(activity: &Activity) -> Text {
    let list = |ports: &[&Port]| Vec::from_iter(ports.iter().map(|it| it.number.to_string())).join(", ");
    let (open, closed): (Vec<_>, Vec<_>) = activity.ports.iter().partition(|it| it.open_connections > 0);
    let parts = [("open connections", open), ("requests", closed)];
    let parts = parts.iter().filter(|(_, ports)| !ports.is_empty());
    Vec::from_iter(parts.map(|(what, ports)| format!("{what} to port {}", list(ports)))).join(", and ").into()
}

pub(super) fn by_silence(planner: &Planner) -> Option<Text> {
    let routers = &planner.state.routers;
    routers.silent_since().filter(|since| planner.now.since(*since) >= NOTABLE_SILENCE)?;
    Some(format_smolstr!("the router {}, from which the controller hears nothing", routers.silent().next()?))
}

/// The host holds a `suspend` verdict back.
pub(super) fn veto(planner: &mut Planner, policy: &Text, cause: Text) {
    planner.veto(Hook::Lifetime, policy, Guard::KeepAwake);
    if let Some(sleep) = &mut planner.memory.sleep {
        sleep.kept_awake = Some(because_of(cause));
    }
}

fn because_of(cause: Text) -> Text {
    format_smolstr!("It is kept awake by {cause}")
}

/// The policies let it run on.
pub(super) fn note_answer(planner: &mut Planner, ctx: &SandboxContext) {
    let is_ruled = is_ruled(planner, ctx);
    let silence = by_silence(planner).map(because_of);
    let Some(sleep) = planner.memory.sleep.as_mut().filter(|_| is_ruled) else { return };
    sleep.cancelled = 0;
    let message = match sleep.attempt.traffic.as_deref() {
        None => silence,
        Some("") => sleep.kept_awake.as_ref().map(|_| Text::default()),
        Some(traffic) => Some(format_smolstr!("Its lifetime policy keeps it awake, having seen {traffic}")),
    };
    sleep.kept_awake = message.or(sleep.kept_awake.take());
}

/// A shadow must not change a status.
fn is_ruled(planner: &Planner, ctx: &SandboxContext) -> bool {
    planner.state.has_enforced_policy_for(Hook::Lifetime, ctx.subject_meta())
}

/// What an earlier leader wrote stands, until this one knows better.
pub(super) fn message(planner: &Planner, ctx: &SandboxContext) -> Text {
    if planner.config.routers == Routers::Off || !is_ruled(planner, ctx) {
        return Text::default();
    }
    let stored = ctx.stored().get(type_::SUSPENDED).filter(|it| it.reason == reason::NOT_SUSPENDED);
    let known = planner.memory.sleep.as_ref().and_then(|sleep| sleep.kept_awake.as_ref());
    known.or(stored.map(|it| &it.message)).cloned().unwrap_or_default()
}
