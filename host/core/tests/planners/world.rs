//! A controller on the overlay, with policies that always give the same verdict.

use std::time::Duration;

use berm_core::api::{Outcome, Refusal, RefusalKind, Verb};
use berm_core::hook::{Action, Input, Question, Ruling, rollback, scale};
use berm_core::keys::label;
use berm_core::status::{CauseKind, Progress, StatusAnnotation};
use berm_core::view::*;
use berm_core::{Config, Controller, Event, Overlay, Request, Step, Time};

pub struct World {
    core: Controller,
    cluster: Overlay,
    /// The object that [`World::summary`] describes.
    subject: Ref,
    pub now: Time,
    /// The `rollback` hook's verdict on a pod that is in trouble.
    pub on_trouble: Option<rollback::Action>,
    /// The API server refuses to create this kind.
    pub refuses: Option<(Kind, RefusalKind)>,
    /// It never answers a create of this kind.
    pub hangs: Option<Kind>,
    pub writes: Vec<Step>,
}

/// What a node reports of a pod.
#[derive(Clone, Copy, PartialEq)]
pub enum Reported {
    Ready,
    CrashLoop,
    Failed,
    Succeeded,
    NodeShutdown,
}

pub fn meta(name: &str) -> Meta {
    Meta { key: key(name), uid: Uid(format!("uid-of-{name}").into()), generation: 1, ..Meta::default() }
}

fn key(name: &str) -> Key {
    Key { namespace: "default".into(), name: name.into() }
}

impl World {
    pub fn about(kind: Kind, name: &str) -> World {
        let (core, cluster, subject) =
            (Controller::new(Config::default()), Overlay::default(), Ref::new(kind, key(name)));
        let now = Time(1_000_000);
        let mut world = World {
            core,
            cluster,
            subject,
            now,
            on_trouble: None,
            refuses: None,
            hangs: None,
            writes: Vec::new(),
        };
        world.run(Kind::ALL.map(|kind| Event::whole_list(kind, Version(0), Vec::new())));
        world
    }

    /// Adds the template `t`, and the pool `p` with this many Ready members.
    pub fn with_pool(mut self, replicas: u32) -> World {
        self.put(Template { meta: meta("t"), network: Network::Unmanaged, ..Template::default() });
        self.put(Pool { meta: meta("p"), template: "t".into(), replicas, ..Pool::default() });
        self.report(Reported::Ready);
        self.wait(1);
        self
    }

    pub fn put(&mut self, object: impl Into<Object>) {
        let mut object = object.into();
        object.meta_mut().created = self.now;
        let watched = self.cluster.found(&object.to_ref(), Some(object));
        self.run(watched);
    }

    /// Changes an object's spec, as a user does.
    pub fn edit<T: View + Into<Object>>(&mut self, name: &str, change: impl FnOnce(&mut T)) {
        let place = Ref::new(T::KIND, key(name));
        let mut view = T::clone(self.cluster.get(&place).and_then(T::unwrap).expect("it exists"));
        change(&mut view);
        let mut object = view.into();
        object.meta_mut().generation += 1;
        let watched = self.cluster.found(&place, Some(object));
        self.run(watched);
    }

    /// Deletes an object, and what it controls.
    pub fn delete(&mut self, kind: Kind, name: &str) {
        let place = Ref::new(kind, key(name));
        let owner = self.cluster.get(&place).expect("it exists").meta().clone();
        let watched = self.cluster.found(&place, None);
        let collected = self.collect_garbage(&owner);
        self.run(watched.into_iter().chain(collected));
    }

    /// The node says this of every pod.
    pub fn report(&mut self, reported: Reported) {
        self.report_of(|_| true, reported);
    }

    /// Likewise, but only of the pods of pool members.
    pub fn report_of_members(&mut self, reported: Reported) {
        self.report_of(|pod| pod.meta.label(label::POOL).is_some(), reported);
    }

    fn report_of(&mut self, is_meant: fn(&Pod) -> bool, reported: Reported) {
        let pods = self.cluster.objects().filter_map(Pod::unwrap).filter(|pod| is_meant(pod));
        let pods = Vec::from_iter(pods.map(|pod| with_status(pod, reported)));
        let watched = Vec::from_iter(
            pods.into_iter().filter_map(|pod| self.cluster.found(&pod.to_ref(), Some(pod.into()))),
        );
        self.run(watched);
    }

    /// Moves the clock on, from one timer to the next.
    pub fn wait(&mut self, seconds: u64) {
        let end = self.now + Duration::from_secs(seconds);
        while let Some(wake) = self.core.next_wake().filter(|wake| *wake <= end) {
            self.now = wake.max(self.now + Duration::from_millis(1));
            self.run([Event::Tick]);
        }
        self.now = end;
    }

    /// For a claim or Sandbox: Ready's reason, the cause, and the other conditions that hold. For a pool: its
    /// Ready members, all its members, and the cause.
    pub fn summary(&self) -> String {
        let conditions = match self.cluster.get(&self.subject) {
            Some(Object::Claim(claim)) => &claim.status.conditions,
            Some(Object::Sandbox(sandbox)) => &sandbox.status.conditions,
            Some(Object::Pool(pool)) => {
                let cause = StatusAnnotation::read(&pool.meta).map(|it| format!(" ({})", it.cause));
                return format!(
                    "{}/{}{}",
                    pool.status.ready_replicas,
                    pool.status.replicas,
                    cause.unwrap_or_default()
                );
            }
            _ => return "gone".into(),
        };
        let cause =
            Progress::read(conditions).map(|record| record.cause.kind).filter(|it| *it != CauseKind::Unset);
        let mut words = vec![conditions.ready_reason().to_string()];
        words.extend(cause.map(|cause| format!("({cause})")));
        let others = [type_::SUSPENDED, type_::ROLLED_BACK, type_::FINISHED];
        words.extend(others.into_iter().filter(|it| conditions.is_true(it)).map(Into::into));
        words.join(" ")
    }

    fn run(&mut self, events: impl IntoIterator<Item = Event>) {
        let mut events = Vec::from_iter(events);
        for _ in 0..1000 {
            if events.is_empty() {
                return;
            }
            for request in self.core.handle_all(std::mem::take(&mut events), self.now) {
                events.extend(self.serve(request));
            }
        }
        panic!("it does not settle: {:?}", self.writes);
    }

    fn serve(&mut self, request: Request) -> Vec<Event> {
        let call = match request {
            Request::Call(call) => call,
            Request::Ask(ticket, question) => {
                return vec![Event::Answered(ticket, self.ruling(&question).into())];
            }
            Request::Charge(..)
            | Request::Store(_)
            | Request::Report(_)
            | Request::Withdraw(_)
            | Request::Router(_) => {
                return Vec::new();
            }
        };
        self.writes.extend((call.verb != Verb::Read).then_some(call.step));
        if matches!(call.verb, Verb::Create(_)) && self.hangs == Some(call.target.kind) {
            return Vec::new();
        }
        if let (Verb::Create(_), Some((kind, why))) = (&call.verb, self.refuses)
            && kind == call.target.kind
        {
            return vec![Event::Replied(call.clone(), Outcome::Refused(Refusal::new(&call, why, "no")))];
        }
        let before = self.cluster.get(&call.target).cloned();
        let (outcome, watched) = self.cluster.serve(&call, self.now);
        let deleted = before.filter(|_| self.cluster.get(&call.target).is_none());
        let collected = deleted.map(|owner| self.collect_garbage(owner.meta())).unwrap_or_default();
        [Event::Replied(call, outcome)].into_iter().chain(watched).chain(collected).collect()
    }

    fn collect_garbage(&mut self, owner: &Meta) -> Vec<Event> {
        self.cluster.collect_garbage(owner).into_iter().filter_map(|(_, watched)| watched).collect()
    }

    fn ruling(&self, question: &Question) -> Ruling {
        let action = match &question.input {
            Input::Scale(pool) => Some(Action::Scale(scale::Action {
                target: pool.replicas,
                max_create: None,
                ask_again: None,
            })),
            Input::Rollback(input) if input.cause != CauseKind::Starting.name() => {
                self.on_trouble.map(Action::Rollback)
            }
            _ => None,
        };
        action.map_or(Ruling::NoOpinion, |action| Ruling::Verdict {
            policy: "test".into(),
            action,
            reason: "so".into(),
        })
    }
}

fn with_status(pod: &Pod, reported: Reported) -> Pod {
    let condition = |type_: &str, holds: bool| Condition {
        type_: type_.into(),
        status: holds.into(),
        ..Condition::default()
    };
    let (phase, state, reason) = match reported {
        Reported::Ready => (Phase::Running, ContainerState::Running, ""),
        Reported::CrashLoop => (Phase::Running, ContainerState::Waiting, "CrashLoopBackOff"),
        Reported::Failed => (Phase::Failed, ContainerState::Terminated { exit_code: 1 }, "Error"),
        Reported::Succeeded | Reported::NodeShutdown => {
            (Phase::Succeeded, ContainerState::Terminated { exit_code: 0 }, "Completed")
        }
    };
    let conditions = vec![
        condition(type_::POD_SCHEDULED, true),
        condition(type_::READY, reported == Reported::Ready),
        condition(type_::DISRUPTION_TARGET, reported == Reported::NodeShutdown),
    ];
    Pod {
        phase,
        ips: vec![pod.meta.uid.0.clone()],
        conditions: Conditions(conditions),
        containers: vec![Container { state, reason: reason.into(), ..Container::default() }],
        ..pod.clone()
    }
}
