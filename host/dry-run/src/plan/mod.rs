//! What a policy would newly do to the objects that exist: one dry run without it, and one with it.

mod outcomes;

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use berm_cluster::clock::now;
use berm_core::hook::Hook;
use berm_core::view::{Kind, Object, Ref};
use berm_core::{Config, Text, Time};
use berm_policy::{Candidate, Host};
use serde::Serialize;

use self::outcomes::Outcome;
pub use self::outcomes::Verb;
use crate::dry_run::{DryRun, Listing};
use crate::explain::has_session;

/// As JSON, this is a public format. Its texts come from users and plugins, and are not sanitized.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The claims, Sandboxes and pools that were looked at.
    pub objects: usize,
    /// Those about handed-out sandboxes come first.
    pub changes: Vec<Change>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub subject: String,
    pub handed_out: bool,
    /// What would happen with the policy, and what would without it. `None` is nothing.
    pub action: Option<Verb>,
    pub instead_of: Option<Verb>,
    pub destructive: bool,
    pub in_seconds: u64,
    pub circumstance: String,
    /// The policy that decides, and its reason.
    pub policy: Text,
    pub reason: Text,
    /// For a pool.
    pub target: Option<u32>,
    pub instead_of_target: Option<u32>,
}

/// Both runs start from one listing.
pub struct Planner {
    pub client: kube::Client,
    pub listing: Listing,
    pub config: Config,
    /// It has the policies in force, and nothing else may change those.
    pub host: Host,
    pub horizon: Duration,
}

impl Planner {
    /// The candidate takes the place of any policy that has its name.
    pub async fn plan(self, candidate: Candidate, hook: Hook) -> Result<Plan> {
        let began = now();
        let without = outcomes::collect(self.start(hook, began), hook).await?;
        self.host.install(candidate.enforced());
        let with = outcomes::collect(self.start(hook, began), hook).await?;
        Ok(Plan { objects: self.actors().count(), changes: compare(&without, &with) })
    }

    fn actors(&self) -> impl Iterator<Item = &Object> {
        self.listing
            .overlay
            .objects()
            .filter(|it| matches!(it.kind(), Kind::Claim | Kind::Sandbox | Kind::Pool))
    }

    fn start(&self, hook: Hook, began: Time) -> DryRun {
        let sessions = self.actors().any(|actor| has_session(actor, &self.listing.overlay));
        let config = Config { sessions, ..self.config.clone() };
        let mut run =
            DryRun::start(self.client.clone(), self.listing.clone(), config, Some(self.host.clone()));
        run.set_clock(began);
        run.focus_on(self.actors().cloned().collect(), Some(self.horizon));
        if hook == Hook::Scale {
            run.follow_scale_policies();
        }
        run
    }
}

fn compare(without: &BTreeMap<Ref, Outcome>, with: &BTreeMap<Ref, Outcome>) -> Vec<Change> {
    let actors = BTreeSet::from_iter(without.keys().chain(with.keys()));
    let mut changes =
        Vec::from_iter(actors.into_iter().filter_map(|it| change(without.get(it), with.get(it))));
    changes
        .sort_by_key(|it| (!it.destructive, !it.handed_out, it.action.is_none(), it.action, it.in_seconds));
    changes
}

fn change(old: Option<&Outcome>, new: Option<&Outcome>) -> Option<Change> {
    let [instead_of, action] = [old, new].map(|outcome| outcome.map(|it| it.verb));
    let [instead_of_target, target] = [old, new].map(|outcome| outcome.and_then(|it| it.target));
    let timing = old
        .zip(new)
        .filter(|_| action == instead_of)
        .map(|(old, new)| new.after.as_secs().cmp(&old.after.as_secs()));
    let destructive =
        match action {
            Some(
                Verb::Expire | Verb::RollBack | Verb::Retry | Verb::Suspend | Verb::Refuse | Verb::Reject,
            ) if timing != Some(Ordering::Equal) => timing != Some(Ordering::Greater),
            Some(Verb::Scale) if target != instead_of_target => target < instead_of_target,
            _ if action != instead_of => false,
            _ => return None,
        };
    let Outcome { subject, handed_out, after, circumstance, policy, reason, .. } = new.or(old)?.clone();
    let in_seconds = after.as_secs();
    Some(Change {
        subject,
        handed_out,
        action,
        instead_of,
        destructive,
        in_seconds,
        circumstance,
        policy,
        reason,
        target,
        instead_of_target,
    })
}
