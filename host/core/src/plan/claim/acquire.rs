//! A claim without a Sandbox takes a pool member, or else gets a new one.

use std::time::Duration;

use smol_str::format_smolstr;

use super::candidates::{self, Choice};
use super::status::Next;
use super::{Order, follow, injection, metadata, session, stuck};
use crate::api::{Edit, Grounds, Verb};
use crate::keys::{annotation, creator, label};
use crate::plan::cause::{self, Cause};
use crate::plan::context::Write;
use crate::plan::{Cx, Plan, subject};
use crate::progress::{Operation, Progress};
use crate::report::{Launch, Report};
use crate::view::{Kind, Pool, Sandbox, Template, View, reason};
use crate::{Labels, Step, Text};

const CANDIDATE_POLL: Duration = Duration::from_millis(100);

pub(super) fn plan<'a>(cx: &mut Cx<'a>, order: &Order<'a>) -> Plan<Next<'a>> {
    let meta = &order.claim.meta;
    if order.is_given_up() {
        return lift_or_hold(cx, order);
    }
    let owned = cx.cache.sandboxes_of(meta).filter(|it| !it.meta.terminating && !order.discards(it));
    if let Some(sandbox) = owned.max_by_key(|it| (is_reserved(order, it), it.status.conditions.is_ready())) {
        return bind(cx, order, sandbox);
    }
    if order.record.as_ref().is_some_and(|record| !cx.is_due(record.since)) {
        return Ok(Next::unchanged());
    }

    if let Some(rejection) = metadata::rejection(cx, order, None)? {
        return Ok(rejection);
    }
    if let Some(waiting) = session::gate(cx, order, None)? {
        return Ok(waiting);
    }

    let namesake = cx.cache.get::<Sandbox>(&meta.key);
    if namesake.is_some_and(|it| !is_leftover(it)) {
        let message =
            format_smolstr!("The name {} is taken by a Sandbox that is not this claim's", meta.key.name);
        return stuck::plan(
            cx,
            order,
            None,
            reason::RECONCILER_ERROR,
            &Cause::new(cause::CREATE_REFUSED, message),
        );
    }
    let Some(pool) = order.pool.filter(|pool| pool.meta.flaw.is_none()) else { return unusable(cx, order) };
    if may_start_warm(cx, order) {
        match candidates::choose(cx, order, pool) {
            Choice::Take(member) => take(cx, order, pool, member)?,
            Choice::Soon if !cx.is_due(cx.born() + cx.config.candidate_grace_period) => {
                cx.reach(Step::AwaitMember);
                cx.wake_at(cx.now + CANDIDATE_POLL);
                return Ok(Next::unchanged());
            }
            Choice::Soon | Choice::Nothing => {}
        }
    }
    let Some(template) = order.template.filter(|it| it.meta.flaw.is_none()) else {
        return unusable(cx, order);
    };
    if namesake.is_some() {
        let cause = Cause::new(cause::TERMINATING, "An earlier Sandbox of this name is still there");
        return stuck::plan(cx, order, None, reason::DEPENDENCIES_NOT_READY, &cause);
    }
    start_cold(cx, order, pool, template)
}

fn lift_or_hold<'a>(cx: &mut Cx, order: &Order) -> Plan<Next<'a>> {
    if order.record.as_ref().and_then(|record| record.inputs).is_some_and(|inputs| order.has_inputs(inputs)) {
        return Ok(Next::as_bound(Step::HoldRollBack, order.outlook(cx)));
    }
    // The record may rest on a newer template than the cache's.
    cx.confirm(order.references())?;
    let mut outlook = order.outlook(cx);
    let record = Progress::begin(Operation::Provision, cx.now).because(&Cause::starting());
    outlook.waiting(reason::DEPENDENCIES_NOT_READY, &record);
    Ok(Next::new(Step::LiftClaimRollBack, outlook, None))
}

/// A Sandbox that an earlier state of the claim rejected may have a delete on its way. That delete
/// names a version, so a Sandbox is safe to bind once it was written for the claim as it is now.
fn is_reserved(order: &Order, sandbox: &Sandbox) -> bool {
    sandbox.meta.annotation(annotation::CLAIM_VERSION) == Some(&reservation(order).1)
}

fn reservation(order: &Order) -> (Text, Text) {
    (annotation::CLAIM_VERSION.into(), format_smolstr!("{}", order.claim.meta.version.0))
}

fn bind<'a>(cx: &mut Cx<'a>, order: &Order<'a>, sandbox: &'a Sandbox) -> Plan<Next<'a>> {
    if is_reserved(order, sandbox) {
        return follow::plan(cx, order, sandbox);
    }
    let edit = Edit { annotations: setting([reservation(order)]).collect(), ..Edit::default() };
    let write = Write::new(Step::ReserveSandbox, sandbox.to_ref(), Verb::Edit(sandbox.meta.stamp(), edit));
    cx.send(write.urgent(true)).map(|()| Next::unchanged())
}

/// On its way out, or made for an earlier claim of this name.
fn is_leftover(sandbox: &Sandbox) -> bool {
    let meta = &sandbox.meta;
    meta.terminating || meta.controller_of(Kind::Claim).is_some_and(|claim| claim.name == meta.key.name)
}

fn may_start_warm(cx: &Cx, order: &Order) -> bool {
    let claim = order.claim;
    let is_vetted = claim.pod_metadata.is_empty() || order.template.is_some_and(|it| it.meta.flaw.is_none());
    // Only a claim that is not served yet can turn down a member that its snapshot policy rejects.
    let may_be_unfit = order.is_handed_out() && follow::has_snapshot_policy(cx, order);
    claim.env.is_empty() && claim.volumes.is_empty() && is_vetted && !may_be_unfit
}

/// Returns only if the write is held back.
fn take(cx: &mut Cx, order: &Order, pool: &Pool, member: &Sandbox) -> Plan {
    let mut edit = metadata::edit(cx, order, member, Launch::Warm);
    edit.owner = Some(order.claim.owner());
    edit.labels.extend(setting([launch_label(Launch::Warm)]));
    edit.annotations.extend(setting(annotations(order)));
    let message = format_smolstr!("Took {} from the pool {}", member.meta.key.name, pool.meta.key.name);
    let reports =
        [launched(order, pool, Some(member)), Report::normal(order.claim, "SandboxAdopted", message)];
    let write = Write::new(Step::TakeMember, member.to_ref(), Verb::Edit(member.meta.stamp(), edit));
    cx.send(write.urgent(true).reporting(reports))
}

fn start_cold<'a>(cx: &mut Cx, order: &Order, pool: &Pool, template: &Template) -> Plan<Next<'a>> {
    let recipe = order.recipe();
    let refused = order.record.as_ref().filter(|record| record.inputs == Some(recipe));
    if let Some(record) = refused.filter(|_| order.stored().headline() == reason::INVALID_CONFIGURATION) {
        return Ok(stuck::refused_for_good(cx, order, &Cause::recorded(record)));
    }

    let mut blueprint = match injection::blueprint(order.claim, template) {
        Ok(blueprint) => blueprint,
        Err(cause) => return stuck::rejected(cx, order, None, None, &cause),
    };
    let added = order.claim.pod_metadata.clone();
    blueprint.pod_metadata.labels.extend(added.labels);
    blueprint.pod_metadata.annotations.extend(added.annotations);
    let mut draft = template.draft(blueprint, order.claim.owner(), metadata::shared_labels(order));
    draft.labels.extend([launch_label(Launch::Cold)]);
    draft.annotations.extend(annotations(order));
    draft.annotations.insert(annotation::RECIPE.into(), format_smolstr!("{recipe}"));
    let message =
        format_smolstr!("The pool {} has no member to give, so a new Sandbox starts", pool.meta.key.name);
    let reports = [launched(order, pool, None), Report::normal(order.claim, "SandboxProvisioned", message)];
    let place = order.place(Kind::Sandbox, &order.claim.meta.key.name);
    let write = Write::new(Step::CreateColdSandbox, place, Verb::Create(draft));
    let Some(refusal) = cx.write(write.urgent(true).reporting(reports))? else {
        return Ok(Next::unchanged());
    };

    let cause = Cause::refused("Sandbox", &refusal);
    if refusal.grounds != Grounds::Invalid {
        return stuck::plan(cx, order, None, reason::RECONCILER_ERROR, &cause);
    }
    cx.confirm(order.references())?;
    Ok(stuck::refused_for_good(cx, order, &cause))
}

/// The pool or its template is missing or unreadable. Clients give up on that, so it is read live.
fn unusable<'a>(cx: &mut Cx, order: &Order) -> Plan<Next<'a>> {
    let (kind, name, flaw, not_found) = match order.pool {
        Some(pool) if pool.meta.flaw.is_none() => {
            let flaw = order.template.and_then(|template| template.meta.flaw.as_ref());
            (Kind::Template, &pool.template, flaw, reason::TEMPLATE_NOT_FOUND)
        }
        pool => (
            Kind::Pool,
            &order.claim.pool,
            pool.and_then(|it| it.meta.flaw.as_ref()),
            reason::WARM_POOL_NOT_FOUND,
        ),
    };
    let (headline, message) = match flaw {
        Some(flaw) => {
            (reason::INVALID_CONFIGURATION, format_smolstr!("{} {name} cannot be read: {flaw}", kind.name()))
        }
        None => (not_found, format_smolstr!("There is no {} named {name} in this namespace", kind.name())),
    };
    let cause = Cause::new(headline, message);
    if order.record.as_ref().is_none_or(|record| Cause::recorded(record) != cause) {
        cx.confirm(order.references())?;
    }
    Ok(stuck::blocked(cx, order, None, headline, &cause))
}

fn launched(order: &Order, pool: &Pool, member: Option<&Sandbox>) -> Report {
    Report::Launched {
        pool: pool.meta.key.clone(),
        launch: if member.is_some() { Launch::Warm } else { Launch::Cold },
        template: member.map_or(Some(pool.template.clone()), subject::template_of),
        pod_ready: member.is_some_and(|member| member.status.conditions.is_ready()),
        created_by: creator(order.claim.meta.label(label::CREATED_BY).unwrap_or_default()),
    }
}

fn annotations(order: &Order) -> Labels {
    let trace = order.claim.meta.annotation(annotation::TRACE_CONTEXT);
    [reservation(order)]
        .into_iter()
        .chain(trace.map(|it| (annotation::TRACE_CONTEXT.into(), it.into())))
        .collect()
}

fn launch_label(launch: Launch) -> (Text, Text) {
    (label::LAUNCH_TYPE.into(), launch.name().into())
}

fn setting(entries: impl IntoIterator<Item = (Text, Text)>) -> impl Iterator<Item = (Text, Option<Text>)> {
    entries.into_iter().map(|(key, value)| (key, Some(value)))
}
