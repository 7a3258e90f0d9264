//! What the core alone costs in a cluster larger than a test's API server can hold.

use std::time::{Duration, Instant};

use berm_core::api::Verb;
use berm_core::hook::{Action, Input, Ruling, scale};
use berm_core::report::Report;
use berm_core::view::{
    Claim, Condition, Key, Kind, Meta, Object, Phase, Pod, Pool, Template, Truth, Uid, Version, type_,
};
use berm_core::{Config, Controller, Event, Overlay, Page, Request, Text, Time};

const POOL_SIZE: u32 = 300;
const LARGE_POOLS: [u32; 3] = [1_000, 4_000, 16_000];
const NAME: Text = Text::new_static("warm");
const BETWEEN_CLAIMS: Duration = Duration::from_millis(50);
/// As the controller asks for.
const PAGE_SIZE: usize = 250;
const MEASURED_CLAIMS: u32 = 1000;

/// One pool, claims that stay, and pods that are ready at once.
struct Cluster {
    core: Controller,
    objects: Overlay,
    events: Vec<Event>,
    now: Time,
    pool_size: u32,
    /// The most events that the core gets at once.
    batch: usize,
    served: u32,
    time_in_core: Duration,
}

pub fn run() {
    println!("| Members | The core's time per member of the fill | And per claim |");
    println!("|---|---|---|");
    for size in LARGE_POOLS {
        let mut cluster = Cluster::new(size, 1);
        let fill = std::mem::take(&mut cluster.time_in_core);
        cluster.claim(MEASURED_CLAIMS);
        println!("| {size} | {:.1?} | {:.0?} |", fill / size, cluster.time_in_core / MEASURED_CLAIMS);
    }
    println!();

    let mut cluster = Cluster::new(POOL_SIZE, usize::MAX);
    println!(
        "| Sandboxes | The core's time per claim, refill included | A takeover's longest round | All of it |"
    );
    println!("|---|---|---|---|");
    for sandboxes in [2_000, 20_000, 200_000] {
        cluster.claim(sandboxes - POOL_SIZE - MEASURED_CLAIMS - cluster.served);
        cluster.time_in_core = Duration::ZERO;
        cluster.claim(MEASURED_CLAIMS);
        let (each, [longest, all]) = (cluster.time_in_core / MEASURED_CLAIMS, cluster.take_over());
        println!("| {sandboxes} | {each:.0?} | {longest:.0?} | {all:.1?} |");
    }
}

fn meta(name: Text, created: Time) -> Meta {
    let key = Key { namespace: "default".into(), name: name.clone() };
    Meta { key, uid: Uid(name), generation: 1, created, ..Meta::default() }
}

impl Cluster {
    fn new(pool_size: u32, batch: usize) -> Cluster {
        let (core, now) = (Controller::new(Config::default()), Time(1_767_225_600_000));
        let lists = Kind::ALL.map(|kind| Event::whole_list(kind, Version(0), Vec::new()));
        let (events, objects) = (lists.into(), Overlay::default());
        let mut cluster =
            Cluster { core, objects, events, now, pool_size, batch, served: 0, time_in_core: Duration::ZERO };
        cluster.put(Template { meta: meta(NAME, now), ..Template::default() });
        cluster.put(Pool { meta: meta(NAME, now), replicas: pool_size, template: NAME, ..Pool::default() });
        cluster.settle();
        assert_eq!(cluster.core.objects(Kind::Pod).count(), pool_size as usize, "the pool did not fill");
        cluster
    }

    fn claim(&mut self, count: u32) {
        for number in self.served..self.served + count {
            self.now = self.now + BETWEEN_CLAIMS;
            self.put(Claim {
                meta: meta(format!("claim-{number}").into(), self.now),
                pool: NAME,
                ..Claim::default()
            });
            self.settle();
            assert_eq!(self.served, number + 1, "a claim was left waiting");
        }
    }

    /// A standby that has listed everything is elected, and lists the Sandboxes again. Returns its longest
    /// round, and the time until it has planned every object.
    fn take_over(&self) -> [Duration; 2] {
        let list = |kind| {
            let mut objects = Vec::from_iter(self.core.objects(kind).cloned());
            // A list shares nothing with the cache, and must be freed.
            objects.iter_mut().for_each(|object| _ = object.meta_mut());
            objects
        };
        let (mut core, listed, relisted) =
            (Controller::standby(Config::default()), Version(1 << 40), Version(1 << 41));
        core.handle_all(Kind::ALL.map(|kind| Event::whole_list(kind, listed, list(kind))), self.now);
        let page = |objects| Page { collection: Kind::Sandbox.into(), as_of: relisted, objects };
        let pages =
            Vec::from_iter(list(Kind::Sandbox).chunks(PAGE_SIZE).map(|it| Event::Paged(page(it.to_vec()))));
        let mut events = [Event::Elected].into_iter().chain(pages).chain([Event::Listed(page(Vec::new()))]);
        let mut rounds = Vec::new();
        while let Some(event) = events.next().or(core.has_backlog().then_some(Event::Tick)) {
            let began = Instant::now();
            core.handle(event, self.now);
            rounds.push(began.elapsed());
        }
        assert!(core.has_listed_members(), "the relist was taken for a restore");
        [rounds.iter().max().copied().unwrap_or_default(), rounds.iter().sum()]
    }

    fn put(&mut self, object: impl Into<Object>) {
        let object = object.into();
        self.events.extend(self.objects.found(&object.to_ref(), Some(object)));
    }

    fn settle(&mut self) {
        while !self.events.is_empty() {
            let began = Instant::now();
            let requests =
                self.core.handle_all(self.events.drain(..self.batch.min(self.events.len())), self.now);
            self.time_in_core += began.elapsed();
            requests.into_iter().for_each(|request| self.grant(request));
        }
    }

    fn grant(&mut self, request: Request) {
        match request {
            Request::Call(call) => {
                let (outcome, watched) = self.objects.serve(&call, self.now);
                self.events.push(Event::Replied(call.clone(), outcome));
                self.events.extend(watched);
                if let (Verb::Create(_), Some(Object::Pod(pod))) =
                    (&call.verb, self.objects.get(&call.target))
                {
                    let mut pod =
                        Pod { phase: Phase::Running, ips: vec!["10.0.0.1".into()], ..Pod::clone(pod) };
                    let ready =
                        Condition { type_: type_::READY.into(), status: Truth::True, ..Condition::default() };
                    pod.conditions.0.push(ready);
                    self.put(pod);
                }
            }
            Request::Ask(ticket, question) => {
                let action = Action::Scale(scale::Action {
                    target: self.pool_size,
                    max_create: None,
                    ask_again: None,
                });
                let ruling = match question.input {
                    Input::Scale(_) => Ruling::Verdict { policy: NAME, action, reason: Text::default() },
                    _ => Ruling::NoOpinion,
                };
                self.events.push(Event::Answered(ticket, ruling.into()));
            }
            Request::Report(Report::Served { .. }) => self.served += 1,
            Request::Charge(..)
            | Request::Report(_)
            | Request::Store(_)
            | Request::Withdraw(_)
            | Request::Router(_) => {}
        }
    }
}
