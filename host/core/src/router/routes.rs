//! Which pod answers for each Sandbox, as the watches have it.

use std::collections::{BTreeMap, BTreeSet};

use super::Refusal;
use crate::status::SandboxState;
use crate::view::{Collection, Key, Kind, Object, Phase, Pod, Sandbox, Uid, Version, type_};
use crate::{Event, Page, Text, Time};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    Forward(Target),
    /// Until the Sandbox is next [`Affected`].
    Hold,
    Refuse(Refusal),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub pod: Uid,
    pub address: Text,
    pub ready_since: Time,
}

#[derive(Debug, PartialEq)]
pub enum Affected {
    Everything,
    Sandboxes(Vec<(Uid, Key)>),
}

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Routes {
    /// Those whose first list has yet to end.
    unlisted: BTreeSet<Collection>,
    /// The lists that have begun. Only a whole one shows who else has an address.
    pages: BTreeMap<Collection, (Version, Vec<Object>)>,
    sandboxes: BTreeMap<Key, Entry>,
    /// The address of each pod that has one and has not ended.
    pods: BTreeMap<Key, Text>,
    holders: BTreeMap<Text, Vec<Holder>>,
}

#[derive(Clone, Debug, Hash)]
struct Entry {
    uid: Uid,
    version: Version,
    state: State,
}

#[derive(Clone, Debug, Hash)]
enum State {
    Serving {
        address: Text,
        since: Time,
    },
    Draining,
    /// It is starting, asleep, or waits for its pod to recover.
    Coming,
    Refused(Refusal),
}

/// A pod that says that it has an address.
#[derive(Clone, Debug, Hash)]
struct Holder {
    key: Key,
    uid: Uid,
    sandbox: Option<(Uid, Key)>,
    is_running: bool,
    host_network: bool,
}

impl Entry {
    fn of(sandbox: &Sandbox) -> Entry {
        Entry { uid: sandbox.meta.uid.clone(), version: sandbox.meta.version, state: State::of(sandbox) }
    }
}

impl State {
    fn of(sandbox: &Sandbox) -> State {
        use SandboxState::*;
        let status = &sandbox.status;
        match sandbox.state() {
            _ if sandbox.meta.terminating => State::Refused(Refusal::Unknown),
            _ if sandbox.meta.controller_of(Kind::Pool).is_some() => State::Refused(Refusal::Unclaimed),
            Expired => State::Refused(Refusal::Expired),
            _ if sandbox.suspended => State::Refused(Refusal::Suspended),
            Ready if status.conditions.is_draining() => State::Draining,
            Ready => match status.pod_ips.first().zip(status.conditions.get(type_::READY)) {
                Some((address, ready)) => State::Serving { address: address.clone(), since: ready.since },
                None => State::Coming,
            },
            RolledBack => State::Refused(Refusal::RolledBack),
            PodEnded => State::Refused(Refusal::Finished),
            Invalid | MultiplePods => State::Refused(Refusal::Invalid),
            Unreported | Pending | Suspending | Suspended | Asleep | Foreign => State::Coming,
        }
    }
}

impl Routes {
    pub fn new(collections: impl IntoIterator<Item = Collection>) -> Routes {
        Routes { unlisted: collections.into_iter().collect(), ..Routes::default() }
    }

    pub fn has_listed(&self) -> bool {
        self.unlisted.is_empty()
    }

    pub fn observe(&mut self, event: Event) -> Affected {
        match event {
            Event::Paged(page) => {
                self.keep(page);
                Affected::Sandboxes(Vec::new())
            }
            Event::Listed(last) => {
                let collection = last.collection.clone();
                self.keep(last);
                self.end_list(&collection);
                Affected::Everything
            }
            Event::Watched(place, seen) => {
                Affected::Sandboxes(self.put(place.kind, &place.key, seen.object.as_ref()))
            }
            _ => Affected::Sandboxes(Vec::new()),
        }
    }

    fn keep(&mut self, Page { collection, as_of, objects }: Page) {
        let (version, kept) = self.pages.entry(collection).or_default();
        if std::mem::replace(version, as_of) != as_of {
            kept.clear();
        }
        kept.extend(objects);
    }

    fn end_list(&mut self, collection: &Collection) {
        let is_kept = |key: &Key| !collection.covers(&key.namespace);
        if collection.kind == Kind::Sandbox {
            self.sandboxes.retain(|key, _| is_kept(key));
        } else {
            self.pods.retain(|key, _| is_kept(key));
            self.holders.values_mut().for_each(|holders| holders.retain(|it| is_kept(&it.key)));
            self.holders.retain(|_, holders| !holders.is_empty());
        }
        let (_, objects) = self.pages.remove(collection).unwrap_or_default();
        objects.iter().for_each(|it| drop(self.put(collection.kind, &it.meta().key, Some(it))));
        self.unlisted.remove(collection);
    }

    fn put(&mut self, kind: Kind, key: &Key, object: Option<&Object>) -> Vec<(Uid, Key)> {
        match (kind, object) {
            (_, Some(Object::Sandbox(sandbox))) => self.put_sandbox(key, Some(sandbox)),
            (_, Some(Object::Pod(pod))) => self.put_pod(key, Some(pod)),
            (Kind::Sandbox, _) => self.put_sandbox(key, None),
            _ => self.put_pod(key, None),
        }
    }

    fn put_sandbox(&mut self, key: &Key, sandbox: Option<&Sandbox>) -> Vec<(Uid, Key)> {
        let all = &mut self.sandboxes;
        let old = match sandbox {
            Some(sandbox) => all.insert(key.clone(), Entry::of(sandbox)),
            None => all.remove(key),
        };
        let uids = old.map(|it| it.uid).into_iter().chain(sandbox.map(|it| it.meta.uid.clone()));
        uids.map(|uid| (uid, key.clone())).collect()
    }

    fn put_pod(&mut self, key: &Key, pod: Option<&Pod>) -> Vec<(Uid, Key)> {
        let (pods, mut affected) = (&mut self.pods, Vec::new());
        if let Some(address) = pods.remove(key)
            && let Some(mut holders) = self.holders.remove(&address)
        {
            holders.retain(|it| it.key != *key);
            // Every pod on a node's network has the node's address, and none of them gets a request.
            affected.extend(holders.iter().filter(|it| !it.host_network).filter_map(|it| it.sandbox.clone()));
            self.holders.extend((!holders.is_empty()).then_some((address, holders)));
        }
        if let Some(pod) = pod.filter(|it| !it.phase.is_finished())
            && let Some(address) = pod.ips.first()
        {
            let owner = pod.meta.controller_of(Kind::Sandbox);
            let sandbox = owner.map(|it| (it.uid.clone(), key.sibling(&it.name)));
            affected.extend(sandbox.clone());
            pods.insert(key.clone(), address.clone());
            self.holders.entry(address.clone()).or_default().push(Holder {
                key: key.clone(),
                uid: pod.meta.uid.clone(),
                sandbox,
                is_running: pod.phase == Phase::Running && !pod.meta.terminating,
                host_network: pod.host_network,
            });
        }
        affected
    }

    fn entry(&self, key: &Key, uid: Option<&Uid>) -> Option<&Entry> {
        self.sandboxes.get(key).filter(|it| uid.is_none_or(|uid| it.uid == *uid))
    }

    /// The Sandbox's UID, and its pod unless the request must wait. Both watches must agree on the address,
    /// since either may lag, and no other pod may lay claim to it.
    pub fn resolve(&self, key: &Key, uid: Option<&Uid>) -> Result<(Uid, Option<Target>), Refusal> {
        let entry = self.entry(key, uid).ok_or(Refusal::Unknown)?;
        let (address, ready_since) = match &entry.state {
            State::Serving { address, since } => (address, *since),
            State::Draining | State::Coming => return Ok((entry.uid.clone(), None)),
            State::Refused(refusal) => return Err(*refusal),
        };
        let holders = self.holders.get(address).map_or(&[][..], Vec::as_slice);
        let own = holders.iter().find(|it| it.sandbox.as_ref().is_some_and(|(uid, _)| *uid == entry.uid));
        if own.is_some_and(|pod| pod.host_network) {
            return Err(Refusal::HostNetwork);
        }
        let own = own.filter(|pod| pod.is_running && holders.len() == 1);
        let target = own.map(|pod| Target { pod: pod.uid.clone(), address: address.clone(), ready_since });
        Ok((entry.uid.clone(), target))
    }

    pub fn is_current(&self, target: &Target) -> bool {
        matches!(self.holders.get(&target.address).map(Vec::as_slice), Some([only]) if only.uid == target.pod)
    }

    pub fn has(&self, key: &Key, uid: &Uid) -> bool {
        self.entry(key, Some(uid)).is_some()
    }

    pub fn version(&self, key: &Key) -> Option<Version> {
        Some(self.entry(key, None)?.version)
    }

    /// Its version, if it is draining.
    pub fn draining(&self, key: &Key, uid: &Uid) -> Option<Version> {
        self.entry(key, Some(uid)).filter(|it| matches!(it.state, State::Draining)).map(|it| it.version)
    }

    pub fn all_draining(&self) -> impl Iterator<Item = (Uid, Key)> {
        let draining = self.sandboxes.iter().filter(|(_, it)| matches!(it.state, State::Draining));
        draining.map(|(key, entry)| (entry.uid.clone(), key.clone()))
    }
}
