//! A claim: getting it one Sandbox, and reporting on that.

mod acquire;
mod admission;
mod candidates;
mod cleanup;
mod deleting;
mod expiry;
mod follow;
mod injection;
mod metadata;
mod queue;
mod replace;
mod restore;
mod session;
mod size;
mod status;
mod stuck;
mod upstream_annotations;
mod validation;

use std::cell::Cell;

use super::conditions::ConditionsBuilder;
use super::source::{self, Source};
use super::{Plan, Planner, names};
use crate::hook::Hook;
use crate::keys::{annotation, label};
use crate::status::{Cause, CauseKind, ClaimState, Operation, Progress};
use crate::util::Digest;
use crate::view::{Claim, Conditions, Kind, Pool, Ref, Revision, Sandbox, Template};
use crate::{Step, Text};
pub(crate) use queue::{forget_claim, keep_place, requeue_heads};
pub(crate) use replace::may_take_member;
use status::Next;

const TEMPLATE_HALF: u64 = u32::MAX as u64;

/// A claim, and what it asks for.
struct ClaimContext<'a> {
    claim: &'a Claim,
    state: ClaimState,
    /// As stored. Only a stored record is acted on.
    record: Option<Progress>,
    pool: Option<&'a Pool>,
    /// The one that the pool names.
    template: Option<&'a Template>,
    /// The last good revision of a gradual pool.
    good: Option<&'a Revision>,
    /// That revision's template, unless it is gone.
    template_of_good: Option<&'a Template>,
    /// Whether this plan has already chosen the session record.
    has_written_session: Cell<bool>,
}

pub(super) fn plan<'a>(planner: &mut Planner<'a>, claim: &'a Claim) -> Plan {
    let key = &claim.meta.key;
    let pool = planner.cache.get::<Pool>(&key.sibling(&claim.pool)).map(AsRef::as_ref);
    let template =
        pool.and_then(|pool| planner.cache.get::<Template>(&key.sibling(&pool.template))).map(AsRef::as_ref);
    let good = pool.and_then(|pool| source::good_revision(planner.cache, pool));
    let ctx = ClaimContext {
        claim,
        state: claim.state(),
        record: Progress::read(&claim.status.conditions),
        pool,
        template,
        good,
        template_of_good: good.and_then(|it| source::template_of(planner.cache, it)),
        has_written_session: Cell::new(false),
    };

    queue::update_place(planner, &ctx);
    if claim.meta.terminating {
        return deleting::plan(planner, &ctx);
    }
    cleanup::delete_discarded(planner, &ctx)?;
    match expiry::why_expired(planner, &ctx) {
        Some(why) => expiry::plan(planner, &ctx, why)?,
        None => {
            let next = next_status(planner, &ctx)?;
            if next.waits_for_user() && !ctx.has_lost_sandbox() {
                queue::release_place(planner.state, &claim.meta);
            }
            status::publish(planner, &ctx, next)?;
            metadata::sync(planner, &ctx)?;
        }
    }
    cleanup::delete_surplus(planner, &ctx)?;
    cleanup::remove_legacy(planner, &ctx)?;
    upstream_annotations::sync(planner, &ctx, ctx.bound(planner))?;
    session::sync(planner, &ctx)
}

fn next_status<'a>(planner: &mut Planner<'a>, ctx: &ClaimContext<'a>) -> Plan<Next<'a>> {
    use ClaimState::*;
    if let Some(parse_error) = &ctx.claim.meta.parse_error {
        let mut conditions = ctx.conditions(planner);
        conditions.unreadable(parse_error);
        return Ok(Next::as_bound(Step::ClaimBlocked, conditions));
    }
    match (&ctx.state, &ctx.claim.status.sandbox) {
        (Expired { .. }, _) => Ok(expiry::revive(planner, ctx)),
        (RolledBack | Refused { .. }, None) => acquire::lift_or_hold(planner, ctx),
        (Waiting(_) | Ready | NotReady(_), None) => acquire::plan(planner, ctx),
        (Waiting(_) | Ready | NotReady(_) | RolledBack | Refused { .. }, Some(name)) => {
            follow::bound(planner, ctx, name)
        }
    }
}

impl<'a> ClaimContext<'a> {
    fn stored(&self) -> &'a Conditions {
        &self.claim.status.conditions
    }

    fn conditions(&self, planner: &Planner) -> ConditionsBuilder {
        ConditionsBuilder::new(self.stored(), &self.claim.meta, planner.now)
    }

    fn place(&self, kind: Kind, name: &Text) -> Ref {
        Ref::new(kind, self.claim.meta.key.sibling(name))
    }

    /// The Sandbox that the status names, if it is the claim's.
    fn bound<'c>(&self, planner: &Planner<'c>) -> Option<&'c Sandbox> {
        let sandbox = planner
            .cache
            .get::<Sandbox>(&self.claim.meta.key.sibling(self.claim.status.sandbox.as_ref()?))?;
        sandbox.meta.is_controlled_by(&self.claim.meta).then_some(sandbox)
    }

    /// Likewise, but its absence is shown by a live read (G6).
    fn bound_once_confirmed<'c>(&self, planner: &mut Planner<'c>) -> Plan<Option<&'c Sandbox>> {
        let sandbox = self.bound(planner);
        if let (Some(name), None) = (&self.claim.status.sandbox, sandbox) {
            planner.confirm([self.place(Kind::Sandbox, name)])?;
        }
        Ok(sandbox)
    }

    fn usable_pool(&self) -> Option<&'a Pool> {
        self.pool.filter(|pool| pool.meta.parse_error.is_none())
    }

    fn usable_template(&self) -> Option<&'a Template> {
        self.template.filter(|template| template.meta.parse_error.is_none())
    }

    /// What a cold start is made from.
    fn source(&self) -> Option<Source<'a>> {
        let good = self.template_of_good.and(self.good);
        good.map(Source::Revision).or(self.template.map(Source::Template))
    }

    /// The source, if it can be read, and the template that says what the claim may add to it.
    fn usable_source(&self) -> Option<(Source<'a>, &'a Template)> {
        self.source().zip(self.usable_template().or(self.template_of_good))
    }

    /// Passes once it is certain whether the pool has a good revision.
    fn confirm_revision(&self, planner: &mut Planner) -> Plan {
        self.pool.map_or(Ok(()), |pool| source::confirm_revision(planner, pool))
    }

    /// The name of the Sandbox that a cold start creates.
    fn cold_name(&self) -> Text {
        let name = &self.claim.meta.key.name;
        let has_service = self.source().is_some_and(|it| it.blueprint().service == Some(true));
        if has_service { names::fit_for_service(name) } else { name.clone() }
    }

    /// The Sandbox that an older controller noted on the claim.
    fn legacy_assignment(&self) -> Option<&'a str> {
        let meta = &self.claim.meta;
        meta.annotation(annotation::SANDBOX_NAME).or(meta.label(label::SANDBOX_NAME))
    }

    /// The pool and, if that is known, its template.
    fn references(&self) -> impl Iterator<Item = Ref> + use<> {
        let template = self.pool.map(|pool| self.place(Kind::Template, &pool.template));
        [self.place(Kind::Pool, &self.claim.pool)].into_iter().chain(template)
    }

    fn is_handed_out(&self) -> bool {
        self.state.is_handed_out()
    }

    /// Whether it is only being given again what it had. One that has expired starts anew.
    fn has_lost_sandbox(&self) -> bool {
        self.is_handed_out() && !self.stored().is_out_of_service()
    }

    /// Whether a policy cares when it begins and ends to hold a Sandbox.
    fn has_lifelong_policy(&self, planner: &Planner) -> bool {
        [Hook::Admit, Hook::Lifetime]
            .into_iter()
            .any(|hook| planner.state.has_policy_for(hook, &self.claim.meta))
    }

    fn is_rolled_back(&self) -> bool {
        self.state.is_rolled_back()
    }

    fn discards(&self, sandbox: &Sandbox) -> bool {
        self.record.as_ref().is_some_and(|record| record.discards_sandbox(sandbox))
    }

    /// The stored operation, or the one that begins if the claim is not ready.
    fn open_record(&self, planner: &Planner) -> Progress {
        let since = if self.stored().is_empty() { planner.memory.first_seen } else { planner.now };
        let open = self.record.clone().filter(|record| record.operation != Operation::Publish);
        match open {
            // Time in the queue does not count against an attempt.
            Some(record) if record.cause.kind == CauseKind::Queued => Progress { since, ..record },
            Some(record) => record,
            None => Progress::begin(self.fresh_operation(), since),
        }
    }

    /// That with a new cause, and without what belonged to the old one.
    fn record_for(&self, planner: &Planner, cause: Cause) -> Progress {
        Progress { cause, inputs: None, slow: false, ..self.open_record(planner) }
    }

    fn fresh_operation(&self) -> Operation {
        if self.is_handed_out() { Operation::Run } else { Operation::Provision }
    }

    /// A hash of what lifts a roll-back when it changes. Its upper half covers the claim, its lower the
    /// template.
    fn inputs(&self) -> Digest {
        let own = Digest::EMPTY.and(&self.claim.pool).and(self.claim.meta.retry_token());
        let pod_spec = self.source().map_or(Digest::EMPTY, |source| source.blueprint().pod_spec.digest());
        Digest(own.0 & !TEMPLATE_HALF | pod_spec.0 & TEMPLATE_HALF)
    }

    /// A template that is gone has not changed, and a refusal is not about the template.
    fn has_inputs(&self, recorded: Digest) -> bool {
        let ignored = if self.source().is_some() && !self.stored().is_refused() { 0 } else { TEMPLATE_HALF };
        recorded.0 | ignored == self.inputs().0 | ignored
    }

    /// A hash of all that a cold Sandbox is made from.
    fn source_hash(&self) -> Digest {
        let Claim { pod_metadata, env, volumes, .. } = self.claim;
        let head = pod_metadata
            .added_to(self.inputs().and(&self.source().map(Source::content_hash).unwrap_or_default()));
        let head = env.iter().fold(head, |all, it| {
            all.and(&it.name).and(&it.value).and(it.container.as_deref().unwrap_or(""))
        });
        volumes.iter().fold(head, |all, it| all.and(&it.name).and_digest(it.spec.digest()))
    }
}
