//! Removing what a claim's stored status does not want.

use super::{ClaimContext, expiry, replace, restore};
use crate::api::{Changes, Edit, Verb};
use crate::keys::annotation;
use crate::plan::write::Write;
use crate::plan::{Plan, Planner, network, sandbox};
use crate::view::{Sandbox, View};
use crate::{Labels, Step, Text};

pub(super) fn delete_discarded(planner: &mut Planner, ctx: &ClaimContext) -> Plan {
    let Some(sandbox) = owned(planner, ctx).find(|sandbox| ctx.discards(sandbox)) else { return Ok(()) };
    if !sandbox::release_retained_volumes(planner, sandbox)? {
        return Ok(());
    }
    let delete = Verb::Delete(sandbox.meta.uid.clone(), None);
    planner.write_or_skip(
        Write::new(Step::DeleteDiscardedSandbox, sandbox.to_ref(), delete).urgent(!ctx.is_rolled_back()),
    )
}

/// Overlapping leaders, or a write that lands late, can leave a claim with more than one.
pub(super) fn delete_surplus(planner: &mut Planner, ctx: &ClaimContext) -> Plan {
    let bound = ctx.claim.status.sandbox.as_ref();
    let is_surplus = |it: &&Sandbox| {
        ctx.is_rolled_back() || bound.map_or(expiry::is_recorded(ctx), |bound| *bound != it.meta.key.name)
    };
    let mut unwanted = owned(planner, ctx).filter(is_surplus);
    let Some(surplus) = unwanted.find(|it| !replace::is_awaited(planner, ctx, it)) else { return Ok(()) };
    // A live read shows that the claim still does not want it. Binding it later would change its
    // resourceVersion first.
    planner.confirm_after(ctx.claim.to_ref(), &surplus.meta.stamp())?;
    if surplus.restore().is_some() {
        return restore::release(planner, ctx, surplus);
    }
    let delete = Verb::Delete(surplus.meta.uid.clone(), Some(surplus.meta.version));
    planner.write_or_skip(Write::new(Step::DeleteLoser, surplus.to_ref(), delete))
}

/// What an older controller left: a NetworkPolicy of the claim's own, and a note that names another Sandbox.
pub(super) fn remove_legacy(planner: &mut Planner, ctx: &ClaimContext) -> Plan {
    let claim = ctx.claim;
    if claim.meta.parse_error.is_some() || ctx.stored().is_empty() {
        return Ok(());
    }
    network::delete_own(planner, &claim.meta)?;
    let is_about_to_be_true = |name: &Text| {
        planner.config.upstream_annotations && owned(planner, ctx).any(|it| it.meta.key.name == *name)
    };
    let untrue = |entries: &Labels| -> Changes {
        let note = entries.get(annotation::SANDBOX_NAME);
        note.filter(|name| Some(*name) != claim.status.sandbox.as_ref() && !is_about_to_be_true(name))
            .map(|_| (annotation::SANDBOX_NAME.into(), None))
            .into_iter()
            .collect()
    };
    let edit = Edit {
        labels: untrue(&claim.meta.labels),
        annotations: untrue(&claim.meta.annotations),
        ..Edit::default()
    };
    if edit.is_empty() {
        return Ok(());
    }
    planner.write_or_skip(Write::new(
        Step::ForgetSandboxName,
        claim.to_ref(),
        Verb::Edit(claim.meta.stamp(), edit),
    ))
}

fn owned<'a>(planner: &Planner<'a>, ctx: &ClaimContext) -> impl Iterator<Item = &'a Sandbox> + use<'a> {
    planner.cache.sandboxes_of(&ctx.claim.meta).map(AsRef::as_ref).filter(|sandbox| !sandbox.meta.terminating)
}
