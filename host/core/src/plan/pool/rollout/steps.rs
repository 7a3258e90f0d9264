//! The next record of a pool that has a good revision.

use smol_str::format_smolstr;

use super::canaries::{self, Attempt, Outcome, Trial};
use super::{Remarks, record, revisions, settings};
use crate::cache::Health;
use crate::hook::Hook;
use crate::memory::PoolMemory;
use crate::plan::pool::census::Census;
use crate::plan::rollback::{self, Decision, Situation};
use crate::plan::source::{self, Source};
use crate::plan::{Plan, Planner, subject};
use crate::report::Report;
use crate::status::{Candidate, Cause, CauseKind, Operation, Progress, RolloutRecord, RolloutState};
use crate::view::{Kind, Pool, Revision, Sandbox, StoredTemplate, Template};
use crate::{Step, Text, Time};

pub(super) struct Rollout<'a> {
    pool: &'a Pool,
    good: &'a Revision,
    /// The pool's template and its revision's ID, if Sandboxes can be made from it.
    newest: Option<(&'a Template, Text)>,
    /// As stored. Where there is none, it is the one that is about to be.
    pub record: RolloutRecord,
}

impl<'a> Rollout<'a> {
    pub fn of(pool: &'a Pool, good: &'a Revision, template: Option<&'a Template>) -> Rollout<'a> {
        let first = || RolloutRecord::new(RolloutState::Complete, Source::Revision(good).id(pool), None);
        let newest = template.map(|it| (it, Source::Template(it).id(pool)));
        Rollout { pool, good, newest, record: RolloutRecord::read(pool).unwrap_or_else(first) }
    }

    /// The attempt that is under way, unless the template has changed since.
    pub fn attempt(&self) -> Option<Attempt<'_>> {
        let (template, id) = self.newest.as_ref()?;
        Some(Attempt { candidate: self.record.trial_of(id)?, template })
    }

    pub fn advance(
        &self,
        planner: &mut Planner<'a>,
        census: &Census<'a>,
        memory: &mut PoolMemory,
        remarks: &mut Remarks,
    ) {
        if source::template_of(planner.cache, self.good).is_none()
            && self.good.template.name != self.pool.template
        {
            let name = &self.good.template.name;
            let message = format_smolstr!(
                "Nothing starts from the last good revision, since its template {name} is gone"
            );
            remarks.blocked = Some(Cause::new(CauseKind::TemplateNotFound, message));
        }
        // Without a template, nothing has changed that could lift a roll-back.
        let held = match &self.newest {
            Some((_, id)) => self.record.hold_against(id, self.pool),
            None => self.record.candidate.as_ref().filter(|_| self.record.state == RolloutState::RolledBack),
        };
        let new = self.newest.as_ref().filter(|(_, id)| *id != self.record.good);
        let step = match (self.attempt(), held, new) {
            (Some(attempt), ..) => self.try_out(planner, attempt, census, memory, remarks),
            (None, Some(candidate), _) => {
                let message =
                    format_smolstr!("The pool is held at its last good revision. {}", candidate.message);
                remarks.rolled_back = Some(Cause::new(CauseKind::RolledBack, message));
                Ok(())
            }
            (None, None, Some((template, id))) => {
                remarks.is_unsettled = true;
                self.begin(planner, template, id, memory.target.size)
            }
            (None, None, None) => self.finish(planner, census, memory, remarks),
        };
        // The pool is requeued when what this step waits for has ended, and the rest of its plan goes on.
        step.unwrap_or_default();
    }

    /// Another leader may have written the record from a newer template than the cached one.
    fn confirm_template(&self, planner: &mut Planner) -> Plan {
        planner.confirm([self.pool.template_ref()])
    }

    fn begin(&self, planner: &mut Planner, template: &Template, id: &Text, target: u32) -> Plan {
        self.confirm_template(planner)?;
        let (since, canaries) = (planner.now.0, settings::surge(self.pool, target));
        let candidate = Candidate { id: id.clone(), attempt: 1, since, canaries, ..Candidate::default() };
        let next = RolloutRecord::new(RolloutState::Canary, self.record.good.clone(), Some(candidate));
        let message =
            format_smolstr!("Canaries try out the revision {id} of the template {}", template.meta.key.name);
        let report = Report::normal(self.pool, "RolloutStarted", message);
        if record(planner, self.pool, Step::BeginRollout, Some(&next), Some(report)) {
            // A verdict on the last candidate could be mistaken for one on this.
            planner.memory.verdicts.remove(&Hook::Rollback);
        }
        Ok(())
    }

    fn try_out(
        &self,
        planner: &mut Planner<'a>,
        attempt @ Attempt { candidate, template }: Attempt,
        census: &Census<'a>,
        memory: &mut PoolMemory,
        remarks: &mut Remarks,
    ) -> Plan {
        remarks.progress = Some(rolling_out("Canaries are trying out the new template"));
        if !planner.is_due(Time(candidate.since)) {
            remarks.trouble = candidate.last_failure();
            return Ok(());
        }
        let trial = Trial::of(planner, self.pool, attempt, census, memory.target.size);
        trial.adjust(planner, self.pool, attempt, census, memory);
        match trial.outcome(planner, self.pool) {
            Outcome::ProvedAt(at) if planner.is_due(at) => self.accept(planner, &trial, template, remarks),
            Outcome::ProvedAt(_) => Ok(()),
            // Only a try shows a new leader whether canaries are still refused.
            Outcome::Incomplete => {
                remarks.is_unsettled = true;
                Ok(())
            }
            Outcome::Waiting(cause, canary) => {
                if cause.is_trouble() {
                    let message =
                        format_smolstr!("A canary of the new template is not Ready. {}", cause.message);
                    remarks.trouble = Some(Cause::new(cause.kind.clone(), message));
                }
                match trial.placed_if_short_of_room(planner) {
                    // The rest would take whatever room claims give back, which the refill needs.
                    Some(placed) if placed.max(1) < candidate.canaries => {
                        self.reduce_canaries(planner, placed.max(1))
                    }
                    Some(0) if self.may_make_way(memory) => self.make_way(planner, &cause),
                    Some(_) | None => return self.ask_policy(planner, attempt, cause, canary),
                }
                Ok(())
            }
        }
    }

    fn reduce_canaries(&self, planner: &mut Planner, canaries: u32) {
        let mut next = self.record.clone();
        next.candidate.iter_mut().for_each(|candidate| candidate.canaries = canaries);
        record(planner, self.pool, Step::ReduceCanaries, Some(&next), None);
    }

    fn accept(
        &self,
        planner: &mut Planner<'a>,
        trial: &Trial,
        template: &Template,
        remarks: &mut Remarks,
    ) -> Plan {
        let Some(revision) = revisions::store(planner, self.pool, StoredTemplate::of(template), remarks)?
        else {
            return Ok(());
        };
        // A pod may have failed since the cache last heard of it.
        planner.confirm(trial.canaries.iter().map(|it| planner.cache.pod_place(it)))?;
        let id = Source::Revision(revision).id(self.pool);
        let message =
            format_smolstr!("The revision {id} has proved itself, and old members are being replaced");
        let mut next = RolloutRecord::new(RolloutState::Replacing, id, None);
        next.made_way = self.record.made_way;
        let report = Report::normal(self.pool, "RolloutAccepted", message);
        record(planner, self.pool, Step::AcceptRevision, Some(&next), Some(report));
        Ok(())
    }

    fn ask_policy(
        &self,
        planner: &mut Planner,
        Attempt { candidate, template }: Attempt,
        cause: Cause,
        canary: Option<&Sandbox>,
    ) -> Plan {
        // A canary that came late, as after an eviction, gets as much time as the first.
        let created = canary.map(|it| it.meta.created.min(planner.now)).unwrap_or_default();
        let (pool, begun) =
            (self.pool, Progress::begin(Operation::Rollout, created.max(Time(candidate.since))));
        let failed = Progress { attempt: candidate.attempt, cause, ..begun };
        let case = Situation {
            subject: subject::of_pool(pool),
            sandbox: canary,
            handed_out: false,
            pool_member: true,
            grace_period: pool.grace_period.unwrap_or(planner.config.grace_period),
            failed_pod_policy: template.blueprint.failed_pod_policy,
            cause: &failed.cause,
        };
        let pod = canary.and_then(|it| planner.cache.pod_of(it));
        let mut next = self.record.clone();
        let (step, report) = match rollback::decide(planner, &case, &failed, pod, None)? {
            Decision::Wait | Decision::Postponed => return Ok(()),
            Decision::Retry { at, by } => {
                let Progress { attempt, since, cause: Cause { message, .. }, .. } =
                    by.next_attempt(&failed, at);
                let cause = Some(failed.cause.kind.clone()).filter(|_| failed.cause.is_trouble());
                next.candidate =
                    Some(Candidate { attempt, since: since.0, cause, message, ..candidate.clone() });
                (Step::RetryRollout, by.retrying(pool, "Retrying", &failed))
            }
            Decision::RollBack { by } => {
                let cause = Cause::new(failed.cause.kind.clone(), by.explain_roll_back(&failed));
                let candidate = Some(candidate.rolled_back(pool, cause));
                next = RolloutRecord::new(RolloutState::RolledBack, next.good, candidate);
                (Step::RollBackRollout, by.rolled_back(pool, &failed))
            }
        };
        // The pod may have recovered since the cache last heard of it.
        planner.confirm(canary.map(|it| planner.cache.pod_place(it)))?;
        record(planner, pool, step, Some(&next), Some(report));
        Ok(())
    }

    fn may_make_way(&self, memory: &PoolMemory) -> bool {
        !self.record.made_way && memory.target.size > 1
    }

    /// Records that one old member gives up its room.
    fn make_way(&self, planner: &mut Planner, cause: &Cause) {
        let mut next = self.record.clone();
        next.made_way = true;
        let message = format_smolstr!("One old member makes way for the new template. {}", cause.message);
        let report = Report::normal(self.pool, "RolloutMakesWay", message);
        record(planner, self.pool, Step::MakeWay, Some(&next), Some(report));
    }

    /// There is nothing to try out, so only old members may be left to replace.
    fn finish(
        &self,
        planner: &mut Planner,
        census: &Census,
        memory: &PoolMemory,
        remarks: &mut Remarks,
    ) -> Plan {
        let was_replacing = self.record.state == RolloutState::Replacing;
        let has_outdated = census.has_outdated(&Source::Revision(self.good).matcher());
        let is_replacing = has_outdated || (was_replacing && !census.canaries.staying.is_empty());
        if is_replacing {
            remarks.progress = Some(rolling_out("Old members are being replaced"));
        }
        if was_replacing && is_replacing {
            if has_outdated
                && self.may_make_way(memory)
                && let Some(cause) = roomless_successor(planner, census)
            {
                self.make_way(planner, &cause);
            }
            return Ok(());
        }
        if self.record.candidate.is_some() {
            self.confirm_template(planner)?;
        }
        let state = if is_replacing { RolloutState::Replacing } else { RolloutState::Complete };
        let message = format_smolstr!("Every member is of the revision {}", self.record.good);
        let report = was_replacing.then(|| Report::normal(self.pool, "RolloutComplete", message));
        let next = RolloutRecord::new(state, self.record.good.clone(), None);
        record(planner, self.pool, Step::RecordRollout, Some(&next), report);
        Ok(())
    }
}

/// Why no member that is yet to turn Ready has room, if that is so.
fn roomless_successor(planner: &Planner, census: &Census) -> Option<Cause> {
    let unready = census.ungrouped.iter().copied().filter(|it| !it.status.conditions.is_ready());
    let mut causes = unready
        .chain(census.grouped(|it| it.health != Health::Ready))
        .map(|it| canaries::cause_of(planner.cache, it))
        .peekable();
    let refused = planner.memory.backoff.last_refused_create(Kind::Sandbox).map(Cause::refused_create);
    let first = causes.peek().cloned().or(refused).filter(Cause::lacks_room)?;
    (census.canaries.staying.is_empty() && causes.all(|it| it.lacks_room())).then_some(first)
}

fn rolling_out(message: &str) -> Cause {
    Cause::new(CauseKind::RollingOut, message)
}
