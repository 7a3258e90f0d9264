//! Removing the Sandboxes that a claim's stored status does not want.

use super::Order;
use crate::Step;
use crate::api::Verb;
use crate::plan::context::Write;
use crate::plan::{Cx, Plan};
use crate::view::{Sandbox, View};

pub(super) fn delete_discarded(cx: &mut Cx, order: &Order) -> Plan {
    let Some(sandbox) = owned(cx, order).find(|sandbox| order.discards(sandbox)) else { return Ok(()) };
    let delete = Verb::Delete(sandbox.meta.uid.clone(), None);
    cx.send(Write::new(Step::DeleteDiscardedSandbox, sandbox.to_ref(), delete).urgent(!order.is_given_up()))
}

/// Overlapping leaders, or a write that lands late, can leave a claim with more than one.
pub(super) fn delete_losers(cx: &mut Cx, order: &Order) -> Plan {
    let bound = order.claim.status.sandbox.as_ref();
    let has_lost =
        |it: &&Sandbox| order.is_given_up() || bound.is_some_and(|bound| *bound != it.meta.key.name);
    let Some(loser) = owned(cx, order).find(has_lost) else { return Ok(()) };
    // The claim still rejects this very version of it, and binding it would first change the version.
    cx.confirm_after(order.claim.to_ref(), &loser.meta.stamp())?;
    let delete = Verb::Delete(loser.meta.uid.clone(), Some(loser.meta.version));
    cx.send(Write::new(Step::DeleteLoser, loser.to_ref(), delete))
}

fn owned<'a>(cx: &Cx<'a>, order: &Order) -> impl Iterator<Item = &'a Sandbox> + use<'a> {
    cx.cache.sandboxes_of(&order.claim.meta).map(AsRef::as_ref).filter(|sandbox| !sandbox.meta.terminating)
}
