//! Compact views of cluster objects: only what planning needs.

mod blueprint;
mod claim_size;
mod collection;
mod condition;
mod deletion;
pub(crate) mod excerpt;
mod interner;
mod json;
pub mod keys;
mod meta;
mod node;
mod parts;
mod pod;
mod quantity;
mod reported_size;
mod resources;
mod revision;
mod secure_defaults;
mod size;

use std::sync::Arc;

pub use blueprint::{Blueprint, FailedPodPolicy, PodMetadata, VolumeTemplate};
pub use collection::{Collection, Namespaces};
pub use condition::{Condition, Conditions, Truth, reason, type_};
pub use deletion::Deletion;
pub use interner::Interner;
pub use json::Json;
pub use meta::{Key, Kind, Meta, Owner, Ref, Stamp, Uid, Version};
pub use node::{NodeLabels, NodeTrouble, TroubledNodes};
pub use parts::{NetworkPolicy, Port, Routing, Service, Volume};
pub use pod::{Container, ContainerState, Exit, Phase, Pod};
pub use quantity::Quantity;
pub use resources::{
    Claim, ClaimStatus, EnvVar, Injection, Lifecycle, Network, Pool, PoolStatus, Sandbox, SandboxStatus,
    Shutdown, Template,
};
pub use revision::{Revision, StoredTemplate};
pub use size::{Amounts, Resources, Size};

/// A view of any kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Pod(Arc<Pod>),
    Sandbox(Arc<Sandbox>),
    Template(Arc<Template>),
    Pool(Arc<Pool>),
    Claim(Arc<Claim>),
    Service(Arc<Service>),
    Volume(Arc<Volume>),
    NetworkPolicy(Arc<NetworkPolicy>),
    Revision(Arc<Revision>),
}

/// What every view has.
pub trait View: Clone {
    const KIND: Kind;

    fn meta(&self) -> &Meta;
    fn wrap(view: Arc<Self>) -> Object;
    fn unwrap(object: &Object) -> Option<&Arc<Self>>;

    fn to_ref(&self) -> Ref {
        Ref { kind: Self::KIND, key: self.meta().key.clone() }
    }

    fn owner(&self) -> Owner {
        let meta = self.meta();
        Owner { kind: Self::KIND.name().into(), name: meta.key.name.clone(), uid: meta.uid.clone() }
    }
}

macro_rules! views {
    ($($kind:ident),*) => {
        $(impl View for $kind {
            const KIND: Kind = Kind::$kind;

            fn meta(&self) -> &Meta {
                &self.meta
            }

            fn wrap(view: Arc<Self>) -> Object {
                Object::$kind(view)
            }

            fn unwrap(object: &Object) -> Option<&Arc<Self>> {
                if let Object::$kind(view) = object { Some(view) } else { None }
            }
        }

        impl From<$kind> for Object {
            fn from(view: $kind) -> Object {
                Object::$kind(Arc::new(view))
            }
        })*

        impl Object {
            pub fn kind(&self) -> Kind {
                match self { $(Object::$kind(_) => Kind::$kind),* }
            }

            pub fn meta(&self) -> &Meta {
                match self { $(Object::$kind(view) => &view.meta),* }
            }

            pub fn meta_mut(&mut self) -> &mut Meta {
                match self { $(Object::$kind(view) => &mut Arc::make_mut(view).meta),* }
            }
        }
    };
}

views!(Pod, Sandbox, Template, Pool, Claim, Service, Volume, NetworkPolicy, Revision);

impl Object {
    pub fn to_ref(&self) -> Ref {
        Ref { kind: self.kind(), key: self.meta().key.clone() }
    }
}
