//! G7's one exception: a policy puts to sleep or ends only what was handed out, and only where that is allowed.

use std::collections::{BTreeMap, BTreeSet};

use berm_core::Digest;
use berm_core::keys::annotation;
use berm_core::status::{Progress, Reason};
use berm_core::view::{Claim, Conditions, Kind, Meta, Sandbox, Template, Uid};

use super::{Check, ensure};
use crate::server::{Change, Server};

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Lifetimes {
    /// By Sandbox: the most that was allowed at any time since it last changed. A verdict's write names that
    /// version, so whatever Berm read live for it is no older.
    allowed: BTreeMap<Uid, Permission>,
    /// The claims and direct Sandboxes that a policy was allowed to end, and did.
    ended: BTreeSet<Uid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Permission {
    Suspend,
    Expire,
}

fn inputs(conditions: &Conditions) -> Option<Digest> {
    Progress::read(conditions)?.inputs
}

/// Whether this status records an `expire` that the subject's `berm.dev/retry` has not lifted.
pub(super) fn is_ended(conditions: &Conditions, subject: &Meta) -> bool {
    let retry = Digest::EMPTY.and(subject.annotation(annotation::RETRY).unwrap_or(""));
    records_expire(conditions) && inputs(conditions) == Some(retry)
}

pub(super) fn records_expire(conditions: &Conditions) -> bool {
    [Reason::SandboxExpired, Reason::ClaimExpired].contains(&conditions.ready_reason())
        && inputs(conditions).is_some()
}

/// Whether it is asleep, and nothing has been done that must wake it.
pub(super) fn sleeps_on(server: &Server, sandbox: &Sandbox) -> bool {
    let conditions = &sandbox.status.conditions;
    let wakes =
        [subject(server, sandbox), &sandbox.meta].map(|it| it.annotation(annotation::WAKE).unwrap_or(""));
    conditions.ready_reason() == Reason::SandboxAutoSuspended
        && !sandbox.suspended
        && inputs(conditions) == Some(wakes.into_iter().fold(Digest::EMPTY, Digest::and))
}

pub(super) fn subject<'a>(server: &'a Server, sandbox: &'a Sandbox) -> &'a Meta {
    server
        .all::<Claim>()
        .map(|it| &it.meta)
        .find(|it| sandbox.meta.is_controlled_by(it))
        .unwrap_or(&sandbox.meta)
}

fn permission(server: &Server, Sandbox { meta, .. }: &Sandbox) -> Option<Permission> {
    let template =
        || server.get::<Template>(&meta.key.sibling(meta.annotations.get(annotation::TEMPLATE_REF)?));
    let authority = if meta.controller.is_some() { &template()?.meta } else { meta };
    match authority.annotation(annotation::LIFETIME).filter(|_| meta.controller_of(Kind::Pool).is_none())? {
        "suspend" => Some(Permission::Suspend),
        "expire" => Some(Permission::Expire),
        _ => None,
    }
}

impl Lifetimes {
    pub fn changed(&mut self, server: &Server, change: &Change) -> Check {
        if let (Some(old), Some(new)) = change.of::<Sandbox>() {
            self.judge_sandbox(old, new)?;
        }
        if let (_, Some(Claim { meta, status, .. })) = change.of() {
            // After a restore, a claim may take back a Sandbox that was ended while it had no claim.
            let is_ended = |it: &Sandbox| it.meta.is_controlled_by(meta) && self.ended.contains(&it.meta.uid);
            if server.all::<Sandbox>().any(is_ended) {
                self.ended.insert(meta.uid.clone());
            }
            let is_unfounded = records_expire(&status.conditions) && !self.ended.contains(&meta.uid);
            ensure!(!is_unfounded, "{} was ended without a verdict", meta.uid.0);
        }
        if [Kind::Sandbox, Kind::Template].contains(&change.place.kind) {
            change.old.iter().for_each(|old| _ = self.allowed.remove(&old.meta().uid));
            for sandbox in server.all::<Sandbox>() {
                let uid = &sandbox.meta.uid;
                let most = self.allowed.get(uid).copied().max(permission(server, sandbox));
                self.allowed.extend(most.map(|most| (uid.clone(), most)));
            }
        }
        Ok(())
    }

    fn judge_sandbox(&mut self, old: &Sandbox, new: &Sandbox) -> Check {
        let (was, is, uid) = (&old.status.conditions, &new.status.conditions, &new.meta.uid);
        let allowed = self.allowed.get(uid).copied();
        if records_expire(is) && !records_expire(was) {
            ensure!(allowed == Some(Permission::Expire), "{} was ended, which nobody allowed", uid.0);
            self.ended.insert(new.meta.controller.as_ref().map_or(uid, |claim| &claim.uid).clone());
        }
        let is_asleep = |it: &Conditions| it.ready_reason() == Reason::SandboxAutoSuspended;
        if is_asleep(is) && !is_asleep(was) {
            ensure!(allowed.is_some(), "{} was put to sleep, which nobody allowed", uid.0);
            ensure!(
                was.is_ready() && !new.suspended,
                "{} was put to sleep, though it was not running",
                uid.0
            );
        }
        Ok(())
    }
}
