//! The leader's cache of the session store. Claims are the source of truth, and a periodic audit finds drift.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Cache;
use crate::session::{Entry, Record, Reply, Request, Revision};
use crate::util::Digest;
use crate::view::{Claim, Key, Kind, Meta, Uid, Version};
use crate::{Text, Time};

const AUDIT_INTERVAL: Duration = Duration::from_secs(10);
/// The revision of a deleted claim's record. UIDs are never reused, so nothing can be newer.
const FINAL: Revision = Revision { restores: u32::MAX, claim: Version(u64::MAX), serial: 0 };

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct SessionCache {
    sessions: BTreeMap<Uid, SessionEntry>,
    /// None while an audit is out.
    next_audit: Option<Time>,
    /// None until the first audit ends. Then, whether any has succeeded.
    audited: Option<bool>,
    /// The claims that are being read live, each with its session and the revision that was known before.
    checks: BTreeMap<Key, (Uid, Revision)>,
    outbox: Vec<Request>,
}

#[derive(Clone, Debug, Default, Hash)]
struct SessionEntry {
    claim: Key,
    /// The highest that was seen or sent.
    revision: Revision,
    /// None if the store has nothing, or may have anything.
    content: Option<Digest>,
    writing: bool,
    /// It was written after the running audit began, so that audit's result is stale for it.
    newer_than_audit: bool,
    failure: Option<Failure>,
    failures: u32,
}

#[derive(Clone, Debug, Hash)]
struct Failure {
    message: Text,
    retry_at: Option<Time>,
}

pub(crate) enum SyncState {
    InSync,
    /// A write is out, or the store knows of a newer claim than the cache.
    Pending,
    Failed {
        message: Text,
        failures: u32,
        retry_at: Option<Time>,
    },
}

impl SessionCache {
    pub fn new(enabled: bool) -> SessionCache {
        SessionCache { next_audit: enabled.then(Time::default), ..SessionCache::default() }
    }

    /// Whether the store may have a record with this id.
    pub fn has(&self, id: &Uid) -> bool {
        self.sessions.contains_key(id)
    }

    pub fn audited(&self) -> Option<bool> {
        self.audited
    }

    /// Sends a write, unless the store has `record` already, or the last write is out or has failed.
    pub fn keep(&mut self, claim: &Meta, record: Option<Record>, now: Time) -> SyncState {
        if record.is_none() && !self.has(&claim.uid) {
            return SyncState::InSync;
        }
        // The first audit may show that there is nothing to write.
        if self.audited.is_none() {
            return SyncState::Pending;
        }
        let session = self
            .sessions
            .entry(claim.uid.clone())
            .or_insert_with(|| SessionEntry { claim: claim.key.clone(), ..SessionEntry::default() });
        if session.writing || session.revision.claim > claim.version {
            return SyncState::Pending;
        }
        if record.as_ref().is_some_and(|record| Some(record.digest()) == session.content) {
            return SyncState::InSync;
        }
        if let Some(Failure { message, retry_at }) =
            session.failure.clone().filter(|it| it.retry_at.is_none_or(|at| at > now))
        {
            return SyncState::Failed { message, failures: session.failures, retry_at };
        }
        let serial = if session.revision.claim == claim.version {
            session.revision.serial.saturating_add(1)
        } else {
            0
        };
        let revision = Revision { claim: claim.version, serial, ..session.revision };
        self.outbox.push(session.write(&claim.uid, revision, record));
        SyncState::Pending
    }

    /// Without this, a failed write waits for the next audit that succeeds.
    pub fn retry_at(&mut self, id: &Uid, at: Time) {
        if let Some(failure) = self.sessions.get_mut(id).and_then(|session| session.failure.as_mut()) {
            failure.retry_at = Some(at);
        }
    }

    /// Removes the record if its claim is gone, and says whether it does.
    pub fn sweep(&mut self, id: &Uid, cache: &Cache) -> bool {
        let Some(session) =
            self.sessions.get_mut(id).filter(|session| !session.writing && session.failure.is_none())
        else {
            return false;
        };
        let is_gone = match cache.get::<Claim>(&session.claim).filter(|claim| claim.meta.uid == *id) {
            Some(claim) => claim.meta.terminating,
            // The claim once had that version, so a watch that has come this far has seen it.
            None => session.revision == FINAL || session.is_within_watch(cache),
        };
        self.outbox.extend(is_gone.then(|| session.write(id, FINAL, None)));
        is_gone
    }

    /// The session's claim, if the store knows a newer version of it than the cache does. Either the cache
    /// lags, or etcd was restored and that version will never come. Only a live read can tell.
    pub fn claim_in_doubt(&self, id: &Uid, cache: &Cache) -> Option<&Key> {
        let session = self.sessions.get(id).filter(|it| !it.writing && it.revision != FINAL)?;
        let is_ahead = match cache.get::<Claim>(&session.claim).filter(|claim| claim.meta.uid == *id) {
            Some(claim) => session.revision.claim > claim.meta.version,
            None => !session.is_within_watch(cache),
        };
        is_ahead.then_some(&session.claim)
    }

    /// Notes that a live read of the session's claim begins now.
    pub fn begin_check(&mut self, id: &Uid) {
        if let Some(session) = self.sessions.get(id) {
            self.checks.insert(session.claim.clone(), (id.clone(), session.revision));
        }
    }

    /// Takes what that read found under the claim's name. Returns the session, if it needs another look.
    pub fn end_check(&mut self, claim: &Key, live: Option<&Meta>) -> Option<Uid> {
        let (id, known) = self.checks.remove(claim)?;
        let session = self.sessions.get_mut(&id).filter(|it| !it.writing && it.revision == known)?;
        session.revision = match live.filter(|claim| claim.uid == id) {
            None => FINAL,
            // The claim had the known version before the read began, so no lag explains an older one.
            Some(claim) if claim.version < known.claim => {
                Revision { restores: known.restores.saturating_add(1), claim: claim.version, serial: 0 }
            }
            Some(_) => return None,
        };
        session.content = None;
        Some(id)
    }

    /// Returns the sessions that need another look.
    pub fn replied(&mut self, request: Request, reply: Reply, now: Time) -> Vec<(Uid, Key)> {
        let Request::Write { id, claim, .. } = request else {
            self.next_audit = Some(now + AUDIT_INTERVAL);
            self.audited.get_or_insert(false);
            return if let Reply::Audited(entries) = reply { self.merge(entries) } else { Vec::new() };
        };
        let Some(session) = self.sessions.get_mut(&id) else { return Vec::new() };
        (session.writing, session.newer_than_audit) = (false, true);
        match reply {
            Reply::Written(Some(entry)) => {
                *session = SessionEntry { newer_than_audit: true, ..SessionEntry::from(entry) }
            }
            Reply::Written(None) => drop(self.sessions.remove(&id)),
            Reply::Failed(message) => {
                (session.failure, session.failures) =
                    (Some(Failure { message, retry_at: None }), session.failures.saturating_add(1));
            }
            Reply::Audited(_) => {}
        }
        vec![(id, claim)]
    }

    fn merge(&mut self, entries: Vec<(Uid, Entry)>) -> Vec<(Uid, Key)> {
        self.audited = Some(true);
        let mut stored: BTreeMap<_, _> = entries.into_iter().collect();
        let mut changed = Vec::new();
        for (id, session) in &mut self.sessions {
            let entry = stored.remove(id);
            let content = entry.as_ref().and_then(|entry| entry.content);
            if session.writing || session.newer_than_audit {
                continue;
            }
            if session.failure.take().is_some() || session.content != content {
                changed.push((id.clone(), session.claim.clone()));
            }
            session.content = content;
            session.revision = entry.map_or(session.revision, |entry| entry.revision.max(session.revision));
        }
        changed.extend(stored.iter().map(|(id, entry)| (id.clone(), entry.claim.clone())));
        self.sessions.extend(stored.into_iter().map(|(id, entry)| (id, SessionEntry::from(entry))));
        changed
    }

    pub fn ids(&self) -> Vec<Uid> {
        self.sessions.keys().cloned().collect()
    }

    pub fn dispatch(&mut self, now: Time) -> Vec<Request> {
        if self.next_audit.take_if(|at| *at <= now).is_some() {
            self.sessions.values_mut().for_each(|session| session.newer_than_audit = false);
            self.outbox.push(Request::Audit);
        }
        std::mem::take(&mut self.outbox)
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.next_audit
    }
}

impl SessionEntry {
    /// Whether the watch of claims has reached the version that this entry was written for.
    fn is_within_watch(&self, cache: &Cache) -> bool {
        cache.has_watched(Kind::Claim, &self.claim.namespace, self.revision.claim)
    }

    fn write(&mut self, id: &Uid, revision: Revision, record: Option<Record>) -> Request {
        (self.revision, self.content, self.writing, self.failure) = (revision, None, true, None);
        Request::Write { id: id.clone(), claim: self.claim.clone(), revision, record }
    }
}

impl From<Entry> for SessionEntry {
    fn from(Entry { claim, revision, content }: Entry) -> SessionEntry {
        SessionEntry { claim, revision, content, ..SessionEntry::default() }
    }
}
