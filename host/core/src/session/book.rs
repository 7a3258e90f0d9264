//! What one leader knows of the store. Kubernetes is the truth, and audits find what differs from it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Entry, Record, Reply, Request, Revision};
use crate::cache::Cache;
use crate::digest::Digest;
use crate::view::{Claim, Key, Kind, Meta, Uid, Version};
use crate::{Text, Time};

const AUDIT_INTERVAL: Duration = Duration::from_secs(10);
/// No claim has the same UID again, so nothing can be newer than its end.
const FINAL: Revision = Revision { claim: Version(u64::MAX), serial: 0 };

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Book {
    pages: BTreeMap<Uid, Page>,
    /// None while an audit is out.
    next_audit: Option<Time>,
    /// None until the first audit ends. Then, whether any has succeeded.
    audited: Option<bool>,
    outbox: Vec<Request>,
}

#[derive(Clone, Debug, Default, Hash)]
struct Page {
    claim: Key,
    /// The highest that was seen or sent.
    revision: Revision,
    /// None if the store has nothing, or may have anything.
    content: Option<Digest>,
    writing: bool,
    /// Whether it knows better than the audit that is out.
    outran_audit: bool,
    failure: Option<Failure>,
    failures: u32,
}

#[derive(Clone, Debug, Hash)]
struct Failure {
    message: Text,
    retry_at: Option<Time>,
}

pub(crate) enum Standing {
    InStep,
    /// A write is out, or the store knows of a newer claim than the cache.
    Pending,
    Failed {
        message: Text,
        failures: u32,
        retry_at: Option<Time>,
    },
}

impl Book {
    pub fn new(enabled: bool) -> Book {
        Book { next_audit: enabled.then(Time::default), ..Book::default() }
    }

    /// Whether the store may have a record with this id.
    pub fn has(&self, id: &Uid) -> bool {
        self.pages.contains_key(id)
    }

    pub fn audited(&self) -> Option<bool> {
        self.audited
    }

    /// Sends a write, unless the store has `record` already, or the last write is out or has failed.
    pub fn keep(&mut self, claim: &Meta, record: Option<Record>, now: Time) -> Standing {
        if record.is_none() && !self.has(&claim.uid) {
            return Standing::InStep;
        }
        // The first audit may show that there is nothing to write.
        if self.audited.is_none() {
            return Standing::Pending;
        }
        let page = self
            .pages
            .entry(claim.uid.clone())
            .or_insert_with(|| Page { claim: claim.key.clone(), ..Page::default() });
        if page.writing || page.revision.claim > claim.version {
            return Standing::Pending;
        }
        if record.as_ref().is_some_and(|record| Some(record.digest()) == page.content) {
            return Standing::InStep;
        }
        if let Some(Failure { message, retry_at }) =
            page.failure.clone().filter(|it| it.retry_at.is_none_or(|at| at > now))
        {
            return Standing::Failed { message, failures: page.failures, retry_at };
        }
        let serial =
            if page.revision.claim == claim.version { page.revision.serial.saturating_add(1) } else { 0 };
        self.outbox.push(page.write(&claim.uid, Revision { claim: claim.version, serial }, record));
        Standing::Pending
    }

    /// Without this, a failed write waits for the next audit that succeeds.
    pub fn retry_at(&mut self, id: &Uid, at: Time) {
        if let Some(failure) = self.pages.get_mut(id).and_then(|page| page.failure.as_mut()) {
            failure.retry_at = Some(at);
        }
    }

    /// Removes the record if its claim is gone, and says whether it does.
    pub fn sweep(&mut self, id: &Uid, cache: &Cache) -> bool {
        let Some(page) = self.pages.get_mut(id).filter(|page| !page.writing && page.failure.is_none()) else {
            return false;
        };
        let is_gone = match cache.get::<Claim>(&page.claim).filter(|claim| claim.meta.uid == *id) {
            Some(claim) => claim.meta.terminating,
            // The claim once had that version, so a watch that has come this far has seen it.
            None => page.revision == FINAL || cache.has_watched(Kind::Claim, page.revision.claim),
        };
        self.outbox.extend(is_gone.then(|| page.write(id, FINAL, None)));
        is_gone
    }

    /// Returns the sessions that need another look.
    pub fn replied(&mut self, request: Request, reply: Reply, now: Time) -> Vec<(Uid, Key)> {
        let Request::Write { id, claim, .. } = request else {
            self.next_audit = Some(now + AUDIT_INTERVAL);
            self.audited.get_or_insert(false);
            return if let Reply::Audited(entries) = reply { self.merge(entries) } else { Vec::new() };
        };
        let Some(page) = self.pages.get_mut(&id) else { return Vec::new() };
        (page.writing, page.outran_audit) = (false, true);
        match reply {
            Reply::Written(Some(entry)) => *page = Page { outran_audit: true, ..Page::from(entry) },
            Reply::Written(None) => drop(self.pages.remove(&id)),
            Reply::Failed(message) => {
                (page.failure, page.failures) =
                    (Some(Failure { message, retry_at: None }), page.failures.saturating_add(1));
            }
            Reply::Audited(_) => {}
        }
        vec![(id, claim)]
    }

    fn merge(&mut self, entries: Vec<(Uid, Entry)>) -> Vec<(Uid, Key)> {
        self.audited = Some(true);
        let mut stored: BTreeMap<_, _> = entries.into_iter().collect();
        let mut changed = Vec::new();
        for (id, page) in &mut self.pages {
            let entry = stored.remove(id);
            let content = entry.as_ref().and_then(|entry| entry.content);
            if page.writing || page.outran_audit {
                continue;
            }
            if page.failure.take().is_some() || page.content != content {
                changed.push((id.clone(), page.claim.clone()));
            }
            page.content = content;
            page.revision = entry.map_or(page.revision, |entry| entry.revision.max(page.revision));
        }
        changed.extend(stored.iter().map(|(id, entry)| (id.clone(), entry.claim.clone())));
        self.pages.extend(stored.into_iter().map(|(id, entry)| (id, Page::from(entry))));
        changed
    }

    pub fn ids(&self) -> Vec<Uid> {
        self.pages.keys().cloned().collect()
    }

    pub fn dispatch(&mut self, now: Time) -> Vec<Request> {
        if self.next_audit.take_if(|at| *at <= now).is_some() {
            self.pages.values_mut().for_each(|page| page.outran_audit = false);
            self.outbox.push(Request::Audit);
        }
        std::mem::take(&mut self.outbox)
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.next_audit
    }
}

impl Page {
    fn write(&mut self, id: &Uid, revision: Revision, record: Option<Record>) -> Request {
        (self.revision, self.content, self.writing, self.failure) = (revision, None, true, None);
        Request::Write { id: id.clone(), claim: self.claim.clone(), revision, record }
    }
}

impl From<Entry> for Page {
    fn from(Entry { claim, revision, content }: Entry) -> Page {
        Page { claim, revision, content, ..Page::default() }
    }
}
