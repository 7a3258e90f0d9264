//! How many warm sandboxes, and how fast?

use std::time::Duration;

use crate::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    pub replicas: u32,
    pub max_replicas: u32,
    pub members: Members,
    pub failures: Vec<Failure>,
    pub warm_ups: Vec<WarmUp>,
    pub claims: Vec<Claims>,
    pub history: Duration,
    pub previous_target: u32,
    pub previous_target_at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Members {
    pub ready: u32,
    pub starting: u32,
    pub unschedulable: u32,
    pub terminating: u32,
    pub in_flight: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Failure {
    pub at: Time,
    pub cause: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarmUp {
    pub at: Time,
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Claims {
    pub warm: u32,
    pub cold: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Action {
    pub target: u32,
    pub max_create: Option<u32>,
    pub ask_again: Option<Duration>,
}
