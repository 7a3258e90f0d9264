//! A claim: getting it one Sandbox, and reporting on that.

mod acquire;
mod candidates;
mod cleanup;
mod expiry;
mod follow;
mod injection;
mod metadata;
mod session;
mod status;
mod stuck;
mod vetting;

use std::cell::Cell;

use smol_str::format_smolstr;

use super::outlook::Outlook;
use super::{Cx, Plan};
use crate::digest::Digest;
use crate::keys::{annotation, label};
use crate::progress::{Operation, Progress, was_ever_ready};
use crate::view::{Claim, Conditions, Kind, Pool, Ref, Sandbox, Template, reason};
use crate::{Step, Text};
use status::Next;

const TEMPLATE_HALF: u64 = u32::MAX as u64;

/// A claim, and what it asks for.
struct Order<'a> {
    claim: &'a Claim,
    /// As stored. Only a stored record is acted on.
    record: Option<Progress>,
    pool: Option<&'a Pool>,
    template: Option<&'a Template>,
    /// Whether this plan has already chosen the session record.
    is_gated: Cell<bool>,
}

pub(super) fn plan<'a>(cx: &mut Cx<'a>, claim: &'a Claim) -> Plan {
    let key = &claim.meta.key;
    let pool = cx.cache.get::<Pool>(&key.sibling(&claim.pool)).map(AsRef::as_ref);
    let template =
        pool.and_then(|pool| cx.cache.get::<Template>(&key.sibling(&pool.template))).map(AsRef::as_ref);
    let order = Order {
        claim,
        record: Progress::read(&claim.status.conditions),
        pool,
        template,
        is_gated: Cell::new(false),
    };

    cleanup::delete_discarded(cx, &order)?;
    match expiry::grounds(cx, &order) {
        Some(why) => expiry::plan(cx, &order, why)?,
        None => {
            let next = next_status(cx, &order)?;
            status::publish(cx, &order, next)?;
            metadata::keep_in_step(cx, &order)?;
        }
    }
    cleanup::delete_losers(cx, &order)?;
    cleanup::remove_legacy(cx, &order)?;
    session::keep_in_step(cx, &order)
}

fn next_status<'a>(cx: &mut Cx<'a>, order: &Order<'a>) -> Plan<Next<'a>> {
    match (&order.claim.meta.flaw, &order.claim.status.sandbox) {
        (Some(flaw), _) => {
            let mut outlook = order.outlook(cx);
            outlook
                .not_ready(reason::INVALID_CONFIGURATION, format_smolstr!("The spec cannot be read: {flaw}"));
            Ok(Next::as_bound(Step::ClaimBlocked, outlook))
        }
        _ if order.stored().headline() == reason::CLAIM_EXPIRED => Ok(expiry::revive(cx, order)),
        (None, Some(name)) => follow::bound(cx, order, name),
        (None, None) => acquire::plan(cx, order),
    }
}

impl<'a> Order<'a> {
    fn stored(&self) -> &'a Conditions {
        &self.claim.status.conditions
    }

    fn outlook(&self, cx: &Cx) -> Outlook {
        Outlook::new(self.stored(), &self.claim.meta, cx.now)
    }

    fn place(&self, kind: Kind, name: &Text) -> Ref {
        Ref::new(kind, self.claim.meta.key.sibling(name))
    }

    /// The Sandbox that the status names, if it is the claim's.
    fn bound<'c>(&self, cx: &Cx<'c>) -> Option<&'c Sandbox> {
        let sandbox =
            cx.cache.get::<Sandbox>(&self.claim.meta.key.sibling(self.claim.status.sandbox.as_ref()?))?;
        sandbox.meta.is_controlled_by(&self.claim.meta).then_some(sandbox)
    }

    /// The Sandbox that an older controller noted on the claim.
    fn promised(&self) -> Option<&'a str> {
        let meta = &self.claim.meta;
        meta.annotation(annotation::SANDBOX_NAME).or(meta.label(label::SANDBOX_NAME))
    }

    /// The pool and, if that is known, its template.
    fn references(&self) -> impl Iterator<Item = Ref> + use<> {
        let template = self.pool.map(|pool| self.place(Kind::Template, &pool.template));
        [self.place(Kind::Pool, &self.claim.pool)].into_iter().chain(template)
    }

    fn is_handed_out(&self) -> bool {
        was_ever_ready(self.stored())
    }

    /// A claim that was handed out may say `RolledBack` too, but only of its Sandbox's pod.
    fn is_given_up(&self) -> bool {
        !self.is_handed_out() && self.stored().is_given_up()
    }

    fn discards(&self, sandbox: &Sandbox) -> bool {
        self.record
            .as_ref()
            .is_some_and(|record| record.discarded_sandbox.as_ref() == Some(&sandbox.meta.uid))
    }

    /// The stored operation, or the one that begins if the claim is not ready.
    fn open_record(&self, cx: &Cx) -> Progress {
        let since = if self.stored().0.is_empty() { cx.memory.first_seen } else { cx.now };
        let open = self.record.clone().filter(|record| record.operation != Operation::Publish);
        open.unwrap_or_else(|| Progress::begin(self.fresh_operation(), since))
    }

    fn fresh_operation(&self) -> Operation {
        if self.is_handed_out() { Operation::Run } else { Operation::Provision }
    }

    /// Stands for all that lifts a roll-back when it changes: one half for the claim, one for the template.
    fn inputs(&self) -> Digest {
        let own = Digest::EMPTY
            .and(&self.claim.pool)
            .and(self.claim.meta.annotation(annotation::RETRY).unwrap_or(""));
        let pod_spec = self.template.map_or(Digest::EMPTY, |template| template.blueprint.pod_spec.digest());
        Digest(own.0 & !TEMPLATE_HALF | pod_spec.0 & TEMPLATE_HALF)
    }

    /// A template that is gone has not changed.
    fn has_inputs(&self, recorded: Digest) -> bool {
        let ignored = if self.template.is_some() { 0 } else { TEMPLATE_HALF };
        recorded.0 | ignored == self.inputs().0 | ignored
    }

    /// Stands for all that a cold Sandbox is made from.
    fn recipe(&self) -> Digest {
        let Claim { pod_metadata, env, volumes, .. } = self.claim;
        let head = pod_metadata
            .added_to(self.inputs().and(&self.template.map(Template::content_hash).unwrap_or_default()));
        let head = env.iter().fold(head, |all, it| {
            all.and(&it.name).and(&it.value).and(it.container.as_deref().unwrap_or(""))
        });
        volumes.iter().fold(head, |all, it| all.and(&it.name).and_digest(it.spec.digest()))
    }
}
