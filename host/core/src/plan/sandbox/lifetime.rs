//! The `lifetime` hook, and the guards on putting a sandbox to sleep or ending it (G7).

use std::time::Duration;

use smol_str::format_smolstr;

use super::role::Role;
use super::{SandboxContext, busy_probe, drain, expiry, hold, kept_awake, status};
use crate::guard::{self, Guard};
use crate::hook::encoding::{parse_duration, parse_time};
use crate::hook::lifetime::{Action, Input};
use crate::hook::{self, Hook, Ruling};
use crate::keys::annotation;
use crate::memory::Attempt;
use crate::plan::expiry::Expiry;
use crate::plan::{Plan, Planner, budget};
use crate::status::{Progress, SandboxState};
use crate::util::quoted;
use crate::view::{Kind, Meta, View, type_};
use crate::{Routers, Text, Time};

/// Ends the plan only to carry a verdict out. The rest of it goes on while a policy thinks or a guard holds it.
pub(super) fn plan(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    follow_policy(planner, ctx)?;
    drain::cancel(planner);
    Ok(())
}

fn follow_policy(planner: &mut Planner, ctx: &SandboxContext) -> Plan {
    let is_asked = ctx.is_handed_out() && planner.state.has_policy_for(Hook::Lifetime, ctx.subject_meta());
    let Some(began) = is_asked.then(|| service_began(ctx)).flatten() else {
        planner.memory.sleep = None;
        return Ok(());
    };
    let Ok(ruling) = ask(planner, ctx, began) else { return Ok(()) };
    if let Ruling::NoOpinion | Ruling::Verdict { action: hook::Action::Lifetime(Action::Keep(_)), .. } =
        ruling
    {
        kept_awake::note_answer(planner, ctx);
    }
    let Ruling::Verdict {
        policy,
        action: hook::Action::Lifetime(action @ (Action::Suspend | Action::Expire)),
        reason,
    } = ruling
    else {
        planner.memory.vetoed = None;
        return Ok(());
    };

    planner.memory.vetoed =
        planner.memory.vetoed.filter(|(held, _)| *held == action).or(Some((action, None)));
    if !passes_guards(planner, ctx, &policy, action, began) {
        return Ok(());
    }
    if action == Action::Suspend && !drain::is_complete(planner, ctx, &policy)? {
        return Ok(());
    }
    // The permission, or what keeps it awake, may have changed since the cache last heard of it.
    let template = ctx.role.claim().and(planner.cache.template_of(ctx.sandbox));
    planner.confirm(ctx.role.claim().map(View::to_ref).into_iter().chain(template.map(View::to_ref)))?;
    planner.memory.vetoed = None;
    if action == Action::Expire {
        let message = format_smolstr!("The policy {policy} has ended it: {reason}");
        return expiry::plan(planner, ctx, Expiry::by_verdict(ctx.subject_meta(), message));
    }
    let ignored = keep_awake_until(planner, ctx).err().map(|why| format!(". {why}")).unwrap_or_default();
    let next =
        hold::sleep(planner, ctx, &format!("The policy {policy} has put it to sleep: {reason}{ignored}"))?;
    status::publish(planner, ctx, next)
}

/// When it was handed out. None after an expiry, until it is again.
fn service_began(ctx: &SandboxContext) -> Option<Time> {
    let conditions = ctx.role.claim().map_or(ctx.stored(), |claim| &claim.status.conditions);
    // If no policy matched at the hand-out, nothing recorded it.
    let unrecorded = ctx.subject_meta().created.max(ctx.sandbox.meta.created);
    let is_over = conditions.is_out_of_service() || matches!(ctx.state, SandboxState::Expired);
    (!is_over).then(|| conditions.holding(type_::IN_SERVICE).map_or(unrecorded, |it| it.since))
}

fn ask(planner: &mut Planner, ctx: &SandboxContext, began: Time) -> Plan<Ruling> {
    let (now, suspended) = (planner.now, ctx.sandbox.suspended);
    let changed = ctx.stored().get(type_::READY).map(|ready| now.since(ready.since.max(began)));
    let input = Input {
        age: now.since(began),
        ready_for: changed.filter(|_| ctx.stored().is_ready() && !suspended),
        asleep_for: changed.filter(|_| matches!(ctx.state, SandboxState::Asleep) && !suspended),
        suspended,
        ..Input::default()
    };
    let was_told_unknown = planner.memory.sleep.as_ref().is_some_and(|it| it.attempt.traffic.is_none());
    if was_told_unknown && planner.state.routers.knows_activity() {
        planner.last_reply(Hook::Lifetime).into_iter().for_each(|reply| reply.until = Some(now));
    }

    let (meta, mut attempt) = (&ctx.sandbox.meta, None);
    let complete = |planner: &Planner, input: &mut hook::Input| {
        if let hook::Input::Lifetime(input) = input {
            let routers = &planner.state.routers;
            input.waiting_for_room = waiting_for_room(planner, &meta.key.namespace);
            input.activity = routers.activity(meta, now);
            let traffic = input.activity.as_ref().map(kept_awake::by_traffic);
            attempt = Some(Attempt { traffic, uses: routers.uses(meta), ..Attempt::default() });
        }
    };
    let ruling =
        planner.ask_lazily(&ctx.role.subject(ctx.sandbox), &(), hook::Input::Lifetime(input), complete);
    if let Some(attempt) = attempt.filter(|_| planner.config.routers == Routers::Attached) {
        let sleep = planner.memory.sleep.get_or_insert_default();
        sleep.attempt = attempt;
        sleep.kept_awake.take_if(|_| ctx.sandbox.is_stopped());
    }
    ruling
}

fn waiting_for_room(planner: &Planner, namespace: &Text) -> u32 {
    let pools = planner.cache.in_namespace(Kind::Pool, namespace);
    let claims = pools.flat_map(|pool| planner.cache.unready_claims_on(&pool.meta().key));
    let records = claims
        .filter(|it| it.state().awaits_sandbox())
        .filter_map(|it| Progress::read(&it.status.conditions));
    records.filter(|it| it.cause.lacks_room()).count() as u32
}

fn passes_guards(
    planner: &mut Planner,
    ctx: &SandboxContext,
    policy: &Text,
    action: Action,
    began: Time,
) -> bool {
    if let Err(why) = permission(planner, ctx, action) {
        planner.veto_because(Hook::Lifetime, policy, Guard::Lifetime, Some(&why));
        planner.defer(Hook::Lifetime);
        return false;
    }
    let sleeps = action == Action::Suspend;
    let probe =
        authority(planner, ctx).and_then(|it| it.annotation(annotation::BUSY_PROBE)).filter(|_| sleeps);
    // Whatever may last comes before the renewal, or each plan would ask the policy again.
    let is_possible = (!sleeps
        || (may_sleep(planner, ctx, policy, began) && drain::is_possible(planner, ctx, policy)))
        && probe.is_none_or(|probe| busy_probe::is_possible(planner, policy, probe));
    if !is_possible {
        planner.defer(Hook::Lifetime);
        return false;
    }
    // A sleep costs nothing of a budget, and stops only once that is used up.
    let (subject, is_disruption) = (&ctx.role.subject(ctx.sandbox), action == Action::Expire);
    let target = budget::Target { subject, pod: ctx.pod(), attempt: 0, is_disruption };
    planner.renew_if_deferred(Hook::Lifetime).is_ok()
        && (!sleeps || drain::is_verdict_current(planner, ctx))
        && probe.is_none_or(|probe| busy_probe::is_idle(planner, ctx, policy, probe))
        && matches!(budget::allows_at_rate(planner, Hook::Lifetime, policy, &target), Ok(true))
}

/// The object whose annotations allow and bound a verdict. A tenant who may only write claims cannot edit it.
fn authority<'a>(planner: &Planner<'a>, ctx: &SandboxContext<'a>) -> Option<&'a Meta> {
    match ctx.role {
        Role::Claimed(_) => planner.cache.template_of(ctx.sandbox).map(|template| &template.meta),
        Role::Direct => Some(&ctx.sandbox.meta),
        Role::Member(_) => None,
    }
}

fn permission(planner: &Planner, ctx: &SandboxContext, action: Action) -> Result<(), String> {
    let authority = authority(planner, ctx).ok_or("Its template is gone")?;
    match authority.annotation(annotation::LIFETIME).map(str::trim) {
        Some("expire") => Ok(()),
        Some("suspend") if action == Action::Suspend => Ok(()),
        Some("suspend") => Err(format!("On {} it allows `suspend`, but not `expire`", authority.key.name)),
        Some(other) => {
            Err(format!("On {} it is {}, not `suspend` or `expire`", authority.key.name, quoted(other)))
        }
        None => Err(format!("It is not set on {}", authority.key.name)),
    }
}

fn may_sleep(planner: &mut Planner, ctx: &SandboxContext, policy: &Text, began: Time) -> bool {
    let is_serving = planner.cache.serving_pod(ctx.sandbox).is_some()
        && planner.cache.pods_of(ctx.sandbox).count() == 1
        && ctx.role.claim().is_none_or(|claim| claim.status.conditions.is_ready());
    let Some(ready) = ctx.stored().holding(type_::READY).filter(|_| is_serving) else { return false };
    let has_woken = ctx.stored().get(type_::SUSPENDED).is_some_and(|it| it.since > began);
    let woken_until = has_woken.then(|| ready.since + guard::SHORTEST_WAKE);
    let asked_until = keep_awake_until(planner, ctx).ok().flatten();
    let is_kept_awake = woken_until.max(asked_until).is_some_and(|until| !planner.is_due(until));
    if asked_until.is_some() {
        kept_awake::veto(planner, policy, kept_awake::BY_ANNOTATION.into());
    } else if is_kept_awake {
        planner.veto(Hook::Lifetime, policy, Guard::KeepAwake);
    }
    !is_kept_awake
}

/// The later of the claim's and the Sandbox's times. An error says why one is ignored, if no other counts.
fn keep_awake_until(planner: &Planner, ctx: &SandboxContext) -> Result<Option<Time>, String> {
    use annotation::{KEEP_AWAKE_UNTIL, MAX_KEEP_AWAKE};
    let read = |text: &str| {
        let until = parse_time(text)
            .ok_or_else(|| format!("{} is not a time such as 2027-01-04T09:00:00Z", quoted(text)))?;
        let longest =
            authority(planner, ctx).and_then(|it| it.annotation(MAX_KEEP_AWAKE)).map(parse_duration);
        // A bound that cannot be read must not cost a user the default.
        let longest: Duration = longest.and_then(Result::ok).unwrap_or(guard::LONGEST_KEEP_AWAKE);
        match planner.now + longest >= until {
            true => Ok(until),
            false => Err(format!(
                "it lies more than {} ahead ({MAX_KEEP_AWAKE})",
                hook::encoding::duration_text(longest)
            )),
        }
    };
    let times = [ctx.subject_meta(), &ctx.sandbox.meta].map(|it| it.annotation(KEEP_AWAKE_UNTIL).map(read));
    match times.iter().flatten().flatten().max().filter(|until| **until > planner.now) {
        Some(until) => Ok(Some(*until)),
        None => times
            .into_iter()
            .flatten()
            .find_map(Result::err)
            .map_or(Ok(None), |why| Err(format!("Its {KEEP_AWAKE_UNTIL} is ignored: {why}"))),
    }
}
