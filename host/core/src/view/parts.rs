//! The objects that Berm keeps beside a pod.

use super::{Json, Meta};
use crate::{Labels, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Service {
    pub meta: Meta,
    pub headless: bool,
    pub routing: Routing,
}

/// The part of a Service's spec that Berm keeps in repair.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Routing {
    pub selector: Labels,
    pub ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Port {
    pub name: Text,
    pub number: u16,
    pub protocol: Text,
    /// A number, or the name of a container's port.
    pub target: Text,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Volume {
    pub meta: Meta,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NetworkPolicy {
    pub meta: Meta,
    pub spec: Json,
}
