//! The members that try out a new revision: creating them, judging them, and ending their trial.

use std::time::Duration;

use super::settings;
use crate::api::{Edit, Verb};
use crate::cache::{Cache, MadeFrom};
use crate::keys::label;
use crate::memory::PoolMemory;
use crate::plan::Planner;
use crate::plan::pool::census::Census;
use crate::plan::pool::create::{FIRST_PACE, NewMember};
use crate::plan::pool::members;
use crate::plan::source::Source;
use crate::plan::write::Write;
use crate::status::{Candidate, Cause, CauseKind, Progress, SandboxState, was_ever_ready};
use crate::view::{Pool, Sandbox, Template, View, type_};
use crate::{Step, Time};

/// An attempt to prove a template, as the pool's record has it.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub candidate: &'a Candidate,
    pub template: &'a Template,
}

/// The canaries of one attempt.
pub(super) struct Trial<'a> {
    wanted: u32,
    /// No more than are wanted.
    pub canaries: Vec<&'a Sandbox>,
    surplus: Vec<&'a Sandbox>,
    /// Why the API server refuses the missing ones.
    refusal: Option<Cause>,
}

pub(super) enum Outcome<'a> {
    /// All are Ready, and will have been for long enough at this time.
    ProvedAt(Time),
    /// Nothing is wrong, but some are yet to be created.
    Incomplete,
    /// The worst that holds the trial up, and the canary that shows it.
    Waiting(Cause, Option<&'a Sandbox>),
}

impl<'a> Trial<'a> {
    pub fn of(
        planner: &Planner,
        pool: &Pool,
        attempt: Attempt,
        census: &Census<'a>,
        target: u32,
    ) -> Trial<'a> {
        let wanted = attempt.candidate.canaries.clamp(1, settings::surge(pool, target));
        let mut canaries =
            Vec::from_iter(census.canaries.staying.iter().copied().filter(|it| attempt.has(it)));
        canaries.sort_by_cached_key(|it| (cause_of(planner.cache, it).lacks_room(), it.meta.created));
        let surplus = canaries.split_off(canaries.len().min(wanted as usize));
        let refusal = planner.memory.backoff.last_refused_canary(Time(attempt.candidate.since));
        let refusal = refusal.filter(|_| canaries.len() < wanted as usize).map(Cause::refused_create);
        Trial { wanted, canaries, surplus, refusal }
    }

    /// How many canaries have room, if a quota or the scheduler has turned another away.
    pub fn placed_if_short_of_room(&self, planner: &Planner) -> Option<u32> {
        let placed = self.canaries.iter().filter(|it| !cause_of(planner.cache, it).lacks_room()).count();
        (placed < self.canaries.len() || self.refusal.as_ref().is_some_and(Cause::lacks_room))
            .then_some(placed as u32)
    }

    /// Creates the missing canaries, as far as the surge has room for them (G3), or deletes the surplus.
    pub fn adjust(
        &self,
        planner: &mut Planner,
        pool: &Pool,
        attempt: Attempt,
        census: &Census,
        memory: &mut PoolMemory,
    ) {
        if memory.awaits_answer {
            return;
        }
        for canary in &self.surplus {
            members::delete(planner, canary, Step::DeleteCanary);
        }
        let beyond_target = census.occupied().saturating_sub(memory.target.size) + census.canaries.occupied();
        let pace = if self.refusal.is_some() { 1 } else { FIRST_PACE };
        let count =
            (self.wanted.saturating_sub(beyond_target)).min(pace.saturating_sub(census.canaries.in_flight));
        if count > 0 {
            let canary = NewMember::of(planner, pool, Source::Template(attempt.template))
                .into_canary(attempt.candidate.label());
            (0..count).all(|_| canary.create(planner, pool, memory).is_some());
        }
    }

    pub fn outcome(&self, planner: &Planner, pool: &Pool) -> Outcome<'a> {
        let unready = self.canaries.iter().filter(|it| planner.cache.serving_pod(it).is_none());
        let waits = unready
            .map(|it| (cause_of(planner.cache, it), Some(*it)))
            .chain(self.refusal.clone().map(|it| (it, None)));
        let has_ended = |it: &Sandbox| planner.cache.pod_of(it).is_some_and(|pod| pod.phase.is_finished());
        // Of those that are equally bad, this is the oldest.
        let worst = waits.min_by_key(|(cause, it)| (!it.is_some_and(has_ended), !cause.is_trouble()));
        if let Some((cause, canary)) = worst {
            return Outcome::Waiting(cause, canary);
        }
        if self.canaries.len() < self.wanted as usize {
            return Outcome::Incomplete;
        }
        let ready_since = self.canaries.iter().filter_map(|it| it.status.conditions.get(type_::READY));
        let min_ready = settings::min_ready(pool);
        // A condition's time is rounded down to a second.
        let rounding = Duration::from_secs((!min_ready.is_zero()).into());
        Outcome::ProvedAt(ready_since.map(|it| it.since).max().unwrap_or(planner.now) + min_ready + rounding)
    }
}

impl Attempt<'_> {
    /// One that a user has stopped or edited says nothing about the template, so it is replaced.
    fn has(self, canary: &Sandbox) -> bool {
        let meta = &canary.meta;
        let is_edited = meta.generation > 1 && canary.blueprint.digest() != self.template.blueprint.digest();
        let is_stopped = canary.suspended || matches!(canary.state(), SandboxState::Expired);
        meta.label(label::CANARY) == Some(&self.candidate.label())
            && meta.parse_error.is_none()
            && !is_edited
            && !is_stopped
    }
}

/// A member's status lags behind its pod, so it is used only for what the pod cannot show.
pub(super) fn cause_of(cache: &Cache, member: &Sandbox) -> Cause {
    let conditions = &member.status.conditions;
    let of_pod = cache
        .pod_of(member)
        .filter(|pod| !pod.is_healthy())
        .map(|pod| Cause::of_pod(pod, was_ever_ready(conditions)));
    let recorded =
        Progress::read(conditions).map(|record| record.cause).filter(|it| it.kind != CauseKind::Unset);
    of_pod.or(recorded).unwrap_or_else(Cause::starting)
}

/// Ends the trial of every canary outside the attempt `on_trial`. One that was made from what the pool now
/// serves becomes an ordinary member. Any other is deleted.
pub(super) fn end_others(
    planner: &mut Planner,
    pool: &Pool,
    census: &Census,
    on_trial: Option<Attempt>,
    served: Option<Source>,
) {
    let others = census.canaries.staying.iter().filter(|it| !on_trial.is_some_and(|attempt| attempt.has(it)));
    let others = Vec::from_iter(others.filter(|it| {
        planner.state.calls.write_to(&it.to_ref()).is_none_or(|open| open.call.step != Step::ReleaseCanary)
    }));
    if others.is_empty() {
        return;
    }
    // They may follow from a newer record or template than the cached one.
    let uids = Vec::from_iter(others.iter().map(|it| &it.meta.uid));
    let template = pool.template_ref();
    if [pool.to_ref(), template].map(|it| planner.confirm_after(it, &uids)).iter().any(Result::is_err) {
        return;
    }
    let matcher = served.map(Source::matcher);
    for canary in others {
        if matcher.as_ref().is_some_and(|it| it.is_exact(&MadeFrom::of(canary))) {
            let edit = Edit { labels: [(label::CANARY.into(), None)].into(), ..Edit::default() };
            let _ = planner.submit(Write::new(
                Step::ReleaseCanary,
                canary.to_ref(),
                Verb::Edit(canary.meta.stamp(), edit),
            ));
        } else {
            members::delete(planner, canary, Step::DeleteCanary);
        }
    }
}
