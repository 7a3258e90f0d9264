//! What the leader has heard from the routers. None of it is stored: a new leader takes everything as
//! just used.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::hook::lifetime::{Activity, Port};
use crate::link::{RouterId, Usage};
use crate::view::{Meta, Uid};
use crate::{SmallMap, Text, Time};

/// The most ports that a policy is told of.
const MAX_PORTS: usize = 32;

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct RouterCache {
    /// By their pods, with those pods' names.
    listed: Option<BTreeMap<RouterId, Text>>,
    connected: BTreeSet<RouterId>,
    /// Counts the streams that began or ended. With each, what was known before it is lost.
    epoch: u64,
    epoch_began: Time,
    silent_since: Option<Time>,
    /// Numbers the roll calls and the probes.
    serial: u64,
    answered_roll_call: u64,
    /// By Sandbox, each router's last report and when it came.
    usage: BTreeMap<Uid, SmallMap<RouterId, (Usage, Time)>>,
}

/// How much a Sandbox has been used. Only equality means anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Uses {
    epoch: u64,
    count: u64,
}

impl RouterCache {
    pub fn list(&mut self, roll_call: u64, routers: BTreeMap<RouterId, Text>, now: Time) {
        (self.listed, self.answered_roll_call) = (Some(routers), roll_call);
        self.note_silence(now);
    }

    pub fn set_connected(&mut self, router: RouterId, is_connected: bool, now: Time) {
        self.usage.retain(|_, reports| {
            reports.remove(&router);
            !reports.is_empty()
        });
        match is_connected {
            true => self.connected.insert(router),
            false => self.connected.remove(&router),
        };
        (self.epoch, self.epoch_began) = (self.epoch + 1, now);
        self.note_silence(now);
    }

    fn note_silence(&mut self, now: Time) {
        let is_any_silent = self.silent().next().is_some();
        self.silent_since = is_any_silent.then(|| self.silent_since.unwrap_or(now));
    }

    pub fn receive(&mut self, router: RouterId, usage: Usage, now: Time) {
        let uid = usage.uid.clone();
        let reports = self.usage.entry(uid.clone()).or_default();
        match usage.is_empty() {
            true => reports.remove(&router),
            false => reports.insert(router, (usage, now)),
        };
        if reports.is_empty() {
            self.usage.remove(&uid);
        }
    }

    pub fn connected(&self) -> impl Iterator<Item = &RouterId> {
        self.connected.iter()
    }

    /// The names of the routers' pods that have no stream to this leader.
    pub fn silent(&self) -> impl Iterator<Item = &Text> {
        self.listed.iter().flatten().filter(|(id, _)| !self.connected.contains(id)).map(|(_, name)| name)
    }

    pub fn silent_since(&self) -> Option<Time> {
        self.silent_since
    }

    /// Whether every router is known and connected.
    pub fn is_complete(&self) -> bool {
        self.listed.is_some() && self.silent_since.is_none()
    }

    pub fn knows_activity(&self) -> bool {
        self.is_complete() && !self.connected.is_empty()
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn reports(&self, sandbox: &Meta) -> impl Iterator<Item = &(Usage, Time)> {
        self.usage.get(&sandbox.uid).into_iter().flat_map(|reports| reports.values())
    }

    pub fn uses(&self, sandbox: &Meta) -> Uses {
        let count = self.reports(sandbox).fold(0, |sum: u64, (usage, _)| sum.wrapping_add(usage.uses));
        Uses { epoch: self.epoch, count }
    }

    /// Whether a request waits for it.
    pub fn is_wanted(&self, sandbox: &Meta) -> bool {
        self.reports(sandbox).any(|(usage, _)| usage.held > 0)
    }

    /// Whether a request to it is open or waits. A tunnel is none.
    pub fn has_requests(&self, sandbox: &Meta) -> bool {
        self.reports(sandbox).any(|(usage, _)| usage.has_requests())
    }

    /// Whether that roll call is answered, and every router has confirmed this version of the Sandbox.
    pub fn has_drained(&self, sandbox: &Meta, roll_call: u64) -> bool {
        let has_confirmed = |router: &RouterId| {
            let report = self.usage.get(&sandbox.uid).and_then(|reports| reports.get(router));
            report.is_some_and(|(usage, _)| usage.drained == Some(sandbox.version))
        };
        self.answered_roll_call >= roll_call && self.is_complete() && self.connected.iter().all(has_confirmed)
    }

    pub fn activity(&self, sandbox: &Meta, now: Time) -> Option<Activity> {
        if !self.knows_activity() {
            return None;
        }
        let mut ports = BTreeMap::<u16, Port>::new();
        for (usage, came) in self.reports(sandbox) {
            let ago = |millis| now.since(*came - Duration::from_millis(millis));
            for seen in &usage.ports {
                let (since_request, since_byte) = (ago(seen.since_request), ago(seen.since_byte));
                let first =
                    Port { number: seen.number.into(), since_request, since_byte, open_connections: 0 };
                let port = ports.entry(seen.number).or_insert(first);
                port.since_request = port.since_request.min(since_request);
                port.since_byte = port.since_byte.min(since_byte);
                port.open_connections =
                    port.open_connections.saturating_add(seen.requests).saturating_add(seen.tunnels);
            }
        }
        let mut ports = Vec::from_iter(ports.into_values());
        ports.sort_by_key(|it| (it.open_connections == 0, it.since_byte));
        ports.truncate(MAX_PORTS);
        ports.sort_by_key(|it| it.number);
        Some(Activity { observed_for: now.since(self.epoch_began), ports })
    }
}
