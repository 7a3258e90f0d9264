//! The four kinds of the agent-sandbox API.

use std::time::Duration;

use super::{Blueprint, Conditions, Meta};
use crate::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sandbox {
    pub meta: Meta,
    pub blueprint: Blueprint,
    /// `operatingMode` is `Suspended`.
    pub suspended: bool,
    pub status: SandboxStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SandboxStatus {
    pub conditions: Conditions,
    pub selector: Option<Text>,
    pub pod_ips: Vec<Text>,
    pub node: Option<Text>,
    pub service: Option<Text>,
    pub service_fqdn: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template {
    pub meta: Meta,
    /// With the secure defaults applied: see [`Blueprint::secured`].
    pub blueprint: Blueprint,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pool {
    pub meta: Meta,
    pub replicas: u32,
    pub template: Text,
    pub grace_period: Option<Duration>,
    pub status: PoolStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PoolStatus {
    pub replicas: u32,
    pub ready_replicas: u32,
    pub selector: Text,
    pub observed_generation: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claim {
    pub meta: Meta,
    pub pool: Text,
    pub shutdown_time: Option<Time>,
    pub status: ClaimStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClaimStatus {
    pub conditions: Conditions,
    /// The name of the Sandbox that the claim is bound to.
    pub sandbox: Option<Text>,
    pub pod_ips: Vec<Text>,
    pub service_fqdn: Option<Text>,
}
