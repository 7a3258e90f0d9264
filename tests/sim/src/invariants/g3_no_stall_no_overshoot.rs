//! A leader never creates beyond the target, and refill waits for nothing but back-off.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use berm_core::Event;
use berm_core::api::{Draft, Verb};
use berm_core::hook::{Action, Answer, Input, Question, Ruling};
use berm_core::keys::annotation;
use berm_core::view::{Kind, Meta, Pool, Ref, Sandbox, Uid};

use super::g8_quiet_at_rest::{can_fill, least_size, target};
use super::{Check, Invariant, Scene, ensure, listed_sandboxes};
use crate::leader::{Leader, Sent};
use crate::server::{Change, Server};
use crate::users::Image;

/// A member whose deletion has taken this long may be replaced.
const OVERDUE_AFTER: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default, Hash)]
pub struct NoStallNoOvershoot {
    /// By term: the highest target that the leader was given.
    targets: BTreeMap<u32, u32>,
    /// By term and pool: the members that the leader asked for or was shown in a list, and whether
    /// each still counts. It cannot answer for what other leaders create behind its back.
    known: BTreeMap<(u32, Uid), BTreeMap<Ref, bool>>,
    departed: BTreeSet<Uid>,
    /// The highest surge that a user has asked for.
    surge: u32,
}

fn pool_of(member: &Meta) -> Option<&Uid> {
    member.controller_of(Kind::Pool).map(|pool| &pool.uid)
}

/// A member whose pod is refused stops the growth.
fn can_grow(server: &Server, pool: &Pool) -> bool {
    can_fill(server, pool)
        && server
            .sandboxes_of(&pool.meta)
            .all(|it| it.is_canary() || Image::of(&it.blueprint.pod_spec).is_valid())
}

impl Invariant for NoStallNoOvershoot {
    fn heard(&mut self, term: u32, event: &Event) {
        for (member, pool) in listed_sandboxes(event).iter().filter_map(|it| Some((it, pool_of(it.meta())?)))
        {
            self.known
                .entry((term, pool.clone()))
                .or_default()
                .entry(member.to_ref())
                .or_insert(!self.departed.contains(&member.meta().uid));
        }
    }

    fn answered(&mut self, term: u32, question: &Question, answer: &Answer) {
        let Input::Scale(pool) = &question.input else { return };
        let target = match answer.ruling {
            Ruling::Verdict { action: Action::Scale(action), .. } => action.target,
            _ => pool.previous_target,
        };
        let highest = self.targets.entry(term).or_default();
        *highest = target.min(pool.max_replicas).max(*highest);
    }

    fn sent(&mut self, scene: &Scene, sent: &Sent) -> Check {
        let (Verb::Create(Draft { owner: Some(pool), .. }), Kind::Pool, Kind::Sandbox) =
            (&sent.call.verb, sent.call.actor.kind, sent.call.target.kind)
        else {
            return Ok(());
        };
        let known = self.known.entry((sent.term, pool.uid.clone())).or_default();
        if known.contains_key(&sent.call.target) {
            return Ok(());
        }
        known.insert(sent.call.target.clone(), true);
        let meta = |place: &Ref| scene.server.object(place).map(|it| it.meta());
        let is_overdue = |place: &Ref| {
            meta(place)
                .and_then(|it| it.deletion.as_ref())
                .is_some_and(|it| it.due + OVERDUE_AFTER <= scene.now)
        };
        let exists = |place: &Ref| meta(place).is_some_and(|it| pool_of(it) == Some(&pool.uid));
        let may_land = |place: &Ref| {
            let mut on_their_way = scene.leaders.iter().flat_map(Leader::unserved).chain(scene.strays);
            on_their_way.any(|other| {
                other.term == sent.term
                    && other.call.target == *place
                    && matches!(other.call.verb, Verb::Create(_))
            })
        };
        let takes_room = |place| (exists(place) || may_land(place)) && !is_overdue(place);
        let count = known.iter().filter(|(place, counts)| **counts && takes_room(place)).count();
        let target = self.targets.get(&sent.term).copied().unwrap_or(0);
        let most = target + self.surge.min(target.max(1));
        ensure!(count <= most as usize, "{} makes {count} members, for a target of {target}", sent.which());
        Ok(())
    }

    fn changed(&mut self, _: &Scene, change: &Change, _: Option<&Sent>) -> Check {
        if let (_, Some(pool)) = change.of::<Pool>() {
            let surge = pool.meta.annotation(annotation::ROLLOUT_SURGE).and_then(|it| it.parse().ok());
            self.surge = self.surge.max(surge.unwrap_or(0));
        }
        // A copy of its create that lands after this is a child that arrives unwanted.
        let [was, is] = [&change.old, &change.new].map(|it| it.as_ref().and_then(|it| pool_of(it.meta())));
        if was.is_some() && is.is_none() {
            self.departed.extend(change.old.as_ref().map(|member| member.meta().uid.clone()));
            self.known
                .values_mut()
                .filter_map(|known| known.get_mut(&change.place))
                .for_each(|counts| *counts = false);
        }
        Ok(())
    }

    fn unhindered(&mut self, server: &Server) -> Check {
        for pool in server.all::<Pool>().filter(|pool| can_grow(server, pool)) {
            let members = server.sandboxes_of(&pool.meta).filter(|it| !it.is_canary()).count();
            ensure!(members >= least_size(pool), "refill stalls at {members} of {} members", target(pool));
        }
        Ok(())
    }

    fn at_rest(&mut self, Scene { server, .. }: &Scene) -> Check {
        for pool in server.all::<Pool>().filter(|pool| pool.meta.parse_error.is_none()) {
            let members: Vec<&Sandbox> = server.sandboxes_of(&pool.meta).collect();
            let is_right =
                members.len() == target(pool) || (members.len() < target(pool) && !can_grow(server, pool));
            ensure!(
                is_right,
                "the pool rests with {} members, for a target of {}",
                members.len(),
                target(pool)
            );
        }
        Ok(())
    }
}
