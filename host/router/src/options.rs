//! What an operator can set.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use berm_core::router::HoldLimits;
use berm_core::view::Namespaces;

pub struct Options {
    pub namespaces: Namespaces,
    pub authz: Authz,
    /// Without one, no request wakes a sandbox.
    pub leader: Option<LeaderAddress>,
    pub hold_timeout: Duration,
    pub hold_limits: HoldLimits,
    /// The longest that a request may go without a byte in either direction, unless it asks otherwise.
    pub proxy_timeout: Duration,
    /// The most that it may ask for.
    pub max_proxy_timeout: Duration,
    pub grpc_proxy_timeout: Option<Duration>,
    pub max_request_body: Option<u64>,
    /// It also bounds the open requests, of which an HTTP/2 connection has many.
    pub max_connections: u32,
    pub shutdown_delay: Duration,
    pub shutdown_timeout: Duration,
    pub access_log: bool,
}

#[derive(Clone)]
pub struct Authz {
    pub mode: AuthzMode,
    pub audiences: Vec<String>,
    pub ttl: Duration,
    pub cache_size: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AuthzMode {
    AllowAll,
    TokenReview { require_token: bool },
    Rbac,
}

pub struct LeaderAddress {
    /// Each is `HOST:PORT`, and may stand for several replicas.
    pub candidates: Vec<String>,
    pub token: Token,
}

pub enum Token {
    /// It is read for each connection, since the kubelet renews it.
    File(PathBuf),
    Fixed(String),
}
