//! What users do.

use std::sync::{Arc, LazyLock};

use berm_core::keys::{annotation, label};
use berm_core::view::{
    Blueprint, Claim, Json, Key, Kind, Meta, Network, Object, Pod, Pool, Ref, Sandbox, Size, Template,
};
use berm_core::{Text, Time};
use serde_json::{Value, json};

use crate::deletion::Propagation;
use crate::server::{Change, Server};
use crate::settings::{LEGACY_POD, Relic, Setting};

pub const POOL: &str = "pool";
pub const TEMPLATE: &str = "template";
pub const OTHER_TEMPLATE: &str = "other";

pub fn place(kind: Kind, name: &str) -> Ref {
    Ref::new(kind, Key { namespace: "default".into(), name: name.into() })
}

/// Stands for a pod spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Image {
    One,
    Other,
    /// The API server takes the Sandbox, and refuses its pod.
    InvalidPod,
    /// The API server refuses the Sandbox.
    InvalidSandbox,
}

static SPECS: LazyLock<[(Image, Json); 4]> = LazyLock::new(|| {
    let containers = [
        (Image::One, containers("one", 1)),
        (Image::Other, containers("other", 1)),
        (Image::InvalidPod, json!([{"name": "Not A Name", "image": "one"}])),
        (Image::InvalidSandbox, json!("not a list")),
    ];
    containers.map(|(image, containers)| (image, spec(containers)))
});

fn containers(image: &str, cpus: u32) -> Value {
    json!([{"name": "main", "image": image, "resources": {"requests": {"cpu": cpus.to_string()}}}])
}

fn spec(containers: Value) -> Json {
    Json::new([("containers".into(), containers)].into_iter().collect())
}

pub fn with_cpus(cpus: u32) -> Json {
    spec(containers("one", cpus))
}

impl Image {
    pub fn of(spec: &Json) -> Image {
        let find = |spec: &Json| SPECS.iter().find(|(_, known)| known == spec).map(|(image, _)| *image);
        // A pod also has its Sandbox's volumes, and a policy may have sized either.
        find(spec).unwrap_or_else(|| match spec.to_map().remove("containers").unwrap_or_default() {
            containers if containers[0]["name"] == "Not A Name" => Image::InvalidPod,
            containers if containers[0]["image"] == "other" => Image::Other,
            _ => Image::One,
        })
    }

    pub fn is_valid(self) -> bool {
        matches!(self, Image::One | Image::Other)
    }

    pub fn blueprint(self) -> Blueprint {
        Blueprint { pod_spec: SPECS[self as usize].1.clone(), ..Blueprint::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum User {
    CreateClaim(Text),
    CreateSessionClaim(Text),
    AskForSession(Text),
    CreateSandbox(Text),
    CreateStrangerPod(Text),
    CreateAdoptablePod(Text),
    /// Creates the pool if it is missing.
    ScalePool(u32),
    LimitPool(u32),
    /// Edits the pool's template, or creates it if it is missing.
    EditTemplate(Image),
    EditSandbox(Text, Image),
    /// Opts in, and asks for this many CPUs.
    Resize(Text, u32),
    Suspend(Text),
    Resume(Text),
    /// Changes `berm.dev/retry`.
    AskForRetry(Ref),
    /// Changes only the resourceVersion, as far as Berm cares.
    Annotate(Ref),
    /// Takes a pod out of Berm's watch.
    StripLabels(Text),
    /// Makes the spec unreadable, or readable again.
    Garble(Ref),
    Delete(Ref),
    Set(Ref, Setting),
    Plant(Relic),
}

impl User {
    pub(crate) fn apply(&self, server: &mut Server, now: Time) -> Option<Change> {
        let meta = |name: &str| Meta { key: place(Kind::Pod, name).key, ..Meta::default() };
        match self {
            User::CreateClaim(name) => {
                server.create(Claim { meta: meta(name), pool: POOL.into(), ..Claim::default() }.into(), now)
            }
            User::CreateSessionClaim(name) => {
                let meta = Meta { annotations: flag(annotation::SESSION), ..meta(name) };
                server.create(Claim { meta, pool: POOL.into(), ..Claim::default() }.into(), now)
            }
            User::AskForSession(name) => {
                annotate(server, &place(Kind::Claim, name), annotation::SESSION, true)
            }
            User::Resize(name, cpus) => edit(server, name, |it| {
                it.meta.annotations.insert(annotation::RESIZE.into(), "in-place".into());
                it.blueprint.pod_spec = with_cpus(*cpus);
            }),
            User::CreateSandbox(name) => {
                let sandbox =
                    Sandbox { meta: meta(name), blueprint: Image::One.blueprint(), ..Sandbox::default() };
                server.create(sandbox.into(), now)
            }
            User::CreateStrangerPod(name) => {
                server.create(Pod { meta: meta(name), ..Pod::default() }.into(), now)
            }
            User::CreateAdoptablePod(name) => {
                let meta = Meta { labels: flag(label::ADOPTABLE), ..meta(name) };
                server.create(
                    Pod { meta, size: Size::of_spec(&with_cpus(1)), tcp_ports: vec![80], ..Pod::default() }
                        .into(),
                    now,
                )
            }
            User::ScalePool(replicas) => {
                let pool = Pool {
                    meta: meta(POOL),
                    replicas: *replicas,
                    template: TEMPLATE.into(),
                    ..Pool::default()
                };
                server.create(pool.into(), now).or_else(|| {
                    server.update(&place(Kind::Pool, POOL), |object| {
                        if let Object::Pool(pool) = object {
                            Arc::make_mut(pool).replicas = *replicas;
                        }
                    })
                })
            }
            User::LimitPool(limit) => {
                annotate(server, &place(Kind::Pool, POOL), annotation::MAX_REPLICAS, *limit)
            }
            User::EditTemplate(image) => {
                let name = server.all::<Pool>().next().map_or(TEMPLATE.into(), |pool| pool.template.clone());
                let template = Template {
                    meta: meta(&name),
                    blueprint: image.blueprint(),
                    network: Network::Unmanaged,
                    ..Template::default()
                };
                server.create(template.into(), now).or_else(|| {
                    server.update(&place(Kind::Template, &name), |object| {
                        if let Object::Template(template) = object {
                            Arc::make_mut(template).blueprint.pod_spec = image.blueprint().pod_spec;
                        }
                    })
                })
            }
            User::EditSandbox(name, image) => {
                edit(server, name, |it| it.blueprint.pod_spec = image.blueprint().pod_spec)
            }
            User::Suspend(name) => edit(server, name, |it| it.suspended = true),
            User::Resume(name) => edit(server, name, |it| it.suspended = false),
            User::AskForRetry(place) => {
                annotate(server, place, annotation::RETRY, server.version(place.kind).0)
            }
            User::Annotate(place) => annotate(server, place, "note", server.version(place.kind).0),
            // Nothing could find a second pod that has neither the label nor the name.
            User::StripLabels(_) if server.object(&place(Kind::Pod, LEGACY_POD)).is_some() => None,
            User::StripLabels(name) => {
                server.update(&place(Kind::Pod, name), |pod| pod.meta_mut().labels.clear())
            }
            User::Garble(place) => server.update(place, |object| {
                let parse_error = &mut object.meta_mut().parse_error;
                *parse_error = parse_error.is_none().then(|| "garbled".into());
            }),
            User::Set(place, setting) => server.update(place, |object| setting.apply(object, now)),
            User::Plant(relic) => relic.plant(server, now),
            User::Delete(place) => server.delete(place, Propagation::Background, now),
        }
    }
}

fn annotate(server: &mut Server, place: &Ref, key: &str, value: impl ToString) -> Option<Change> {
    server.update(place, |object| {
        drop(object.meta_mut().annotations.insert(key.into(), value.to_string().into()))
    })
}

fn edit(server: &mut Server, name: &str, change: impl FnOnce(&mut Sandbox)) -> Option<Change> {
    server.update(&place(Kind::Sandbox, name), |object| {
        if let Object::Sandbox(sandbox) = object {
            change(Arc::make_mut(sandbox));
        }
    })
}

fn flag(key: &str) -> berm_core::Labels {
    berm_core::Labels::from_iter([(key.into(), "true".into())])
}
