//! The conditions that a claim or Sandbox is about to report.

use smol_str::format_smolstr;

use crate::report::Report;
use crate::status::{Cause, CauseKind, Operation, Progress, Reason, SandboxState, was_ever_ready};
use crate::view::{Condition, Conditions, Meta, Truth, View, reason, type_};
use crate::{Text, Time};

pub(super) struct ConditionsBuilder {
    conditions: Conditions,
    never_ready: bool,
    generation: u64,
    now: Time,
}

impl ConditionsBuilder {
    /// Starts from what is stored, so that transition times and others' conditions survive.
    pub fn new(stored: &Conditions, meta: &Meta, now: Time) -> ConditionsBuilder {
        ConditionsBuilder {
            conditions: stored.clone(),
            never_ready: !was_ever_ready(stored),
            generation: meta.generation,
            now,
        }
    }

    /// A Sandbox that a served claim gets counts as once ready from the start.
    pub fn handed_out(self, handed_out: bool) -> ConditionsBuilder {
        ConditionsBuilder { never_ready: self.never_ready && !handed_out, ..self }
    }

    pub fn set(&mut self, type_: &str, status: impl Into<Truth>, reason: &str, message: impl Into<Text>) {
        self.conditions.put(Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            since: self.now.truncated(),
            observed_generation: self.generation,
        });
    }

    pub fn ready_reason(&self) -> Reason {
        self.conditions.ready_reason()
    }

    pub fn ready_message(&self) -> Text {
        self.conditions.get(type_::READY).map(|ready| ready.message.clone()).unwrap_or_default()
    }

    pub fn state(&self) -> SandboxState {
        SandboxState::of(&self.conditions)
    }

    pub fn ready(&mut self) {
        self.ready_saying("The pod is ready");
    }

    pub fn ready_saying(&mut self, message: impl Into<Text>) {
        self.set(type_::READY, true, Reason::DependenciesReady.name(), message);
        self.unfinished();
        self.record(None);
        self.lift_roll_back();
    }

    pub fn not_ready(&mut self, reason: Reason, message: impl Into<Text>) {
        self.set(type_::READY, false, reason.name(), message);
        self.lift_roll_back();
    }

    pub fn unreadable(&mut self, parse_error: &str) {
        self.not_ready(
            Reason::InvalidConfiguration,
            format_smolstr!("The spec cannot be read: {parse_error}"),
        );
    }

    /// Not ready, for the cause in `record`. A finished pod's reason also sets Finished.
    pub fn waiting(&mut self, reason: Reason, record: &Progress) {
        let Cause { kind, message } = &record.cause;
        self.not_ready(reason.clone(), message.clone());
        self.record(Some(record));
        // Finished starts a claim's TTL, and a disruption is not the end of the work (G7).
        if reason.is_pod_end() && *kind != CauseKind::Disrupted {
            self.set(type_::FINISHED, true, reason.name(), message.clone());
        } else {
            self.unfinished();
        }
    }

    /// Not ready, because a suspension or an expiry removes the pod or Sandbox that `record` discards.
    /// `held` is what keeps that from ending.
    pub fn stopping(&mut self, reason: Reason, message: &str, record: Progress, held: Option<Cause>) {
        let cause = held.map_or(Cause::new(CauseKind::Unset, message), |held| {
            Cause::new(held.kind, format_smolstr!("{message}. {}", held.message))
        });
        self.not_ready(reason, cause.message.clone());
        let is_open = record.discarded_pod.is_some()
            || record.discarded_sandbox.is_some()
            || record.inputs.is_some()
            || record.operation == Operation::Provision;
        self.record(is_open.then(|| record.because(&cause)).as_ref());
    }

    pub fn rolled_back(&mut self, record: &Progress, message: Text) {
        self.set(type_::READY, false, Reason::PodFailed.name(), message.clone());
        self.set(type_::ROLLED_BACK, true, record.operation.reason(), message.clone());
        self.record(Some(record));
        // Finished starts a claim's TTL, which must never reach data that was handed out (G7).
        if record.operation.precedes_hand_out() {
            self.set(type_::FINISHED, true, Reason::PodFailed.name(), message);
        } else {
            self.unfinished();
        }
    }

    /// The claim has no Sandbox, so its TTL reaches no data.
    pub fn refused(&mut self, record: &Progress) {
        let message = &record.cause.message;
        self.set(type_::READY, false, Reason::PodFailed.name(), message.clone());
        self.set(type_::ROLLED_BACK, true, reason::ADMIT, message.clone());
        self.set(type_::FINISHED, true, Reason::PodFailed.name(), message.clone());
        self.record(Some(record));
    }

    /// Starts the age that `lifetime` policies see: after an expiry, or with `is_wanted` at the hand-out.
    pub fn enter_service(&mut self, is_wanted: bool) {
        if self.conditions.is_out_of_service() || (is_wanted && !self.conditions.is_true(type_::IN_SERVICE)) {
            self.set(type_::IN_SERVICE, true, reason::HANDED_OUT, "It is handed out");
        }
    }

    pub fn leave_service(&mut self, why: &str) {
        self.set(type_::IN_SERVICE, false, reason::EXPIRED, why);
    }

    pub fn resize_rolled_back(&mut self, message: Option<&Text>) {
        match message {
            Some(message) => self.set(type_::ROLLED_BACK, true, reason::RESIZE, message.clone()),
            None => self.remove(type_::ROLLED_BACK),
        }
    }

    /// Whether the write would change this condition, other than in its `observedGeneration`.
    pub fn changes(&self, stored: &Conditions, type_: &str) -> bool {
        let of =
            |all: &Conditions| all.get(type_).map(|it| Condition { observed_generation: 0, ..it.clone() });
        of(stored) != of(&self.conditions)
    }

    pub fn remove(&mut self, type_: &str) {
        self.conditions.remove(type_);
    }

    pub fn record(&mut self, record: Option<&Progress>) {
        match record {
            Some(record) => {
                self.set(type_::PROGRESSING, true, record.operation.reason(), record.to_message())
            }
            None => self.conditions.remove(type_::PROGRESSING),
        }
    }

    /// Copies one of another object's conditions, or its absence.
    pub fn mirror(&mut self, from: &Conditions, type_: &str) {
        match from.get(type_) {
            Some(it) => self.conditions.put(Condition { observed_generation: self.generation, ..it.clone() }),
            None if type_ == type_::FINISHED => self.unfinished(),
            None => self.conditions.remove(type_),
        }
    }

    pub fn build(mut self) -> Conditions {
        // A status without the record would count as once ready.
        if self.never_ready
            && !self.conditions.is_ready()
            && self.conditions.get(type_::PROGRESSING).is_none()
        {
            self.record(Some(&Progress::begin(Operation::Provision, self.now)));
        }
        for type_ in [type_::READY, type_::FINISHED, type_::PROGRESSING, type_::ROLLED_BACK] {
            let own = self.conditions.0.iter_mut().filter(|condition| condition.type_ == type_);
            own.for_each(|condition| condition.observed_generation = self.generation);
        }
        self.conditions
    }

    fn lift_roll_back(&mut self) {
        if !self.conditions.is_resize_rolled_back() {
            self.remove(type_::ROLLED_BACK);
        }
    }

    fn unfinished(&mut self) {
        if self.conditions.get(type_::FINISHED).is_some() {
            self.set(type_::FINISHED, false, reason::NOT_FINISHED, "The pod has not finished");
        }
    }
}

/// Whether a client that waits on these conditions would act on the change.
pub(super) fn matters_to_clients(stored: &Conditions, next: &Conditions) -> bool {
    [type_::READY, type_::SUSPENDED].into_iter().any(|type_| {
        let gist = |conditions: &Conditions| conditions.get(type_).map(|it| (it.status, it.reason.clone()));
        gist(stored) != gist(next)
    })
}

/// A Warning about the trouble that `next` records and `stored` does not.
pub(super) fn new_warning(regarding: &impl View, stored: &Conditions, next: &Conditions) -> Option<Report> {
    let (old, Progress { cause, slow, .. }) = (Progress::read(stored), Progress::read(next)?);
    if slow {
        let message = format_smolstr!("This is taking long. {}", cause.message);
        return old
            .is_none_or(|old| !old.slow)
            .then(|| Report::warning(regarding, "NotProgressing", message));
    }
    let is_new = cause.kind != CauseKind::Resizing && old.is_none_or(|old| old.cause.kind != cause.kind);
    (is_new && cause.is_trouble()).then(|| cause.warning(regarding))
}
