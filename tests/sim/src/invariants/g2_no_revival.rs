//! Old evidence never moves status, and a real resume always clears Suspended.
//!
//! Each status must have been true at some moment, and those moments must come in order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use berm_core::Text;
use berm_core::api::Verb;
use berm_core::status::{CauseKind, Progress, Reason};
use berm_core::view::{Claim, Kind, Phase, Pod, Pool, Sandbox, Template, Uid, type_};

use super::g7_lifetime::sleeps_on;
use super::{Check, Invariant, Scene, ensure};
use crate::leader::Sent;
use crate::server::{Change, Server};

#[derive(Clone, Debug, Default, Hash)]
pub struct NoRevival {
    /// By Sandbox.
    pods: BTreeMap<Uid, Timeline<Option<PodState>>>,
    /// By claim and the name of its Sandbox: whether that was Ready.
    sandboxes: BTreeMap<(Uid, Text), Timeline<bool>>,
    deleted_by_berm: BTreeSet<Text>,
    /// Sandboxes that were given a second pod, and so have no one timeline.
    crowded: BTreeSet<Uid>,
    /// The reasons of the kind `...NotFound` that were true at some time in each claim's life.
    absences: BTreeSet<(Uid, Text)>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
struct PodState {
    uid: Text,
    healthy: bool,
    phase: Phase,
    is_disrupted: bool,
}

/// The states of something, from the earliest that the last status can have rested on.
#[derive(Clone, Debug, Hash)]
struct Timeline<T>(VecDeque<T>);

impl<T: Default> Default for Timeline<T> {
    fn default() -> Self {
        Timeline([T::default()].into())
    }
}

impl<T: PartialEq> Timeline<T> {
    fn push(&mut self, state: T) {
        if self.0.back() != Some(&state) {
            self.0.push_back(state);
        }
    }

    fn advance_to(&mut self, fits: impl Fn(&T) -> bool) -> bool {
        self.0.iter().position(fits).map(|earliest| self.0.drain(..earliest)).is_some()
    }
}

impl Invariant for NoRevival {
    fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Check {
        self.note(scene.server, change, by);
        if !by.is_some_and(|sent| matches!(sent.call.verb, Verb::SetStatus(..))) {
            return Ok(());
        }
        match (change.of::<Sandbox>(), change.of::<Claim>()) {
            ((Some(old), Some(new)), _) => self.judge_sandbox(old, new),
            (_, (Some(old), Some(new))) => self.judge_claim(old, new),
            _ => Ok(()),
        }
    }

    fn at_rest(&mut self, Scene { server, .. }: &Scene) -> Check {
        for sandbox @ Sandbox { meta, suspended, status, .. } in server.all() {
            let is_stuck = !suspended
                && !sleeps_on(server, sandbox)
                && meta.parse_error.is_none()
                && status.conditions.is_true(type_::SUSPENDED);
            ensure!(!is_stuck, "{} was resumed, and still says Suspended", meta.uid.0);
        }
        Ok(())
    }
}

impl NoRevival {
    fn note(&mut self, server: &Server, change: &Change, by: Option<&Sent>) {
        let (old, new) = change.of::<Pod>();
        if let Some(pod) = new.or(old) {
            // To its former owner, an orphan is gone.
            if let Some(owner) =
                old.and_then(|it| it.meta.controller.as_ref()).filter(|_| pod.meta.controller.is_none())
            {
                self.pods.entry(owner.uid.clone()).or_default().push(None);
            }
            if by.is_some_and(|sent| matches!(sent.call.verb, Verb::Delete(..))) {
                self.deleted_by_berm.insert(pod.meta.uid.0.clone());
            }
            if let Some(owner) = &pod.meta.controller {
                self.crowded.extend((owner.name != pod.meta.key.name).then(|| owner.uid.clone()));
                let state = new.map(|it| PodState {
                    uid: it.meta.uid.0.clone(),
                    healthy: it.is_healthy(),
                    phase: it.phase,
                    is_disrupted: it.phase.is_finished() && it.conditions.is_true(type_::DISRUPTION_TARGET),
                });
                self.pods.entry(owner.uid.clone()).or_default().push(state);
            }
        }
        let (old, new) = change.of::<Sandbox>();
        if let Some(claim) = new.or(old).and_then(|sandbox| sandbox.meta.controller_of(Kind::Claim)) {
            let timeline =
                self.sandboxes.entry((claim.uid.clone(), change.place.key.name.clone())).or_default();
            timeline.push(new.is_some_and(|it| it.status.conditions.is_ready() && !it.meta.terminating));
        }
        if by.is_none() {
            for claim in server.all::<Claim>() {
                let missing = [
                    (Reason::WarmPoolNotFound, server.all::<Pool>().next().is_none()),
                    (
                        Reason::TemplateNotFound,
                        server.all::<Pool>().all(|pool| {
                            server.get::<Template>(&pool.meta.key.sibling(&pool.template)).is_none()
                        }),
                    ),
                ];
                self.absences.extend(
                    missing.into_iter().filter(|it| it.1).map(|it| (claim.meta.uid.clone(), it.0.into())),
                );
            }
        }
    }

    fn judge_sandbox(&mut self, old: &Sandbox, new: &Sandbox) -> Check {
        let (was, is, name) = (&old.status.conditions, &new.status.conditions, &new.meta.uid.0);
        let named = new.status.pod_ips.first();
        ensure!(!(is.is_ready() && is.is_true(type_::SUSPENDED)), "{name} is both Ready and Suspended");
        let is_revived = is.is_ready() && named.is_some_and(|pod| self.deleted_by_berm.contains(pod));
        ensure!(!is_revived, "{name} is Ready on the word of a pod that Berm deleted");

        let cause =
            |conditions| Progress::read(conditions).map(|record| record.cause.kind).unwrap_or_default();
        let reports_lapse = cause(is) != cause(was) && cause(is) == CauseKind::CrashLoopBackOff;
        let fits = |state: &Option<PodState>| match state {
            None => named.is_none() && !is.is_ready(),
            Some(_) if is.is_true(type_::SUSPENDED) && !was.is_true(type_::SUSPENDED) => false,
            Some(pod) if named.is_some_and(|named| *named != pod.uid) => false,
            Some(pod) => match is.ready_reason() {
                Reason::DependenciesReady => pod.healthy,
                Reason::PodSucceeded => pod.phase == Phase::Succeeded && !pod.is_disrupted,
                Reason::PodFailed if !is.is_rolled_back() => pod.phase == Phase::Failed || pod.is_disrupted,
                _ => !(reports_lapse && pod.healthy),
            },
        };
        let is_in_order = self.crowded.contains(&new.meta.uid)
            || self.pods.entry(new.meta.uid.clone()).or_default().advance_to(fits);
        ensure!(
            is_in_order,
            "{name} says {}, on evidence older than that of its last status",
            is.ready_reason()
        );
        Ok(())
    }

    fn judge_claim(&mut self, old: &Claim, new: &Claim) -> Check {
        let (was, is, uid) = (&old.status.conditions, &new.status.conditions, &new.meta.uid);
        for absence in [Reason::WarmPoolNotFound, Reason::TemplateNotFound] {
            let is_false = is.ready_reason() == absence
                && !self.absences.contains(&(uid.clone(), absence.clone().into()));
            ensure!(!is_false, "{} says {absence}, which was never so", uid.0);
        }
        let is_own_doing = new.meta.parse_error.is_some()
            || new.meta.terminating
            || [Reason::ClaimExpired, Reason::InvalidMetadata].contains(&is.ready_reason());
        let named = new.status.sandbox.as_ref().or(old.status.sandbox.as_ref());
        if let Some(name) = named.filter(|_| was.is_ready() != is.is_ready() && !is_own_doing) {
            let timeline = self.sandboxes.entry((uid.clone(), name.clone())).or_default();
            let is_in_order = timeline.advance_to(|ready| *ready == is.is_ready());
            ensure!(
                is_in_order,
                "{} says {}, on evidence older than that of its last status",
                uid.0,
                is.ready_reason()
            );
        }
        Ok(())
    }
}
