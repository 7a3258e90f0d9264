//! What one router has sent to one Sandbox.

use std::time::Duration;

use crate::link::{PortUsage, Usage};
use crate::view::{Key, Uid, Version};
use crate::{SmallMap, Time};

/// A caller chooses the port. Past this many, the idle one that was used longest ago is forgotten.
pub(super) const MAX_IDLE_PORTS: usize = 16;
/// Bytes after a silence this long are news that the leader's last report may lack.
const SILENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Held,
    Open,
    Tunnel,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Traffic {
    pub sandbox: Key,
    pub held: u32,
    /// The Sandbox's version, while it drains.
    pub draining: Option<Version>,
    uses: u64,
    ports: SmallMap<u16, Port>,
}

#[derive(Clone, Debug, Default, Hash)]
struct Port {
    last_request: Time,
    last_byte: Time,
    requests: u32,
    tunnels: u32,
}

impl Traffic {
    pub fn new(sandbox: &Key) -> Traffic {
        Traffic { sandbox: sandbox.clone(), held: 0, draining: None, uses: 0, ports: SmallMap::new() }
    }

    pub fn saw_request(&mut self, port: u16, now: Time) {
        self.uses += 1;
        let port = self.port(port, now);
        (port.last_request, port.last_byte) = (now, now);
    }

    pub fn saw_bytes(&mut self, port: u16, now: Time) {
        let last = std::mem::replace(&mut self.port(port, now).last_byte, now);
        self.uses += u64::from(now.since(last) >= SILENCE);
    }

    /// One request has moved from a stage to another.
    pub fn count(&mut self, port: u16, from: Option<Stage>, to: Option<Stage>, now: Time) {
        let adjust =
            |count: u32, stage| count + u32::from(to == Some(stage)) - u32::from(from == Some(stage));
        self.held = adjust(self.held, Stage::Held);
        let port = self.port(port, now);
        port.requests = adjust(port.requests, Stage::Open);
        port.tunnels = adjust(port.tunnels, Stage::Tunnel);
        // The sleep itself closes a tunnel, which is no sign of use.
        if from != Some(Stage::Tunnel) {
            port.last_byte = now;
        }
    }

    fn port(&mut self, number: u16, now: Time) -> &mut Port {
        if self.ports.len() >= MAX_IDLE_PORTS && !self.ports.contains_key(&number) {
            let idle = self.ports.iter().filter(|(_, it)| it.requests + it.tunnels == 0);
            if let Some(oldest) = idle.min_by_key(|(_, it)| it.last_byte).map(|(number, _)| *number) {
                self.ports.remove(&oldest);
            }
        }
        self.ports.entry(number).or_insert(Port { last_request: now, last_byte: now, ..Port::default() })
    }

    pub fn usage(&self, uid: Uid, now: Time) -> Usage {
        let ago = |then: Time| now.0.saturating_sub(then.0);
        let mut ports = Vec::from_iter(self.ports.iter().map(|(&number, it)| PortUsage {
            number,
            since_request: ago(it.last_request),
            since_byte: ago(it.last_byte),
            requests: it.requests,
            tunnels: it.tunnels,
        }));
        let drained = self.draining.filter(|_| ports.iter().all(|port| port.requests == 0));
        ports.sort_by_key(|it| (it.requests == 0, it.tunnels == 0, it.since_byte));
        ports.truncate(2 * MAX_IDLE_PORTS);
        Usage { sandbox: self.sandbox.clone(), uid, uses: self.uses, held: self.held, ports, drained }
    }
}
