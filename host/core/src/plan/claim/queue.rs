//! Whose turn it is among the claims that admission holds back, and who holds a place under a limit (G10).

use super::{ClaimContext, candidates};
use crate::cache::Cache;
use crate::hook::admit::Limit;
use crate::plan::{Planner, PlannerState};
use crate::queue::{LimitGroup, Needs, Position};
use crate::status::ClaimState;
use crate::view::{Claim, Key, Kind, Meta, Pool, Ref, Sandbox};
use crate::{Step, Text};

/// Requeues the first claim that can be served now, in each namespace where that may have changed. When that
/// claim leaves the queue, the next one is requeued.
pub(crate) fn requeue_heads(cache: &Cache, state: &mut PlannerState) {
    for namespace in state.claim_queue.take_changed() {
        let first = heads_that_can_go(cache, state, &namespace).map(|(position, _)| position).min();
        let Some(name) = first.map(|it| it.name.clone()).filter(|_| !is_on_hold(state, &namespace)) else {
            continue;
        };
        let head = Ref::new(Kind::Claim, Key { namespace, name });
        // A plan would withdraw that write, which frees a Sandbox and so calls the head again, without end.
        if !state.calls.of_actor(&head).any(|it| it.call.target.kind == Kind::Sandbox) {
            state.steps.insert(Step::CallHead);
            state.queue.push(head);
        }
    }
}

/// The cache may lack the last leader's newest Sandboxes, a claim may have a place to keep, or the order is
/// not known yet.
fn is_on_hold(state: &PlannerState, namespace: &Text) -> bool {
    state.awaits_member_list()
        || state.has_unseen_claims()
        || state.claim_queue.awaits_first_answers(namespace)
}

fn heads_that_can_go<'a>(
    cache: &'a Cache,
    state: &'a PlannerState,
    namespace: &'a Text,
) -> impl Iterator<Item = (&'a Position, &'a Needs)> {
    let has_member = |name: &Text| {
        let pool = cache.get::<Pool>(&Key { namespace: namespace.clone(), name: name.clone() });
        pool.is_some_and(|pool| candidates::has_free_member(cache, state, pool))
    };
    state.claim_queue.heads(namespace).filter(move |(_, Needs { place, member })| {
        place.as_ref().is_none_or(|limit| has_room(cache, state, namespace, limit))
            && member.as_ref().is_none_or(has_member)
    })
}

fn has_room(cache: &Cache, state: &PlannerState, namespace: &Text, limit: &Limit) -> bool {
    state.places.taken(cache, namespace, limit.group.as_ref()) < limit.max_claims
}

/// What the claim needs under these terms. A place that it holds already does not count against it.
pub(super) fn needs(planner: &Planner, claim: &Claim, limit: Option<&Limit>, cold: bool) -> Needs {
    let place = limit.map(|Limit { group, max_claims }| {
        let own = planner.state.places.taken_by(planner.cache, &claim.meta, group.as_ref());
        Limit { group: group.clone(), max_claims: max_claims.saturating_add(own) }
    });
    Needs { place, member: (!cold).then(|| claim.pool.clone()) }
}

/// Whether there is room for the claim, and none ahead of it could use the same place or member now.
pub(super) fn is_turn_of(planner: &Planner, claim: &Meta, position: &Position, needs: &Needs) -> bool {
    let (cache, state, namespace) = (planner.cache, &*planner.state, &claim.key.namespace);
    if needs.place.is_none() && needs.member.is_none() {
        return true;
    }
    let contested = Needs {
        place: needs.place.clone().filter(|_| state.places.group_of(claim).is_none()),
        ..needs.clone()
    };
    !is_on_hold(state, namespace)
        && needs.place.as_ref().is_none_or(|limit| has_room(cache, state, namespace, limit))
        && !is_behind(planner, namespace, position, &contested)
}

/// Whether a claim ahead of this position is about to be served, with something that `needs` names.
pub(super) fn is_behind(planner: &Planner, namespace: &Text, position: &Position, needs: &Needs) -> bool {
    let overlap = |(one, other): (&Limit, &Limit)| {
        one.group.is_none() || other.group.is_none() || one.group == other.group
    };
    heads_that_can_go(planner.cache, planner.state, namespace).any(|(theirs, Needs { place, member })| {
        theirs < position
            && theirs.name != position.name
            && (place.as_ref().zip(needs.place.as_ref()).is_some_and(overlap)
                || (member.is_some() && *member == needs.member))
    })
}

/// Frees the place that the claim no longer needs, or gives it back the one that it must keep. No write of
/// the claim's is pending when this runs.
pub(super) fn update_place(planner: &mut Planner, ctx: &ClaimContext) {
    let (meta, state) = (&ctx.claim.meta, &mut *planner.state);
    if !is_to_be_served(ctx.claim) {
        return forget_claim(state, &Ref::new(Kind::Claim, meta.key.clone()));
    }
    let has_sandbox = planner.cache.sandboxes_of(meta).any(|it| !it.meta.terminating && !ctx.discards(it));
    if has_sandbox || (!ctx.has_lost_sandbox() && ctx.claim.is_queued()) {
        release_place(state, meta);
    } else if ctx.has_lost_sandbox() && state.places.group_of(meta).is_none() {
        let group = planner.cache.sandboxes_of(meta).next().map(|it| LimitGroup::Known(it.group().cloned()));
        state.places.hold(meta, group.unwrap_or(LimitGroup::Unknown));
    }
}

pub(super) fn release_place(state: &mut PlannerState, claim: &Meta) {
    if state.places.release(claim) {
        state.claim_queue.mark_changed(&claim.key.namespace);
    }
}

/// Lets the claim of a Sandbox that has just gone keep its place, before any other can see it free.
pub(crate) fn keep_place(cache: &Cache, state: &mut PlannerState, gone: &Sandbox) {
    let claim = cache.controller::<Claim>(&gone.meta);
    if let Some(claim) = claim.filter(|it| is_to_be_served(it) && !it.status.conditions.is_out_of_service())
        && state.places.group_of(&claim.meta).is_none()
    {
        state.places.hold(&claim.meta, LimitGroup::Known(gone.group().cloned()));
    }
}

/// For an actor that is gone or will not be served. A take or create that is still pending keeps its place.
pub(crate) fn forget_claim(state: &mut PlannerState, actor: &Ref) {
    if actor.kind == Kind::Claim {
        state.claim_queue.leave(&actor.key);
        if state.calls.of_actor(actor).next().is_none() && state.places.forget(&actor.key) {
            state.claim_queue.mark_changed(&actor.key.namespace);
        }
    }
}

fn is_to_be_served(claim: &Claim) -> bool {
    let state = claim.state();
    !claim.meta.terminating && (state.awaits_sandbox() || matches!(state, ClaimState::Ready))
}
