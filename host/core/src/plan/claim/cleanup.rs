//! Removing what a claim's stored status does not want.

use super::{Order, expiry};
use crate::api::{Changes, Edit, Verb};
use crate::keys::annotation;
use crate::plan::context::Write;
use crate::plan::{Cx, Plan, network, sandbox};
use crate::view::{Sandbox, View};
use crate::{Labels, Step};

pub(super) fn delete_discarded(cx: &mut Cx, order: &Order) -> Plan {
    let Some(sandbox) = owned(cx, order).find(|sandbox| order.discards(sandbox)) else { return Ok(()) };
    if !sandbox::spare_volumes(cx, sandbox)? {
        return Ok(());
    }
    let delete = Verb::Delete(sandbox.meta.uid.clone(), None);
    cx.send(Write::new(Step::DeleteDiscardedSandbox, sandbox.to_ref(), delete).urgent(!order.is_given_up()))
}

/// Overlapping leaders, or a write that lands late, can leave a claim with more than one.
pub(super) fn delete_losers(cx: &mut Cx, order: &Order) -> Plan {
    let bound = order.claim.status.sandbox.as_ref();
    let has_lost = |it: &&Sandbox| {
        order.is_given_up() || bound.map_or(expiry::is_recorded(order), |bound| *bound != it.meta.key.name)
    };
    let Some(loser) = owned(cx, order).find(has_lost) else { return Ok(()) };
    // The claim still rejects this very version of it, and binding it would first change the version.
    cx.confirm_after(order.claim.to_ref(), &loser.meta.stamp())?;
    let delete = Verb::Delete(loser.meta.uid.clone(), Some(loser.meta.version));
    cx.send(Write::new(Step::DeleteLoser, loser.to_ref(), delete))
}

/// What an older controller left: a NetworkPolicy of the claim's own, and a note that names another Sandbox.
pub(super) fn remove_legacy(cx: &mut Cx, order: &Order) -> Plan {
    let claim = order.claim;
    if claim.meta.flaw.is_some() || order.stored().0.is_empty() {
        return Ok(());
    }
    network::delete_own(cx, &claim.meta)?;
    let untrue = |entries: &Labels| -> Changes {
        let note = entries.get(annotation::SANDBOX_NAME);
        note.filter(|name| Some(*name) != claim.status.sandbox.as_ref())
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
    cx.send(Write::new(Step::ForgetSandboxName, claim.to_ref(), Verb::Edit(claim.meta.stamp(), edit)))
}

fn owned<'a>(cx: &Cx<'a>, order: &Order) -> impl Iterator<Item = &'a Sandbox> + use<'a> {
    cx.cache.sandboxes_of(&order.claim.meta).map(AsRef::as_ref).filter(|sandbox| !sandbox.meta.terminating)
}
