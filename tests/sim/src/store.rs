//! A model of the session store, and what can go wrong on the way to it.

use std::collections::BTreeMap;

use berm_core::session::{Entry, Record, Reply, Request};
use berm_core::view::Uid;
use berm_core::{Event, Text};

use crate::World;
use crate::invariants::Violation;
use crate::moves::Seat;
use crate::story::Story;
use crate::world::Made;

#[derive(Clone, Debug, Default, Hash)]
pub struct Store {
    sessions: BTreeMap<Uid, (Entry, Option<Record>)>,
    pub is_down: bool,
    /// Writes that nobody waits for any more, and that may still land.
    pub strays: Vec<Request>,
}

/// A request that left its leader, and the reply once the store has served it.
pub type Trip = (Request, Option<Reply>);

/// A request goes by the name of its claim.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StoreMove {
    /// From now on there is a store, so the leader restarts.
    Configure,
    /// The request is served, or else its reply arrives.
    Advance(Seat, Text),
    /// The leader gives up. A write that was not served yet may land later.
    TimeOut(Seat, Text),
    LandLate(Text),
    Flush,
    /// The record goes, and Berm's entry stays.
    Evict(Text),
    SetDown(bool),
}

pub fn name(request: &Request) -> Text {
    match request {
        Request::Write { claim, .. } => claim.name.clone(),
        Request::Audit => "the audit".into(),
    }
}

impl Store {
    pub fn records(&self) -> impl Iterator<Item = (&Uid, &Record)> {
        self.sessions.iter().filter_map(|(id, (_, record))| Some((id, record.as_ref()?)))
    }

    fn serve(&mut self, request: &Request) -> Reply {
        let Request::Write { id, claim, revision, record } = request else {
            return Reply::Audited(
                self.sessions.iter().map(|(id, (entry, _))| (id.clone(), entry.clone())).collect(),
            );
        };
        if self.sessions.get(id).is_none_or(|(entry, _)| entry.revision < *revision) {
            let entry = Entry {
                claim: claim.clone(),
                revision: *revision,
                content: record.as_ref().map(Record::digest),
            };
            match record {
                Some(_) => self.sessions.insert(id.clone(), (entry, record.clone())),
                None => self.sessions.remove(id),
            };
        }
        Reply::Written(self.sessions.get(id).map(|(entry, _)| entry.clone()))
    }
}

impl World {
    pub(crate) fn move_store(&mut self, next: &StoreMove, story: &mut Story) -> Made {
        let Some(store) = &mut self.store else {
            if *next != StoreMove::Configure {
                return Ok(false);
            }
            self.store = Some(Store::default());
            self.leaders.clear();
            return self.start(false, story);
        };
        match next {
            StoreMove::Configure => return Ok(false),
            StoreMove::Advance(seat, which) | StoreMove::TimeOut(seat, which) => {
                let trips = self.leaders.get(*seat).map_or(&[][..], |leader| &leader.trips);
                let Some(index) = trips.iter().position(|(request, _)| name(request) == *which) else {
                    return Ok(false);
                };
                let (request, served) = self.leaders[*seat].trips.remove(index);
                let reply = match (next, served) {
                    (StoreMove::Advance(..), Some(reply)) => reply,
                    (StoreMove::Advance(..), None) if store.is_down => Reply::Failed("down".into()),
                    (StoreMove::Advance(..), None) => {
                        let reply = self.land_in_store(&request, story)?;
                        self.leaders[*seat].trips.insert(index, (request, reply));
                        return Ok(true);
                    }
                    (_, served) => {
                        store.strays.extend(
                            Some(request.clone()).filter(|it| served.is_none() && *it != Request::Audit),
                        );
                        Reply::Failed("timeout".into())
                    }
                };
                self.tell(*seat, Event::Stored(request, reply), story)?;
            }
            StoreMove::LandLate(which) => {
                let Some(index) = store.strays.iter().position(|stray| name(stray) == *which) else {
                    return Ok(false);
                };
                let stray = store.strays.remove(index);
                self.land_in_store(&stray, story)?;
            }
            StoreMove::Flush => store.sessions.clear(),
            StoreMove::Evict(which) => {
                for (entry, record) in
                    store.sessions.values_mut().filter(|(entry, _)| entry.claim.name == *which)
                {
                    (entry.content, *record) = (None, None);
                }
            }
            StoreMove::SetDown(is_down) => {
                return Ok(std::mem::replace(&mut store.is_down, *is_down) != *is_down);
            }
        }
        Ok(true)
    }

    fn land_in_store(&mut self, request: &Request, story: &mut Story) -> Result<Option<Reply>, Violation> {
        let Some(store) = &mut self.store else { return Ok(None) };
        let reply = store.serve(request);
        if let Request::Write { id, .. } = request {
            let record = store.sessions.get(id).and_then(|(_, record)| record.as_ref());
            story.tell(|| {
                format!("    the record of {}: {}", id.0, record.map_or("none", |it| it.state.name()))
            });
            story.accepted_writes += 1;
            self.judge.stored(id, record)?;
        }
        Ok(Some(reply))
    }
}
