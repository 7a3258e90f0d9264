//! Stands in for the API server and its garbage collector. A deleted object is gone at once.

mod apply;

use std::collections::BTreeMap;

use crate::api::{Call, Observation, Outcome, Verb};
use crate::cache::is_watched;
use crate::view::{Meta, Object, Ref, Uid, Version};
use crate::{Event, Time};

#[derive(Clone, Default)]
pub struct Overlay {
    /// `None` is a place that is known to be empty.
    places: BTreeMap<Ref, Option<Object>>,
    /// No lower than any version that the core has seen.
    version: Version,
}

impl Overlay {
    pub fn listed(&mut self, as_of: Version, objects: &[Object]) {
        self.version = self.version.max(as_of);
        self.places.extend(objects.iter().map(|object| (object.to_ref(), Some(object.clone()))));
    }

    pub fn knows(&self, place: &Ref) -> bool {
        self.places.contains_key(place)
    }

    pub fn get(&self, place: &Ref) -> Option<&Object> {
        self.places.get(place)?.as_ref()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.places.values().flatten()
    }

    /// Empties a place, and keeps no record of it.
    pub fn forget(&mut self, place: &Ref) -> Option<Event> {
        let watched = self.found(place, None);
        self.places.remove(place);
        watched
    }

    /// Records what is in a place, and returns what a watch would say of that.
    pub fn found(&mut self, place: &Ref, mut object: Option<Object>) -> Option<Event> {
        self.version.0 += 1;
        object.iter_mut().for_each(|object| object.meta_mut().version = self.version);
        let old = self.places.insert(place.clone(), object.clone()).flatten();
        let seen = Observation { as_of: self.version, object: object.filter(is_watched) };
        (seen.object.is_some() || old.as_ref().is_some_and(is_watched))
            .then(|| Event::Watched(place.clone(), seen))
    }

    /// The reply to a call, and the watch event that follows from it.
    pub fn serve(&mut self, call: &Call, now: Time) -> (Outcome, Option<Event>) {
        let (uid, version) = call.preconditions();
        let is_meant = |meta: &Meta| uid == Some(&meta.uid) && version.is_none_or(|it| it == meta.version);
        let next = match (&call.verb, self.get(&call.target).cloned()) {
            (Verb::Read, object) => {
                return (Outcome::Done(Some(Observation { as_of: self.version, object })), None);
            }
            (Verb::Create(draft), None) => {
                let mut object = draft.to_object(&call.target.key);
                let meta = object.meta_mut();
                meta.uid = Uid(format!("not-yet-assigned-{}", self.version.0).into());
                (meta.generation, meta.created) = (1, now.truncated());
                Some(object)
            }
            (Verb::Delete(..), Some(object)) if is_meant(object.meta()) => None,
            (verb, Some(object)) if is_meant(object.meta()) => {
                let mut patched = object.clone();
                verb.apply_to(&mut patched);
                if patched == object {
                    return (Outcome::Done(Some(object.into())), None);
                }
                patched.meta_mut().generation += u64::from(changes_spec(verb));
                Some(patched)
            }
            _ => return (Outcome::Conflict, None),
        };
        let watched = self.found(&call.target, next);
        (Outcome::Done(self.get(&call.target).cloned().map(Observation::from)), watched)
    }

    /// Removes all that `owner` controlled, directly or not, and returns each with its watch event.
    pub fn collect_garbage(&mut self, owner: &Meta) -> Vec<(Ref, Option<Event>)> {
        let dependants = self.objects().filter(|object| object.meta().is_controlled_by(owner));
        let mut gone = Vec::new();
        for object in Vec::from_iter(dependants.cloned()) {
            gone.push((object.to_ref(), self.found(&object.to_ref(), None)));
            gone.extend(self.collect_garbage(object.meta()));
        }
        gone
    }
}

fn changes_spec(verb: &Verb) -> bool {
    match verb {
        Verb::Edit(_, edit) => {
            !edit.pod_labels.is_empty() || !edit.pod_annotations.is_empty() || edit.pod_spec.is_some()
        }
        Verb::Resize(..) | Verb::Repair(..) => true,
        Verb::Read | Verb::Create(_) | Verb::SetStatus(..) | Verb::Delete(..) => false,
    }
}
