//! A report on a pod would change the status. Accept it?

use std::time::Duration;

use crate::{Labels, Text};

// What `settled` and `proposed` may be.
pub const READY: &str = "ready";
pub const NOT_READY: &str = "not-ready";
pub const RESIZED: &str = "resized";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    pub settled: Text,
    pub proposed: Text,
    pub operation: Option<Text>,
    pub pod: Pod,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pod {
    pub uid: Text,
    pub generation: u64,
    pub phase: Text,
    pub node: Option<Text>,
    pub conditions: Vec<Condition>,
    pub annotations: Labels,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Condition {
    pub name: Text,
    pub status: Text,
    pub reason: Text,
    pub message: Text,
    pub age: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Container {
    pub name: Text,
    pub init: bool,
    pub state: Text,
    pub reason: Text,
    pub ready: bool,
    pub restart_count: u32,
    pub image: Text,
    pub image_id: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Accept,
    Defer(Duration),
    Reject,
}
