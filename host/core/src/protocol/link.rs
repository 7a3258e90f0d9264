//! What routers and the leader tell each other. `docs/router.md` has the handshake that these make up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::view::{Key, Uid, Version};

/// The UID of a router's pod.
pub type RouterId = Uid;

/// From a router to the leader.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Message {
    Usage(Usage),
    Probed { sandbox: Key, serial: u64, busy: bool },
}

/// All that one router knows about the use of one Sandbox. It replaces the last such message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub sandbox: Key,
    pub uid: Uid,
    /// Counts the requests, and the times that an open connection came back to life.
    pub uses: u64,
    /// Requests that wait for it to start or wake.
    pub held: u32,
    pub ports: Vec<PortUsage>,
    /// At this version the Sandbox is draining. No request to it is open, and none is sent before the
    /// router has seen a later version.
    pub drained: Option<Version>,
}

/// Times are how long ago, in milliseconds, so that no two clocks need to agree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PortUsage {
    pub number: u16,
    pub since_request: u64,
    pub since_byte: u64,
    pub requests: u32,
    /// WebSockets, and other upgraded connections.
    pub tunnels: u32,
}

impl Usage {
    /// Whether there is nothing to remember.
    pub(crate) fn is_empty(&self) -> bool {
        self.uses == 0 && self.drained.is_none()
    }

    pub(crate) fn has_requests(&self) -> bool {
        self.held > 0 || self.ports.iter().any(|port| port.requests > 0)
    }
}

/// From the leader to a router: ask this Sandbox whether it is busy.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Probe {
    pub sandbox: Key,
    pub serial: u64,
    pub port: u16,
    pub path: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// The routers' pods that have not ended, with their names. The list is a consistent one, begun after
    /// the roll call of this number was asked for.
    Listed {
        roll_call: u64,
        routers: BTreeMap<RouterId, Text>,
    },
    /// It replaces any earlier stream of that router's, of which nothing more is heard.
    Connected(RouterId),
    Received(RouterId, Message),
    Disconnected(RouterId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// List the routers' pods afresh. The numbers rise from 1.
    CallRoll(u64),
    /// It may get no reply.
    Probe(RouterId, Probe),
}
