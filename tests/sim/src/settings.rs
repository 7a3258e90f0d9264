//! What users set beyond the pod, and what others leave lying around.

use std::sync::Arc;
use std::time::Duration;

use berm_core::keys::{annotation, label};
use berm_core::view::{
    Blueprint, EnvVar, Json, Kind, Lifecycle, Meta, Network, NetworkPolicy, Object, Pod, Ref, Routing,
    Sandbox, Service, Shutdown, Size, View, Volume, VolumeTemplate,
};
use berm_core::{Labels, Time, name_hash};

use crate::server::{Change, Server};
use crate::users::{Image, POOL, TEMPLATE, place};

pub const ALLOWED_LABEL: &str = "sandbox.users.io/team";
pub const FORBIDDEN_LABEL: &str = "team";

/// One that does not suit the object changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    /// A Sandbox takes it only while it has no status, as if it were created with it.
    Volume,
    Retain(bool),
    Service(Option<bool>),
    NetworkPolicy(bool),
    /// In seconds from now.
    Deadline(Option<u64>, Shutdown),
    Ttl(Option<u64>),
    PodLabel(Option<&'static str>),
    /// The template allows none.
    Env(bool),
    Recreate(bool),
    /// With this surge. None takes the annotation off.
    Gradual(Option<u32>),
    /// The pool names this template.
    TemplateRef(&'static str),
    /// As `kubectl replace` does to a pool, or a careless user to a revision.
    LoseWhatBermAdded,
    /// A note on its pod or Sandbox, as an older controller would leave.
    LegacyName(&'static str),
    /// None takes it off.
    Annotation(&'static str, Option<&'static str>),
    /// Someone spoils a Service or a NetworkPolicy.
    Drift,
}

impl Setting {
    pub(crate) fn apply(self, object: &mut Object, now: Time) {
        let is_new = !matches!(object, Object::Sandbox(it) if !it.status.conditions.0.is_empty());
        match (self, object) {
            (Setting::Volume, _) if !is_new => {}
            (Setting::Volume | Setting::Retain(_) | Setting::Service(_), Object::Template(it)) => {
                self.equip(&mut Arc::make_mut(it).blueprint)
            }
            (Setting::Volume, Object::Sandbox(it)) if it.meta.controller.is_some() => {}
            (Setting::Volume | Setting::Retain(_) | Setting::Service(_), Object::Sandbox(it)) => {
                self.equip(&mut Arc::make_mut(it).blueprint)
            }
            (Setting::NetworkPolicy(managed), Object::Template(it)) => {
                Arc::make_mut(it).network = if managed { Network::Standard } else { Network::Unmanaged };
            }
            (Setting::Deadline(after, policy), object) => {
                let lifecycle: &mut Lifecycle = match object {
                    Object::Sandbox(it) => &mut Arc::make_mut(it).lifecycle,
                    Object::Claim(it) => &mut Arc::make_mut(it).lifecycle,
                    _ => return,
                };
                (lifecycle.shutdown_time, lifecycle.policy) =
                    (after.map(|it| now + Duration::from_secs(it)), policy);
            }
            (Setting::Ttl(ttl), Object::Claim(it)) => {
                Arc::make_mut(it).lifecycle.ttl_after_finished = ttl.map(Duration::from_secs)
            }
            (Setting::PodLabel(key), Object::Claim(it)) => {
                Arc::make_mut(it).pod_metadata.labels =
                    Labels::from_iter(key.map(|key| (key.into(), "a".into())));
            }
            (Setting::Env(any), Object::Claim(it)) => {
                Arc::make_mut(it).env = Vec::from_iter(any.then(EnvVar::default))
            }
            (Setting::Recreate(recreates), Object::Pool(it)) => Arc::make_mut(it).recreates = recreates,
            (Setting::Gradual(surge), object @ Object::Pool(_)) => {
                let annotations = &mut object.meta_mut().annotations;
                annotations.remove(annotation::ROLLOUT);
                if let Some(surge) = surge {
                    annotations.insert(annotation::ROLLOUT.into(), "gradual".into());
                    annotations.insert(annotation::ROLLOUT_SURGE.into(), surge.to_string().into());
                }
            }
            (Setting::TemplateRef(name), Object::Pool(it)) => Arc::make_mut(it).template = name.into(),
            (Setting::LoseWhatBermAdded, Object::Pool(it)) => {
                drop(Arc::make_mut(it).meta.annotations.remove(annotation::ROLLOUT_STATUS))
            }
            (Setting::LoseWhatBermAdded, Object::Revision(it)) => Arc::make_mut(it).meta.labels.clear(),
            (Setting::LegacyName(name), object @ (Object::Sandbox(_) | Object::Claim(_))) => {
                let key = if object.kind() == Kind::Claim {
                    annotation::SANDBOX_NAME
                } else {
                    annotation::POD_NAME
                };
                object.meta_mut().annotations.insert(key.into(), name.into());
            }
            (Setting::Annotation(key, value), object) => {
                let annotations = &mut object.meta_mut().annotations;
                annotations.remove(key);
                annotations.extend(value.map(|value| (key.into(), value.into())));
            }
            (Setting::Drift, Object::Service(it)) => Arc::make_mut(it).routing = Routing::default(),
            (Setting::Drift, Object::NetworkPolicy(it)) => Arc::make_mut(it).spec = Json::default(),
            _ => {}
        }
    }

    fn equip(self, blueprint: &mut Blueprint) {
        match self {
            Setting::Retain(retains) => blueprint.retains_volumes = retains,
            Setting::Service(service) => blueprint.service = service,
            _ => {
                blueprint.volumes = vec![VolumeTemplate { name: "data".into(), ..VolumeTemplate::default() }]
            }
        }
    }
}

pub fn volume_place(sandbox: &str) -> Ref {
    place(Kind::Volume, &format!("data-{sandbox}"))
}

/// An object that Berm did not create, and has to reckon with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relic {
    Volume {
        of: &'static str,
        adoptable: bool,
    },
    Service {
        of: &'static str,
        adoptable: bool,
    },
    NetworkPolicy,
    /// A pod that the Sandbox controls under another name.
    LegacyPod {
        of: &'static str,
    },
    OwnerlessMember,
}

pub const LEGACY_POD: &str = "legacy";

impl Relic {
    pub(crate) fn plant(self, server: &mut Server, now: Time) -> Option<Change> {
        let meta = |place: Ref, labels: &[(&str, &str)]| Meta {
            key: place.key,
            labels: labels.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            ..Meta::default()
        };
        let invitation = |adoptable: bool| &[(label::ADOPTABLE, "true")][..adoptable.into()];
        let object: Object = match self {
            Relic::Volume { of, adoptable } => {
                Volume { meta: meta(volume_place(of), invitation(adoptable)) }.into()
            }
            Relic::Service { of, adoptable } => Service {
                meta: meta(place(Kind::Service, of), invitation(adoptable)),
                headless: true,
                ..Service::default()
            }
            .into(),
            Relic::NetworkPolicy => {
                let meta = meta(place(Kind::NetworkPolicy, &format!("{TEMPLATE}-network-policy")), &[]);
                NetworkPolicy { meta, ..NetworkPolicy::default() }.into()
            }
            Relic::LegacyPod { .. }
                if server.all::<Pod>().any(|pod| pod.meta.label(label::NAME_HASH).is_none()) =>
            {
                return None;
            }
            Relic::LegacyPod { of } => {
                let owner = server.get::<Sandbox>(&place(Kind::Sandbox, of).key)?;
                let meta = meta(place(Kind::Pod, LEGACY_POD), &[(label::NAME_HASH, &name_hash(of))]);
                let size = Size::of_spec(&Image::One.blueprint().pod_spec);
                Pod {
                    meta: Meta { controller: Some(owner.owner()), has_dated_owner: true, ..meta },
                    size,
                    tcp_ports: vec![80],
                    ..Pod::default()
                }
                .into()
            }
            Relic::OwnerlessMember => {
                let labels =
                    [(label::POOL, &*name_hash(POOL)), (label::TEMPLATE_REF_HASH, &name_hash(TEMPLATE))];
                Sandbox {
                    meta: meta(place(Kind::Sandbox, "stray"), &labels),
                    blueprint: Image::One.blueprint(),
                    ..Sandbox::default()
                }
                .into()
            }
        };
        server.create(object, now)
    }
}
