//! A namespace or a cluster at a glance, from what its objects say.

use std::collections::BTreeMap;

use berm_core::diagnosis::{Diagnosis, Finding};
use berm_core::report::Launch;
use berm_core::status::{ClaimState, RollBack, RolloutRecord, SandboxState, StatusAnnotation};
use berm_core::view::{Claim, Key, Kind, Meta, Object, Pool, Ref, Sandbox, View, type_};
use berm_core::{Text, Time};
use serde::Serialize;

use crate::Listing;

/// As JSON, this is a public format. Its texts come from users and plugins, and are not sanitized.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub pools: Vec<PoolStatus>,
    pub claims: Counts,
    /// All but the members of pools.
    pub sandboxes: Counts,
    /// The claims that are to be Ready and are not, by cause. The most come first.
    pub waiting: Vec<Waiting>,
    pub rolled_back: Vec<RolledBack>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    pub namespace: Text,
    pub name: Text,
    pub ready: u32,
    pub target: u32,
    pub rollout: Option<&'static str>,
    /// How the pool's claims that have a Sandbox now came by it.
    pub warm_claims: u32,
    pub cold_claims: u32,
    pub cause: Option<String>,
    pub message: Option<Text>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub total: u32,
    pub ready: u32,
    pub sleeping: u32,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waiting {
    pub cause: String,
    pub claims: u32,
    /// Of those, the ones that have been Ready before.
    pub handed_out: u32,
    pub longest_seconds: u64,
    /// The one that has waited longest, as `NAMESPACE/NAME`.
    pub oldest: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RolledBack {
    pub policy: Text,
    pub kind: &'static str,
    pub namespace: Text,
    pub name: Text,
    pub why: Text,
}

impl Status {
    pub fn of(listing: &Listing, now: Time) -> Status {
        let mut status = Status::default();
        let mut pools: BTreeMap<&Key, PoolStatus> = listing
            .overlay
            .objects()
            .filter_map(Pool::unwrap)
            .map(|it| (&it.meta.key, PoolStatus::of(it)))
            .collect();
        for object in listing.overlay.objects() {
            match object {
                Object::Claim(claim) => status.add_claim(claim, object, now),
                Object::Sandbox(sandbox) if sandbox.meta.controller_of(Kind::Pool).is_none() => {
                    status.sandboxes.add(
                        sandbox.status.conditions.is_ready(),
                        matches!(sandbox.state(), SandboxState::Suspended | SandboxState::Asleep),
                    );
                    let claim = claim_of(listing, &sandbox.meta).and_then(Claim::unwrap);
                    if let Some(pool) = claim.and_then(|it| pools.get_mut(&it.meta.key.sibling(&it.pool))) {
                        pool.add_launch(sandbox);
                    }
                }
                _ => {}
            }
        }
        status.pools = pools.into_values().collect();
        status.waiting.sort_by_key(|it| std::cmp::Reverse(it.claims));
        status.rolled_back =
            Vec::from_iter(rolled_back(listing).map(|(object, RollBack { policy, why })| {
                let Key { namespace, name } = object.meta().key.clone();
                RolledBack { policy, kind: object.kind().name(), namespace, name, why }
            }));
        status
    }

    fn add_claim(&mut self, claim: &Claim, object: &Object, now: Time) {
        let (state, diagnosis) = (claim.state(), Diagnosis::of(object));
        let finding = diagnosis.as_ref().map_or(Finding::Pending, |it| it.finding.clone());
        let is_sleeping = matches!(finding, Finding::Suspended | Finding::Asleep);
        self.claims.add(matches!(state, ClaimState::Ready), is_sleeping);
        let is_over = claim.status.conditions.is_true(type_::FINISHED) || claim.meta.terminating;
        if !state.awaits_sandbox() || is_over || is_sleeping || finding == Finding::RolledBack {
            return;
        }
        let lapsed = claim.status.conditions.get(type_::READY).filter(|_| state.is_handed_out());
        let waited = now.since(lapsed.map_or(claim.meta.created, |ready| ready.since)).as_secs();
        let at = self.waiting.iter().position(|it| it.cause == finding.name()).unwrap_or_else(|| {
            let (cause, oldest) = (finding.name().into(), String::new());
            self.waiting.push(Waiting { cause, claims: 0, handed_out: 0, longest_seconds: 0, oldest });
            self.waiting.len() - 1
        });
        let group = &mut self.waiting[at];
        group.claims += 1;
        group.handed_out += u32::from(state.is_handed_out());
        if group.claims == 1 || waited > group.longest_seconds {
            let Key { namespace, name } = &claim.meta.key;
            (group.longest_seconds, group.oldest) = (waited, format!("{namespace}/{name}"));
        }
    }
}

impl Counts {
    fn add(&mut self, is_ready: bool, is_sleeping: bool) {
        self.total += 1;
        self.ready += u32::from(is_ready);
        self.sleeping += u32::from(is_sleeping);
    }
}

impl PoolStatus {
    fn of(pool: &Pool) -> PoolStatus {
        let explanation = StatusAnnotation::read(&pool.meta);
        PoolStatus {
            namespace: pool.meta.key.namespace.clone(),
            name: pool.meta.key.name.clone(),
            ready: pool.status.ready_replicas,
            target: explanation.as_ref().map_or(pool.replicas, |it| it.target),
            rollout: RolloutRecord::read(pool).map(|record| record.state.name()),
            warm_claims: 0,
            cold_claims: 0,
            cause: explanation.as_ref().map(|it| it.cause.to_string()),
            message: explanation.map(|it| it.message),
        }
    }

    fn add_launch(&mut self, sandbox: &Sandbox) {
        match Launch::of(sandbox) {
            Launch::Warm => self.warm_claims += 1,
            Launch::Cold => self.cold_claims += 1,
        }
    }
}

/// Each object on which `berm.dev/retry` would lift a roll-back or a refusal. A claim stands for its Sandbox, and a pool
/// replaces its members by itself.
pub fn rolled_back(listing: &Listing) -> impl Iterator<Item = (&Object, RollBack)> {
    let is_represented = |meta: &Meta| {
        meta.controller_of(Kind::Pool).is_some() || claim_of(listing, meta).and_then(RollBack::of).is_some()
    };
    let found = listing.overlay.objects().filter_map(|object| Some((object, RollBack::of(object)?)));
    found.filter(move |(object, _)| !object.meta().terminating && !is_represented(object.meta()))
}

fn claim_of<'a>(listing: &'a Listing, sandbox: &Meta) -> Option<&'a Object> {
    let owner = sandbox.controller_of(Kind::Claim)?;
    listing.overlay.get(&Ref::new(Kind::Claim, sandbox.key.sibling(&owner.name)))
}
