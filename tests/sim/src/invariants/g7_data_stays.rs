//! Only a deadline that has come, or an `expire` that was allowed, deletes what was handed out or created directly, and even that spares
//! a volume which is to be retained. No verdict reaches a volume that was there before, and no disruption
//! starts a TTL. A policy disrupts no more of what was handed out than its budget allows.

use std::collections::BTreeSet;

use berm_core::api::Verb;
use berm_core::keys::label;
use berm_core::status::{Operation, Progress, Reason};
use berm_core::view::{Claim, Conditions, Kind, Lifecycle, Meta, Pod, Sandbox, Shutdown, Uid, Volume, type_};
use berm_core::{Step, Text, Time};

use super::g7_lifetime::{Lifetimes, is_ended, records_expire};
use super::{Check, Invariant, Scene, ensure};
use crate::budget::{BUDGET, POLICY_PREFIX};
use crate::leader::Sent;
use crate::server::Change;

#[derive(Clone, Debug, Default, Hash)]
pub struct DataStays {
    /// Claims that were ever Ready, and every Sandbox that they have named since.
    handed_out: BTreeSet<Uid>,
    /// Sandboxes that a user created.
    direct: BTreeSet<Uid>,
    /// The pods of Sandboxes that Berm deleted.
    condemned_pods: BTreeSet<Uid>,
    /// The Sandboxes that a claim named as it expired.
    forfeit: BTreeSet<Uid>,
    /// Each volume that Berm created, with the Sandbox that it was for.
    made: BTreeSet<(Uid, Uid)>,
    /// Sandboxes whose retention changed once they or their claim had expired, which is too late to count on.
    wavering: BTreeSet<Uid>,
    disrupted_pods: BTreeSet<Uid>,
    /// Each policy that has a budget, with each Sandbox that it disrupted after that had been Ready for a user.
    spent: BTreeSet<(Text, Uid)>,
    lifetimes: Lifetimes,
}

fn has_passed(lifecycle: &Lifecycle, now: Time) -> bool {
    lifecycle.shutdown_time.is_some_and(|at| at <= now)
}

pub(super) fn has_expired(Claim { meta, lifecycle, status, .. }: &Claim, now: Time) -> bool {
    let finished = status.conditions.holding(type_::FINISHED).zip(lifecycle.ttl_after_finished);
    is_ended(&status.conditions, meta)
        || has_passed(lifecycle, now)
        || finished.is_some_and(|(it, ttl)| it.since + ttl <= now)
}

impl Invariant for DataStays {
    fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Check {
        self.lifetimes.changed(scene.server, change)?;
        let Some(sent) = by else {
            self.note_retention(scene, change);
            let disrupted = change
                .of::<Pod>()
                .1
                .filter(|it| it.phase.is_finished() && it.conditions.is_true(type_::DISRUPTION_TARGET));
            self.disrupted_pods.extend(disrupted.map(|pod| pod.meta.uid.clone()));
            if let (None, Some(Sandbox { meta, .. })) = change.of() {
                // Only a restore creates a Sandbox that has been a claim's.
                let is_restored = meta.label(label::CLAIM_UID).is_some();
                self.handed_out.extend(is_restored.then(|| meta.uid.clone()));
                self.direct.extend(meta.label(label::POOL).is_none().then(|| meta.uid.clone()));
            }
            return Ok(());
        };
        if let (None, Some(Volume { meta })) = change.of() {
            self.made.extend(meta.controller.as_ref().map(|owner| (meta.uid.clone(), owner.uid.clone())));
        }
        if let (Step::RetryPod | Step::RollBackPod | Step::EndSandbox, (_, Some(sandbox))) =
            (sent.call.step, change.of())
        {
            self.judge_disruption(sandbox)?;
        }
        match (&sent.call.verb, change.of::<Sandbox>(), change.of::<Claim>()) {
            (Verb::Delete(..), (Some(sandbox), _), _) => self.judge_removal(scene, sandbox),
            (Verb::Delete(..), _, (Some(claim), _)) => {
                let may_go = has_expired(claim, scene.now) && claim.lifecycle.policy != Shutdown::Retain;
                ensure!(may_go, "Berm deleted {}, against its lifecycle", claim.meta.uid.0);
                let mut bound = scene
                    .server
                    .sandboxes_of(&claim.meta)
                    .filter(|it| Some(&it.meta.key.name) == claim.status.sandbox.as_ref());
                bound.try_for_each(|sandbox| self.judge_volumes(scene, sandbox, true))
            }
            (Verb::Delete(..), ..) if change.place.kind == Kind::Volume => {
                Err("Berm deleted a volume".into())
            }
            (_, (_, Some(Sandbox { meta, lifecycle, status, .. })), _) => {
                let is_expired = status.conditions.ready_reason() == Reason::SandboxExpired
                    && matches!(sent.call.verb, Verb::SetStatus(..));
                ensure!(
                    !is_expired || has_passed(lifecycle, scene.now) || records_expire(&status.conditions),
                    "{} expired before its time",
                    meta.uid.0
                );
                self.judge_finished(meta, &status.conditions, &status.pod_ips)
            }
            (Verb::SetStatus(..), _, (_, Some(claim))) => self.judge_status(scene, claim),
            _ => Ok(()),
        }
    }
}

impl DataStays {
    fn note_retention(&mut self, scene: &Scene, change: &Change) {
        let (Some(old), Some(new)) = change.of::<Sandbox>() else { return };
        let is_ending = |claim: &Claim| {
            new.meta.is_controlled_by(&claim.meta)
                && claim.status.conditions.ready_reason() == Reason::ClaimExpired
        };
        let is_doomed = self.forfeit.contains(&new.meta.uid)
            || scene.server.all().any(is_ending)
            || !self.handed_out.contains(&new.meta.uid) && new.meta.controller.is_some();
        // An adoption that was sent before the change may also land at any time after it.
        let mut on_their_way = scene.leaders.iter().flat_map(|it| it.unserved()).chain(scene.strays);
        let is_racing = scene.leaders.len() > 1 || on_their_way.any(|it| it.call.target.kind == Kind::Volume);
        if old.blueprint.retains_volumes != new.blueprint.retains_volumes && (is_doomed || is_racing) {
            self.wavering.insert(new.meta.uid.clone());
        }
    }

    fn judge_disruption(&mut self, Sandbox { meta, status, .. }: &Sandbox) -> Check {
        // The roll-back of a resize takes no pod away, and may be an earlier policy's.
        let disruptive = status.conditions.0.iter().filter(|it| it.reason != berm_core::view::reason::RESIZE);
        let words = disruptive.flat_map(|it| it.message.split([' ', ':']));
        let policy = words.into_iter().find(|word| word.starts_with(POLICY_PREFIX));
        let has_run =
            Progress::read(&status.conditions).is_some_and(|it| it.operation != Operation::Provision);
        let is_in_use = meta.controller_of(Kind::Pool).is_none()
            && (self.handed_out.contains(&meta.uid) || self.direct.contains(&meta.uid));
        let Some(policy) = policy.filter(|_| has_run && is_in_use) else { return Ok(()) };
        self.spent.insert((policy.into(), meta.uid.clone()));
        let spent = self.spent.iter().filter(|(by, _)| by == policy).count();
        ensure!(spent <= BUDGET.disruptions as usize, "{policy} disrupted {}, beyond its budget", meta.uid.0);
        Ok(())
    }

    fn judge_finished(&self, meta: &Meta, conditions: &Conditions, pods: &[Text]) -> Check {
        let tells_of_pod_end = [Reason::PodFailed, Reason::PodSucceeded].contains(&conditions.ready_reason())
            && !conditions.is_rolled_back();
        let is_disrupted = pods.iter().any(|pod| self.disrupted_pods.contains(&Uid(pod.clone())));
        let starts_ttl = tells_of_pod_end && is_disrupted && conditions.is_true(type_::FINISHED);
        ensure!(!starts_ttl, "a disruption marks {} Finished", meta.uid.0);
        Ok(())
    }

    fn judge_removal(&mut self, scene: &Scene, sandbox: &Sandbox) -> Check {
        let Sandbox { meta, lifecycle, status, .. } = sandbox;
        let is_ended_itself = meta.controller.is_none() && is_ended(&status.conditions, meta);
        let is_due = self.forfeit.contains(&meta.uid)
            || ((has_passed(lifecycle, scene.now) || is_ended_itself)
                && lifecycle.policy != Shutdown::Retain);
        ensure!(
            is_due || !self.direct.contains(&meta.uid),
            "Berm deleted {}, which a user created",
            meta.uid.0
        );
        ensure!(
            is_due || !self.handed_out.contains(&meta.uid),
            "Berm deleted {}, which was handed out",
            meta.uid.0
        );
        // A claim that still says Ready of it is behind, and was handed nothing new.
        if !is_due {
            self.condemned_pods.extend(status.pod_ips.iter().cloned().map(Uid));
        }
        self.judge_volumes(scene, sandbox, is_due)
    }

    fn judge_volumes(&self, scene: &Scene, Sandbox { meta, blueprint, .. }: &Sandbox, is_due: bool) -> Check {
        for volume in scene.server.all::<Volume>().filter(|it| it.meta.is_controlled_by(meta)) {
            let (name, is_fresh) =
                (&volume.meta.uid.0, self.made.contains(&(volume.meta.uid.clone(), meta.uid.clone())));
            ensure!(is_due || is_fresh, "a verdict on {} takes {name}, which was there before", meta.uid.0);
            let is_retained = blueprint.retains_volumes && !self.wavering.contains(&meta.uid);
            ensure!(!is_retained, "{name} goes with {}, though it was to be retained", meta.uid.0);
        }
        Ok(())
    }

    fn judge_status(&mut self, scene: &Scene, claim: &Claim) -> Check {
        let Claim { meta, status, lifecycle, .. } = claim;
        let named =
            scene.server.sandboxes_of(meta).filter(|it| Some(&it.meta.key.name) == status.sandbox.as_ref());
        let named = Vec::from_iter(named.map(|sandbox| sandbox.meta.uid.clone()));
        if status.conditions.ready_reason() == Reason::ClaimExpired {
            ensure!(has_expired(claim, scene.now), "{} expired before its time", meta.uid.0);
            self.forfeit.extend(
                named.iter().filter(|_| lifecycle.policy == Shutdown::Retain || meta.terminating).cloned(),
            );
        }
        if status.conditions.is_ready() {
            let is_void = status.pod_ips.iter().any(|pod| self.condemned_pods.contains(&Uid(pod.clone())));
            ensure!(
                !is_void && !named.iter().any(|it| self.forfeit.contains(it)),
                "{} was handed a Sandbox that Berm had given up",
                meta.uid.0
            );
            self.handed_out.insert(meta.uid.clone());
        }
        if self.handed_out.contains(&meta.uid) {
            self.handed_out.extend(named);
            let starts_ttl =
                [type_::ROLLED_BACK, type_::FINISHED].iter().all(|type_| status.conditions.is_true(type_));
            // A refusal follows an expiry, which has taken the data already.
            let is_empty = status.conditions.is_refused() && status.sandbox.is_none();
            ensure!(
                !starts_ttl || is_empty,
                "a roll-back marks {} Finished, after it was handed out",
                meta.uid.0
            );
        }
        Ok(())
    }
}
