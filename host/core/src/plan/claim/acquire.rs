//! A claim without a Sandbox takes a pool member, or else gets a new one.

use std::time::Duration;

use smol_str::format_smolstr;

use super::admission::{self, Admission, Grant};
use super::candidates::{self, Choice};
use super::status::Next;
use super::{ClaimContext, follow, injection, metadata, restore, session, stuck};
use crate::api::{Edit, Refusal, Verb};
use crate::keys::{annotation, creator, label};
use crate::plan::source::Source;
use crate::plan::write::Write;
use crate::plan::{Obstacle, Plan, Planner, deletion, subject};
use crate::report::{Launch, Report};
use crate::status::{Cause, CauseKind, Progress, Reason};
use crate::view::{Kind, Pool, Sandbox, Template, View};
use crate::{Labels, Step, Text};

const CANDIDATE_POLL: Duration = Duration::from_millis(100);

pub(super) fn plan<'a>(planner: &mut Planner<'a>, ctx: &ClaimContext<'a>) -> Plan<Next<'a>> {
    let meta = &ctx.claim.meta;

    let owned = planner.cache.sandboxes_of(meta).filter(|it| !it.meta.terminating && !ctx.discards(it));
    let best = owned
        .max_by_key(|it| (it.restore().is_some(), is_reserved(ctx, it), it.status.conditions.is_ready()));
    if let Some(sandbox) =
        restore::candidate(planner, ctx).filter(|_| best.is_none_or(|it| it.restore().is_none()))
    {
        return restore::take_back(planner, ctx, sandbox);
    }
    if let Some(sandbox) = best {
        return bind(planner, ctx, sandbox);
    }
    if ctx.record.as_ref().is_some_and(|record| !planner.is_due(record.since)) {
        return Ok(Next::unchanged());
    }

    if let Some(rejection) = metadata::rejection(planner, ctx, None)? {
        return Ok(rejection);
    }
    if let Some(waiting) = session::gate(planner, ctx, None)? {
        return Ok(waiting);
    }

    let place = ctx.place(Kind::Sandbox, &ctx.cold_name());
    let namesake = planner.cache.get::<Sandbox>(&place.key);
    if namesake.is_some_and(|it| !is_leftover(ctx, it)) {
        let message =
            format_smolstr!("The name {} is taken by a Sandbox that is not this claim's", place.key.name);
        planner.reach(Step::SandboxNameTaken);
        return stuck::plan(planner, ctx, None, Obstacle::name_taken(message));
    }
    let Some(pool) = ctx.usable_pool() else {
        return unusable(planner, ctx);
    };
    // Its pod metadata cannot be validated yet, so a policy would take it for a claim that must start cold.
    if !ctx.claim.pod_metadata.is_empty() && ctx.usable_source().is_none() {
        ctx.confirm_revision(planner)?;
        return unusable(planner, ctx);
    }
    let grant = match admission::plan(planner, ctx, pool)? {
        Admission::Granted(grant) => grant,
        Admission::Withheld(next) => return Ok(next),
    };
    match grant.is_warm_only {
        true => take_ready(planner, ctx, pool, &grant),
        false => take_or_start(planner, ctx, pool, &grant, namesake.is_some()),
    }
}

/// Admission has made sure that there is one.
fn take_ready<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    pool: &Pool,
    grant: &Grant,
) -> Plan<Next<'a>> {
    let member = candidates::ready_member(planner, ctx, pool, grant);
    let Some(refusal) = member.map(|it| take(planner, ctx, pool, it, grant)).transpose()?.flatten() else {
        return Ok(Next::unchanged());
    };
    let message = format_smolstr!("A member of the pool cannot be taken: {}", refusal.message);
    stuck::plan(
        planner,
        ctx,
        None,
        Obstacle::new(Reason::ReconcilerError, Cause::new(CauseKind::CreateRefused, message)),
    )
}

fn take_or_start<'a>(
    planner: &mut Planner<'a>,
    ctx: &ClaimContext<'a>,
    pool: &Pool,
    grant: &Grant,
    has_namesake: bool,
) -> Plan<Next<'a>> {
    if may_start_warm(planner, ctx, grant) {
        match candidates::choose(planner, ctx, pool, grant) {
            Choice::Take(member) => drop(take(planner, ctx, pool, member, grant)?),
            Choice::Soon if !planner.is_due(planner.created_at() + planner.config.candidate_grace_period) => {
                planner.reach(Step::AwaitMember);
                planner.requeue_at(planner.now + CANDIDATE_POLL);
                return Ok(Next::unchanged());
            }
            Choice::Soon | Choice::Nothing => {}
        }
    }
    ctx.confirm_revision(planner)?;
    let Some((source, template)) = ctx.usable_source() else {
        return unusable(planner, ctx);
    };
    if let Source::Template(template) = source
        && let Some(cause) = deletion::of_template(planner.cache, template)
    {
        planner.reach(Step::TemplateDeleting);
        return stuck::plan(planner, ctx, None, Obstacle::transient(cause));
    }
    if has_namesake {
        let place = ctx.place(Kind::Sandbox, &ctx.cold_name());
        let cause = deletion::cause(planner.cache, &place, "An earlier Sandbox of this name is still there");
        return stuck::plan(planner, ctx, None, Obstacle::transient(cause));
    }
    start_cold(planner, ctx, pool, source, template, grant)
}

pub(super) fn lift_or_hold<'a>(planner: &mut Planner, ctx: &ClaimContext) -> Plan<Next<'a>> {
    if ctx.record.as_ref().and_then(|record| record.inputs).is_some_and(|inputs| ctx.has_inputs(inputs)) {
        return Ok(Next::as_bound(Step::HoldRollBack, ctx.conditions(planner)));
    }
    // The record may have been written from a newer template than the cached one.
    planner.confirm(ctx.references())?;
    ctx.confirm_revision(planner)?;
    let mut conditions = ctx.conditions(planner);
    let record = Progress::begin(ctx.fresh_operation(), planner.now).because(&Cause::starting());
    conditions.waiting(Reason::DependenciesNotReady, &record);
    Ok(Next::new(Step::LiftClaimRollBack, conditions, None))
}

/// A delete that an earlier version of the claim caused may still be in flight. That delete names the
/// Sandbox's resourceVersion, so annotating the Sandbox with the claim's current version defeats it.
fn is_reserved(ctx: &ClaimContext, sandbox: &Sandbox) -> bool {
    sandbox.meta.annotation(annotation::CLAIM_VERSION) == Some(&reservation(ctx).1)
}

fn reservation(ctx: &ClaimContext) -> (Text, Text) {
    (annotation::CLAIM_VERSION.into(), format_smolstr!("{}", ctx.claim.meta.version.0))
}

fn bind<'a>(planner: &mut Planner<'a>, ctx: &ClaimContext<'a>, sandbox: &'a Sandbox) -> Plan<Next<'a>> {
    // A script reads them as soon as the claim is Ready.
    super::upstream_annotations::sync(planner, ctx, Some(sandbox))?;
    if is_reserved(ctx, sandbox) {
        return follow::plan(planner, ctx, sandbox);
    }
    let edit = Edit { annotations: setting([reservation(ctx)]).collect(), ..Edit::default() };
    let write = Write::new(Step::ReserveSandbox, sandbox.to_ref(), Verb::Edit(sandbox.meta.stamp(), edit));
    planner.write_or_skip(write.urgent(true)).map(|()| Next::unchanged())
}

/// On its way out, or made for an earlier claim of this name.
fn is_leftover(ctx: &ClaimContext, Sandbox { meta, .. }: &Sandbox) -> bool {
    meta.terminating || meta.controller_of(Kind::Claim).is_some_and(|it| it.name == ctx.claim.meta.key.name)
}

pub(super) fn may_start_warm(planner: &Planner, ctx: &ClaimContext, grant: &Grant) -> bool {
    let claim = ctx.claim;
    // Only a claim that is not served yet can turn down a member that its snapshot policy rejects.
    let may_be_unfit = ctx.is_handed_out() && follow::has_snapshot_policy(planner, ctx);
    // Likewise one whose resize fails.
    let may_lack_size = (ctx.is_handed_out() && grant.size.is_some())
        || ctx.record.as_ref().is_some_and(|it| it.must_start_cold);
    claim.env.is_empty() && claim.volumes.is_empty() && !may_be_unfit && !may_lack_size
}

/// Returns only if the write is held back.
pub(super) fn take(
    planner: &mut Planner,
    ctx: &ClaimContext,
    pool: &Pool,
    member: &Sandbox,
    grant: &Grant,
) -> Plan<Option<Refusal>> {
    let mut edit = metadata::edit(planner, ctx, member, Launch::Warm);
    edit.owner = Some(ctx.claim.owner());
    edit.labels.extend(setting([launch_label(Launch::Warm)]));
    edit.annotations.extend(setting(annotations(ctx).into_iter().chain(grant.annotations())));
    let spec = &member.blueprint.pod_spec;
    edit.pod_spec = grant.size.as_ref().map(|size| size.applied_to(spec)).filter(|sized| sized != spec);
    let message = format_smolstr!("Took {} from the pool {}", member.meta.key.name, pool.meta.key.name);
    let reports = [launched(ctx, pool, Some(member)), Report::normal(ctx.claim, "SandboxAdopted", message)];
    let write = Write::new(Step::TakeMember, member.to_ref(), Verb::Edit(member.meta.stamp(), edit));
    planner.submit(write.urgent(true).reporting(reports)).or_wait()
}

fn start_cold<'a>(
    planner: &mut Planner,
    ctx: &ClaimContext,
    pool: &Pool,
    source: Source,
    template: &Template,
    grant: &Grant,
) -> Plan<Next<'a>> {
    let source_hash = ctx.source_hash();
    let refused = ctx.record.as_ref().filter(|record| record.inputs == Some(source_hash));
    if let Some(record) = refused.filter(|_| ctx.stored().ready_reason() == Reason::InvalidConfiguration)
        && !planner.may_retry_invalid()
    {
        return Ok(stuck::refused_as_invalid(planner, ctx, record.cause.clone()));
    }

    let mut blueprint = match injection::blueprint(ctx.claim, source.blueprint(), template) {
        Ok(blueprint) => blueprint,
        Err(obstacle) => {
            planner.reach(Step::RejectClaim);
            return stuck::blocked_once_confirmed(planner, ctx, None, None, obstacle);
        }
    };
    if let Some(size) = &grant.size {
        blueprint.pod_spec = size.applied_to(&blueprint.pod_spec);
    }
    let added = ctx.claim.pod_metadata.clone();
    blueprint.pod_metadata.labels.extend(added.labels);
    blueprint.pod_metadata.annotations.extend(added.annotations);
    let mut draft = source.draft(blueprint, ctx.claim.owner(), metadata::shared_labels(ctx));
    draft.labels.extend([launch_label(Launch::Cold)]);
    draft.annotations.extend(annotations(ctx).into_iter().chain(grant.annotations()));
    draft.annotations.insert(annotation::SOURCE_HASH.into(), format_smolstr!("{source_hash}"));
    let message =
        format_smolstr!("The pool {} has no member to give, so a new Sandbox starts", pool.meta.key.name);
    let reports = [launched(ctx, pool, None), Report::normal(ctx.claim, "SandboxProvisioned", message)];
    let place = ctx.place(Kind::Sandbox, &ctx.cold_name());
    let write = Write::new(Step::CreateColdSandbox, place, Verb::Create(draft));
    let Some(refusal) = planner.submit(write.urgent(true).reporting(reports)).or_wait()? else {
        return Ok(Next::unchanged());
    };

    let obstacle = Obstacle::refused_create(Kind::Sandbox, &refusal);
    if !obstacle.is_invalid() {
        return stuck::plan(planner, ctx, None, obstacle);
    }
    planner.confirm(ctx.references())?;
    Ok(stuck::refused_as_invalid(planner, ctx, obstacle.cause))
}

/// The pool or its template is missing or unreadable. Clients give up on that, so it is read live.
fn unusable<'a>(planner: &mut Planner, ctx: &ClaimContext) -> Plan<Next<'a>> {
    let (kind, name, parse_error, not_found) = match ctx.pool {
        Some(pool) if pool.meta.parse_error.is_none() => {
            let parse_error = ctx.template.and_then(|template| template.meta.parse_error.as_ref());
            (Kind::Template, &pool.template, parse_error, Reason::TemplateNotFound)
        }
        pool => (
            Kind::Pool,
            &ctx.claim.pool,
            pool.and_then(|it| it.meta.parse_error.as_ref()),
            Reason::WarmPoolNotFound,
        ),
    };
    let (reason, message) = match parse_error {
        Some(parse_error) => (
            Reason::InvalidConfiguration,
            format_smolstr!("{} {name} cannot be read: {parse_error}", kind.name()),
        ),
        None => (not_found, format_smolstr!("There is no {} named {name} in this namespace", kind.name())),
    };
    stuck::blocked_once_confirmed(planner, ctx, None, None, Obstacle::user_error(reason, message))
}

fn launched(ctx: &ClaimContext, pool: &Pool, member: Option<&Sandbox>) -> Report {
    Report::Launched {
        pool: pool.meta.key.clone(),
        launch: if member.is_some() { Launch::Warm } else { Launch::Cold },
        template: member
            .map_or_else(|| ctx.source().map(|it| it.template_name().clone()), subject::template_of),
        pod_ready: member.is_some_and(|member| member.status.conditions.is_ready()),
        created_by: creator(ctx.claim.meta.label(label::CREATED_BY).unwrap_or_default()),
    }
}

pub(super) fn annotations(ctx: &ClaimContext) -> Labels {
    let trace = ctx.claim.meta.annotation(annotation::TRACE_CONTEXT);
    [reservation(ctx), (annotation::CLAIM_NAME.into(), ctx.claim.meta.key.name.clone())]
        .into_iter()
        .chain(trace.map(|it| (annotation::TRACE_CONTEXT.into(), it.into())))
        .collect()
}

fn launch_label(launch: Launch) -> (Text, Text) {
    (label::LAUNCH_TYPE.into(), launch.name().into())
}

pub(super) fn setting(
    entries: impl IntoIterator<Item = (Text, Text)>,
) -> impl Iterator<Item = (Text, Option<Text>)> {
    entries.into_iter().map(|(key, value)| (key, Some(value)))
}
