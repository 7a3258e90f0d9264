//! A model of the API server. A test in `host/cluster` holds it against the real one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use berm_core::api::{Call, Draft, DraftSpec, Observation, Outcome, Refusal, RefusalKind, Verb};
use berm_core::view::{Key, Kind, Meta, Object, Pod, Ref, Sandbox, Size, TroubledNodes, Uid, Version, View};
use berm_core::{Event, Page, Time};

use crate::admission::{self, Admission};
use crate::deletion::Propagation;
use crate::users::Image;

/// Small enough for a short history to break a list off.
const PAGE_SIZE: usize = 2;

#[derive(Clone, Debug, Default, Hash)]
pub struct Server {
    objects: BTreeMap<Ref, Object>,
    /// A counter for each kind, and UIDs by name, so that unrelated writes commute.
    versions: [u64; Kind::ALL.len()],
    births: BTreeMap<Ref, u32>,
    pub admission: Admission,
    /// The most pods that may be unfinished.
    pub quota: Option<usize>,
    /// The objects that have someone's finalizer.
    pub(crate) held: BTreeSet<Uid>,
    /// The pods that wait for their node to stop them, and those whose node never will.
    pub(crate) stopping: BTreeSet<Uid>,
    pub(crate) lost: BTreeSet<Uid>,
    /// None until a node has been in trouble.
    pub(crate) nodes: Option<TroubledNodes>,
    /// In seconds.
    pub(crate) node_clock_offset: i64,
}

/// One committed write.
#[derive(Clone, Debug)]
pub struct Change {
    pub place: Ref,
    pub old: Option<Object>,
    pub new: Option<Object>,
    as_of: Version,
}

impl Change {
    pub fn of<T: View>(&self) -> (Option<&T>, Option<&T>) {
        (view(&self.old), view(&self.new))
    }

    /// What a watch tells of it. An object that leaves the watch's selector seems deleted.
    pub fn observation(&self) -> Option<Observation> {
        let object = self.new.clone().filter(is_selected);
        (object.is_some() || self.old.as_ref().is_some_and(is_selected))
            .then_some(Observation { as_of: self.as_of, object })
    }
}

fn view<T: View>(object: &Option<Object>) -> Option<&T> {
    object.as_ref().and_then(T::unwrap).map(AsRef::as_ref)
}

fn is_selected(object: &Object) -> bool {
    object.kind().watched_label().is_none_or(|key| object.meta().label(key).is_some())
}

impl Server {
    pub fn object(&self, place: &Ref) -> Option<&Object> {
        self.objects.get(place)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    pub fn get<T: View>(&self, key: &Key) -> Option<&T> {
        self.object(&Ref::new(T::KIND, key.clone())).and_then(T::unwrap).map(AsRef::as_ref)
    }

    pub fn all<T: View + 'static>(&self) -> impl Iterator<Item = &T> {
        let of_kind = self.objects.range(Ref::new(T::KIND, Key::default())..);
        of_kind.map_while(|(_, object)| T::unwrap(object)).map(AsRef::as_ref)
    }

    pub fn sandboxes_of<'a>(&'a self, owner: &'a Meta) -> impl Iterator<Item = &'a Sandbox> {
        self.all::<Sandbox>().filter(|sandbox| sandbox.meta.is_controlled_by(owner))
    }

    pub fn pods_of<'a>(&'a self, owner: &'a Meta) -> impl Iterator<Item = &'a Pod> {
        self.all::<Pod>().filter(|pod| pod.meta.is_controlled_by(owner))
    }

    pub fn version(&self, kind: Kind) -> Version {
        Version(self.versions[kind as usize])
    }

    /// A list as a watcher gets it.
    pub fn pages(&self, kind: Kind) -> VecDeque<Event> {
        let (as_of, mut objects, mut pages) = (self.version(kind), self.list(kind), VecDeque::new());
        while objects.len() > PAGE_SIZE {
            let objects = objects.drain(..PAGE_SIZE).collect();
            pages.push_back(Event::Paged(Page { collection: kind.into(), as_of, objects }));
        }
        pages.push_back(Event::Listed(Page { collection: kind.into(), as_of, objects }));
        pages
    }

    pub fn list(&self, kind: Kind) -> Vec<Object> {
        self.objects().filter(|object| object.kind() == kind && is_selected(object)).cloned().collect()
    }

    pub fn serve(&mut self, call: &Call, now: Time) -> (Outcome, Option<Change>) {
        let (place, (uid, version)) = (&call.target, call.preconditions());
        let is_intended = self.object(place).map(Object::meta).is_some_and(|meta| {
            uid.is_none_or(|uid| *uid == meta.uid) && version.is_none_or(|version| version == meta.version)
        });
        let refused = |kind| (Outcome::Refused(Refusal { kind, message: "refused".into() }), None);
        let invalid = || refused(RefusalKind::Invalid);
        if let Some(kind) = self.refusal(call).filter(|_| uid.is_none() || is_intended) {
            return refused(kind);
        }
        let mutates = self.mutates(call);
        let admitted = |mut object: Object| {
            if mutates {
                admission::mutate(&mut object);
            }
            object
        };
        let change = match &call.verb {
            Verb::Read => {
                let observation =
                    Observation { as_of: self.version(place.kind), object: self.object(place).cloned() };
                return (Outcome::Done(Some(observation)), None);
            }
            Verb::Create(draft) if is_invalid(draft) => return invalid(),
            Verb::Create(_) if place.kind == Kind::Pod && self.is_quota_full() => {
                return refused(RefusalKind::Quota);
            }
            Verb::Create(draft) => match self.create(admitted(drafted(&place.key, draft)), now) {
                None => return (Outcome::Conflict, None),
                created => created,
            },
            _ if !is_intended => return (Outcome::Conflict, None),
            Verb::Resize(_, to)
                if self.get::<Pod>(&place.key).is_some_and(|pod| changes_qos(&pod.size, &to.containers)) =>
            {
                return invalid();
            }
            Verb::Edit(..) | Verb::SetStatus(..) | Verb::Resize(..) | Verb::Repair(..) => {
                self.update(place, |object| {
                    call.verb.apply_to(object);
                    *object = admitted(object.clone());
                })
            }
            Verb::Delete(..) => {
                let propagation =
                    if call.foreground { Propagation::Foreground } else { Propagation::Background };
                return (Outcome::Done(None), self.delete(place, propagation, now));
            }
        };
        (Outcome::Done(self.object(place).cloned().map(Observation::from)), change)
    }

    /// None if the name is taken.
    pub fn create(&mut self, mut object: Object, now: Time) -> Option<Change> {
        let place = object.to_ref();
        if self.objects.contains_key(&place) {
            return None;
        }
        let births = self.births.entry(place.clone()).or_default();
        *births += 1;
        let meta = object.meta_mut();
        meta.uid = Uid(format!("{:?}-{}#{births}", place.kind, place.key.name).into());
        (meta.generation, meta.created) = (1, now.truncated());
        Some(self.commit(place, Some(object)))
    }

    /// None if it changes nothing, and then the version stays.
    pub fn update(&mut self, place: &Ref, edit: impl FnOnce(&mut Object)) -> Option<Change> {
        let old = self.objects.get(place)?;
        let mut new = old.clone();
        edit(&mut new);
        if new == *old {
            return None;
        }
        if !same_spec(old, &new) || old.meta().terminating != new.meta().terminating {
            new.meta_mut().generation += 1;
        }
        Some(self.commit(place.clone(), Some(new)))
    }

    pub fn remove(&mut self, place: &Ref) -> Option<Change> {
        self.objects.contains_key(place).then(|| self.commit(place.clone(), None))
    }

    fn commit(&mut self, place: Ref, mut new: Option<Object>) -> Change {
        self.versions[place.kind as usize] += 1;
        let as_of = self.version(place.kind);
        let old = match &mut new {
            Some(object) => {
                object.meta_mut().version = as_of;
                self.objects.insert(place.clone(), object.clone())
            }
            None => self.objects.remove(&place),
        };
        Change { place, old, new, as_of }
    }
}

/// A pod that asks for no CPU at all is of another class.
pub fn changes_qos(from: &Size, to: &Size) -> bool {
    let asks = |size: &Size| {
        size.0.values().any(|it| it.requests.cpu.as_ref().is_some_and(|cpu| cpu.as_str() != "0"))
    };
    asks(from) != asks(to)
}

fn is_invalid(draft: &Draft) -> bool {
    match &draft.spec {
        DraftSpec::Pod(spec) => Image::of(spec) == Image::InvalidPod,
        DraftSpec::Sandbox(blueprint) => Image::of(&blueprint.pod_spec) == Image::InvalidSandbox,
        DraftSpec::Service(_)
        | DraftSpec::Volume(_)
        | DraftSpec::NetworkPolicy(_)
        | DraftSpec::Revision { .. } => false,
    }
}

fn drafted(key: &Key, draft: &Draft) -> Object {
    let mut object = draft.to_object(key);
    if let Object::Pod(pod) = &mut object {
        Arc::make_mut(pod).tcp_ports = vec![80];
    }
    object
}

fn same_spec(old: &Object, new: &Object) -> bool {
    old.meta().parse_error == new.meta().parse_error
        && match (old, new) {
            (Object::Sandbox(a), Object::Sandbox(b)) => {
                (&a.blueprint, a.suspended, a.lifecycle) == (&b.blueprint, b.suspended, b.lifecycle)
            }
            (Object::Template(a), Object::Template(b)) => {
                (&a.blueprint, &a.network) == (&b.blueprint, &b.network)
            }
            (Object::Pool(a), Object::Pool(b)) => {
                (a.replicas, a.recreates, &a.template) == (b.replicas, b.recreates, &b.template)
            }
            (Object::Claim(a), Object::Claim(b)) => {
                (a.lifecycle, &a.pod_metadata, &a.env) == (b.lifecycle, &b.pod_metadata, &b.env)
            }
            (Object::Pod(a), Object::Pod(b)) => a.size == b.size,
            _ => true,
        }
}
