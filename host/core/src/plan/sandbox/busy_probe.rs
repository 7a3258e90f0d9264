//! `berm.dev/busy-probe`: a router asks the sandbox itself, just before it would be put to sleep.

use std::time::Duration;

use super::{SandboxContext, kept_awake};
use crate::guard::Guard;
use crate::hook::Hook;
use crate::link::{Probe, Request};
use crate::memory::BusyProbe;
use crate::plan::Planner;
use crate::util::quoted;
use crate::{Routers, Step, Text};

/// A router gives up on the sandbox sooner, so this passes only if the router is lost.
const DEADLINE: Duration = Duration::from_secs(10);
const MAX_LENGTH: usize = 1024;

/// Whether the probe can be sent at all. It vetoes the verdict if not.
pub(super) fn is_possible(planner: &mut Planner, policy: &Text, annotation: &str) -> bool {
    let has_router = planner.memory.sleep.is_some() && planner.state.routers.connected().next().is_some();
    let why = match parse(annotation) {
        None => format!("{} is not like 8888/busy", quoted(annotation)),
        Some(_) if has_router || planner.config.routers == Routers::Unseen => return true,
        Some(_) => "No router is running".into(),
    };
    planner.veto_because(Hook::Lifetime, policy, Guard::BusyProbe, Some(&why));
    false
}

/// Whether the sandbox has had its say, and is not busy. Each verdict asks once.
pub(super) fn is_idle(planner: &mut Planner, ctx: &SandboxContext, policy: &Text, annotation: &str) -> bool {
    let router = planner.state.routers.connected().next().cloned();
    let (Some(sleep), Some(router), Some((port, path))) =
        (&mut planner.memory.sleep, router, parse(annotation))
    else {
        return planner.config.routers == Routers::Unseen;
    };
    let probe = *sleep.attempt.probe.get_or_insert_with(|| {
        let serial = planner.state.routers.next_serial();
        let probe = Probe { sandbox: ctx.sandbox.meta.key.clone(), serial, port, path };
        planner.state.outbox.ask_routers(Request::Probe(router, probe));
        planner.state.steps.insert(Step::ProbeBusy);
        BusyProbe::Sent { serial, deadline: planner.now + DEADLINE }
    });
    match probe {
        BusyProbe::Answered { busy: false } => return true,
        BusyProbe::Answered { busy: true } => kept_awake::veto(planner, policy, kept_awake::BY_PROBE.into()),
        BusyProbe::Sent { deadline, .. } if planner.is_due(deadline) => planner.defer(Hook::Lifetime),
        BusyProbe::Sent { .. } => {}
    }
    false
}

fn parse(annotation: &str) -> Option<(u16, Text)> {
    let text = annotation.trim().trim_start_matches(':');
    let (port, path) = text.split_at(text.find('/')?);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-._~%?=&:@+,".contains(c);
    let port = port.parse().ok().filter(|port| *port > 0)?;
    (path.len() <= MAX_LENGTH && path.chars().all(is_plain)).then(|| (port, path.into()))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_probe_is_a_port_and_a_path() {
        assert_eq!(parse(" 8888/busy?x=1\n"), Some((8888, "/busy?x=1".into())));
        assert_eq!(parse(":80/"), Some((80, "/".into())));
        for bad in ["8888", "/busy", "0/busy", "70000/busy", "http://host/busy", "80/a b", "80/a\r\nHost: b"]
        {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
