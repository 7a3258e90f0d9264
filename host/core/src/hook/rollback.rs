//! An operation is failing or slow. What now?

use std::time::Duration;

use crate::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    pub operation: Text,
    pub cause: Text,
    pub message: Text,
    pub attempt: u32,
    pub elapsed: Duration,
    pub pod_healthy: bool,
    pub pod_phase: Option<Text>,
    pub since_scheduled: Option<Duration>,
    pub handed_out: bool,
    pub pool_member: bool,
    pub grace_period: Duration,
    pub failed_pod_policy: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Wait(Duration),
    Retry(Duration),
    RollBack,
}
