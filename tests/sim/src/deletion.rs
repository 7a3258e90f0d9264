//! How the API server and its garbage collector delete: with finalizers, grace periods and dependants.

use std::sync::Arc;
use std::time::Duration;

use berm_core::view::{Deletion, Meta, Object, Ref};
use berm_core::{Text, Time};

use crate::server::{Change, Server};

/// Someone else's finalizer.
pub const FINALIZER: &str = "example.com/hold";
const POD_GRACE_PERIOD: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

/// What the garbage collector does next to one object.
enum Chore {
    Delete(Propagation),
    Disown,
    RemoveFinalizer,
}

impl Server {
    /// A pod that may be running stays until its node has stopped it. A second delete of anything else
    /// replaces the propagation policy of the first.
    pub fn delete(&mut self, place: &Ref, propagation: Propagation, now: Time) -> Option<Change> {
        let object = self.object(place)?;
        let Meta { uid, deletion, .. } = object.meta().clone();
        let mut due = deletion.as_ref().map_or(now.truncated(), |it| it.due);
        match object {
            Object::Pod(_) if deletion.is_some() => return None,
            Object::Pod(pod) if pod.node.is_some() && !pod.phase.is_finished() => {
                self.stopping.insert(uid.clone());
                due = due + POD_GRACE_PERIOD;
            }
            _ => {}
        }
        let collectors = match propagation {
            Propagation::Background => None,
            Propagation::Foreground => Some(Deletion::FOREGROUND),
            Propagation::Orphan => Some(Deletion::ORPHAN),
        };
        let finalizers = collectors.into_iter().chain(self.held.contains(&uid).then_some(FINALIZER));
        self.go_on(place, Deletion { due, finalizers: finalizers.map(Text::from).collect() })
    }

    /// A terminating pod has stopped, or any other is deleted with no grace period.
    pub fn delete_now(&mut self, place: &Ref, now: Time) -> Option<Change> {
        let Meta { uid, deletion, .. } = self.object(place)?.meta().clone();
        self.stopping.remove(&uid);
        let held = Vec::from_iter(self.held.contains(&uid).then(|| FINALIZER.into()));
        self.go_on(
            place,
            Deletion { due: now.truncated(), finalizers: deletion.map_or(held, |it| it.finalizers.clone()) },
        )
    }

    /// Returns whether [`FINALIZER`] was added. None can be once the deletion has begun.
    pub fn hold(&mut self, place: &Ref) -> bool {
        let meta = self.object(place).map(Object::meta).filter(|meta| !meta.terminating);
        meta.map(|meta| meta.uid.clone()).is_some_and(|uid| self.held.insert(uid))
    }

    pub fn release(&mut self, place: &Ref) -> Option<Change> {
        let uid = self.object(place)?.meta().uid.clone();
        self.held.remove(&uid);
        self.remove_finalizers(place, |it| it == FINALIZER)
    }

    /// The objects on which the garbage collector has work to do.
    pub fn garbage(&self) -> impl Iterator<Item = Ref> {
        self.objects().filter(|object| self.chore(object.meta()).is_some()).map(Object::to_ref)
    }

    pub fn collect(&mut self, place: &Ref, now: Time) -> Option<Change> {
        match self.chore(self.object(place)?.meta())? {
            Chore::Delete(propagation) => self.delete(place, propagation, now),
            Chore::Disown => self.update(place, |object| object.meta_mut().controller = None),
            Chore::RemoveFinalizer => self.remove_finalizers(place, Deletion::is_gc_finalizer),
        }
    }

    fn chore(&self, meta: &Meta) -> Option<Chore> {
        let has_dependants = || self.objects().any(|it| it.meta().is_controlled_by(meta));
        if meta.is_being_collected() && !has_dependants() {
            return Some(Chore::RemoveFinalizer);
        }
        let owner = meta.controller.as_ref()?;
        match self.objects().map(Object::meta).find(|it| it.uid == owner.uid).map(|it| it.deletion.as_ref()) {
            Some(Some(deletion)) if deletion.has(Deletion::ORPHAN) => Some(Chore::Disown),
            _ if meta.terminating => None,
            Some(Some(deletion)) if deletion.has(Deletion::FOREGROUND) && has_dependants() => {
                Some(Chore::Delete(Propagation::Foreground))
            }
            Some(Some(deletion)) if deletion.has(Deletion::FOREGROUND) => {
                Some(Chore::Delete(Propagation::Background))
            }
            None => Some(Chore::Delete(Propagation::Background)),
            Some(_) => None,
        }
    }

    fn remove_finalizers(&mut self, place: &Ref, is_removed: fn(&str) -> bool) -> Option<Change> {
        let mut deletion = Deletion::clone(self.object(place)?.meta().deletion.as_ref()?);
        deletion.finalizers.retain(|it| !is_removed(it));
        self.go_on(place, deletion)
    }

    /// Removes the object, unless something still holds it.
    fn go_on(&mut self, place: &Ref, deletion: Deletion) -> Option<Change> {
        if deletion.finalizers.is_empty() && !self.stopping.contains(&self.object(place)?.meta().uid) {
            return self.remove(place);
        }
        self.update(place, |object| {
            let meta = object.meta_mut();
            (meta.terminating, meta.deletion) = (true, Some(Arc::new(deletion)));
        })
    }
}
