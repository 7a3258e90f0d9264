//! The four kinds of the agent-sandbox API.

use std::time::Duration;

use super::{Blueprint, Conditions, Json, Meta, PodMetadata, VolumeTemplate};
use crate::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sandbox {
    pub meta: Meta,
    pub blueprint: Blueprint,
    /// `operatingMode` is `Suspended`.
    pub suspended: bool,
    pub lifecycle: Lifecycle,
    pub status: SandboxStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Lifecycle {
    pub shutdown_time: Option<Time>,
    /// Only claims have it.
    pub ttl_after_finished: Option<Duration>,
    pub policy: Shutdown,
}

/// What becomes of an object that has expired.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
pub enum Shutdown {
    #[default]
    Retain,
    Delete,
    DeleteForeground,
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
    pub network: Network,
    pub env_policy: Injection,
    pub volume_policy: Injection,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Network {
    /// The API's own rules.
    #[default]
    Standard,
    /// `ingress` and `egress`.
    Custom(Json),
    Unmanaged,
}

/// What a claim may add to a template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Deserialize)]
pub enum Injection {
    #[default]
    Disallowed,
    Allowed,
    Overrides,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pool {
    pub meta: Meta,
    pub replicas: u32,
    pub template: Text,
    pub grace_period: Option<Duration>,
    /// The update strategy is `Recreate`.
    pub recreates: bool,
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
    pub lifecycle: Lifecycle,
    pub pod_metadata: PodMetadata,
    pub env: Vec<EnvVar>,
    pub volumes: Vec<VolumeTemplate>,
    /// When another controller first saw it.
    pub first_observed: Option<Time>,
    pub status: ClaimStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EnvVar {
    pub name: Text,
    pub value: Text,
    /// None is the first container.
    pub container: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClaimStatus {
    pub conditions: Conditions,
    /// The name of the Sandbox that the claim is bound to.
    pub sandbox: Option<Text>,
    pub pod_ips: Vec<Text>,
    pub service_fqdn: Option<Text>,
}
