//! One leader never serves beyond a limit that a verdict names, and leaves no claim queued that it could serve.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use berm_core::api::{Call, Draft, Edit, Outcome, Verb};
use berm_core::hook::admit::{self, Limit};
use berm_core::hook::{Action, Answer, Input, Question};
use berm_core::keys::annotation;
use berm_core::status::ClaimState;
use berm_core::view::{Claim, Kind, Meta, Object, Sandbox, Uid};
use berm_core::{Event, Step, Text};

use super::g8_held_up::suitable_member;
use super::{Check, Invariant, Scene, ensure, listed_sandboxes};
use crate::leader::{Leader, Sent};
use crate::plugins::Gate;
use crate::server::{Change, Server};

#[derive(Clone, Debug, Default, Hash)]
pub struct LimitHolds {
    /// By term and claim: the limit in the last answer, until a write makes use of it.
    limits: BTreeMap<(u32, Text), Limit>,
    /// By term and claim: the last take or cold start. It is judged once, however often it is resent.
    judged: BTreeMap<(u32, Text), Arc<Call>>,
    /// The claims with a take or cold start that got no answer. They keep their places, queued or not.
    in_doubt: BTreeSet<Text>,
    /// The Sandboxes that each term has taken, created or been shown in a list. It cannot answer for what
    /// other leaders do behind its back.
    known: BTreeSet<(u32, Uid)>,
    /// By term, the claims that it has handed out and that have not expired, with their groups.
    handed_out: BTreeMap<(u32, Uid), Option<Text>>,
    /// The claims that were ever not to be served. A late write for one of them serves nobody.
    withdrawn: BTreeSet<Uid>,
    /// The claims whose writes went out together with the one being judged, and their limits.
    together: BTreeMap<Uid, Option<Limit>>,
}

/// The claim that a take or a cold start is for, and its group.
fn admitted(sent: &Sent) -> Option<(&Uid, Option<&Text>)> {
    match (sent.call.step, &sent.call.verb) {
        (Step::TakeMember, Verb::Edit(_, Edit { owner, annotations, .. })) => {
            Some((&owner.as_ref()?.uid, annotations.get(annotation::GROUP).and_then(Option::as_ref)))
        }
        (Step::CreateColdSandbox, Verb::Create(Draft { owner, annotations, .. })) => {
            Some((&owner.as_ref()?.uid, annotations.get(annotation::GROUP)))
        }
        _ => None,
    }
}

fn group_of(sandbox: &Sandbox) -> Option<&Text> {
    sandbox.meta.annotations.get(annotation::GROUP)
}

fn may_land(server: &Server, sent: &Sent) -> bool {
    server.object(&sent.call.target).map(|it| it.meta().version) == sent.call.preconditions().1
}

impl LimitHolds {
    /// The claims that hold a place under this limit, as far as the leader of this term must know.
    fn holders<'a>(&'a self, scene: &Scene<'a>, term: u32, limit: &Limit) -> BTreeSet<&'a Uid> {
        let counts = |group: Option<&Text>| limit.group.is_none() || limit.group.as_ref() == group;
        let stored =
            scene.server.all::<Sandbox>().filter(|it| self.known.contains(&(term, it.meta.uid.clone())));
        let stored = stored.filter_map(|it| Some((&it.meta.controller_of(Kind::Claim)?.uid, group_of(it))));
        let lost = self.handed_out.iter().filter(|((by, claim), _)| {
            *by == term
                && !scene
                    .server
                    .all::<Sandbox>()
                    .any(|it| it.meta.controller.as_ref().is_some_and(|owner| owner.uid == *claim))
        });
        let on_their_way = scene.leaders.iter().flat_map(Leader::unserved).chain(scene.strays);
        let pending =
            on_their_way.filter(|it| it.term == term && may_land(scene.server, it)).filter_map(admitted);
        // Of two that went out together, either may have been admitted first.
        let is_no_laxer =
            |theirs: &Limit| theirs.group == limit.group && theirs.max_claims <= limit.max_claims;
        let pending = pending.filter(|(claim, _)| {
            self.together.get(claim).is_none_or(|it| it.as_ref().is_some_and(is_no_laxer))
        });
        let all = stored.chain(lost.map(|((_, claim), group)| (claim, group.as_ref()))).chain(pending);
        all.filter(|(claim, group)| counts(*group) && !self.withdrawn.contains(claim))
            .map(|it| it.0)
            .collect()
    }
}

impl Invariant for LimitHolds {
    fn heard(&mut self, term: u32, event: &Event) {
        self.together.clear();
        if let Event::PoliciesChanged(_) = event {
            self.limits.retain(|(by, _), _| *by != term);
        }
        if let Event::Replied(call, Outcome::Unknown(_)) = event
            && matches!(call.step, Step::TakeMember | Step::CreateColdSandbox)
        {
            self.in_doubt.insert(call.actor.key.name.clone());
        }
        let listed = listed_sandboxes(event).iter().map(Object::meta);
        let claimed = listed.filter(|it| it.controller_of(Kind::Claim).is_some());
        self.known.extend(claimed.map(|it| (term, it.uid.clone())));
    }

    fn answered(&mut self, term: u32, question: &Question, answer: &Answer) {
        let Input::Admit(input) = &question.input else { return };
        let key = (term, question.subject.name.clone());
        self.limits.remove(&key);
        if let Some(Action::Admit(admit::Action::Serve(terms))) = answer.ruling.action() {
            self.limits.extend(terms.limit.clone().filter(|_| !input.lost_sandbox).map(|limit| (key, limit)));
        }
    }

    fn sent(&mut self, scene: &Scene, sent: &Sent) -> Check {
        let Some((claim, _)) = admitted(sent) else { return Ok(()) };
        let key = (sent.term, sent.call.actor.key.name.clone());
        let is_resent =
            self.judged.insert(key.clone(), sent.call.clone()).is_some_and(|it| Arc::ptr_eq(&it, &sent.call));
        let limit = self.limits.remove(&key).filter(|_| !is_resent);
        let is_its_own =
            |it: &Meta| !it.terminating && it.controller.as_ref().is_some_and(|it| it.uid == *claim);
        let has_sandbox = |Leader { term, core, .. }: &Leader| {
            let is_bound = matches!(core.object(&sent.call.actor), Some(Object::Claim(it)) if it.status.sandbox.is_some());
            *term == sent.term && (is_bound || core.objects(Kind::Sandbox).map(Object::meta).any(is_its_own))
        };
        // One that only swaps a stuck Sandbox for a member has its place.
        if let Some(limit) = limit.as_ref().filter(|_| !scene.leaders.iter().any(has_sandbox)) {
            let others = Vec::from_iter(
                self.holders(scene, sent.term, limit).into_iter().filter(|it| *it != claim).map(|it| &it.0),
            );
            ensure!(
                others.len() < limit.max_claims as usize,
                "{} is served beside {others:?}, under a limit of {}",
                claim.0,
                limit.max_claims
            );
        }
        self.together.insert(claim.clone(), limit);
        Ok(())
    }

    fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Check {
        if let (Some(sent), Some(sandbox)) = (by.filter(|it| admitted(it).is_some()), &change.new) {
            self.known.insert((sent.term, sandbox.meta().uid.clone()));
        }
        let (old, new) = change.of::<Claim>();
        if new.is_none_or(|it| {
            it.meta.terminating || !(it.state().awaits_sandbox() || it.status.conditions.is_ready())
        }) {
            self.withdrawn.extend(old.map(|it| it.meta.uid.clone()));
        }
        if let Some((sent, claim)) = by.zip(new).filter(|(_, claim)| claim.status.conditions.is_ready()) {
            let bound = claim
                .status
                .sandbox
                .as_ref()
                .and_then(|name| scene.server.get(&claim.meta.key.sibling(name)));
            let group = bound.and_then(group_of).cloned();
            self.handed_out.retain(|(_, uid), _| *uid != claim.meta.uid);
            self.handed_out.insert((sent.term, claim.meta.uid.clone()), group);
        } else if let Some(claim) = new.filter(|it| it.status.sandbox.is_none()) {
            // A new verdict may put it in another group.
            let mut own = self.handed_out.iter_mut().filter(|((_, uid), _)| *uid == claim.meta.uid);
            own.next().into_iter().for_each(|(_, group)| *group = None);
        }
        Ok(())
    }

    fn gated(&mut self, server: &Server, gate: Gate) -> Check {
        let claimed = server.all::<Sandbox>().filter(|it| it.recorded_claim().is_some());
        let held = claimed.filter(|it| gate.group.is_none() || group_of(it).map(Text::as_str) == gate.group);
        let may_hold_one = |claim: &&Claim| {
            let waits = claim.state().awaits_sandbox() && server.sandboxes_of(&claim.meta).next().is_none();
            waits
                && (!claim.is_queued()
                    || self.in_doubt.contains(&claim.meta.key.name)
                    || claim.meta.parse_error.is_some()
                    || matches!(claim.state(), ClaimState::NotReady(_)))
        };
        let taken = held.count() + server.all::<Claim>().filter(may_hold_one).count();
        for claim in server.all::<Claim>().filter(|it| it.is_queued() && it.meta.parse_error.is_none()) {
            let can_go = gate.cold || suitable_member(server, claim, gate.cpus.is_some()).is_some();
            ensure!(
                !can_go || taken >= gate.max_claims as usize,
                "{} stays queued, though its turn has come",
                claim.meta.uid.0
            );
        }
        Ok(())
    }
}
