//! Small worlds, with every order of their events tried by a model checker.

mod worlds;

use std::hash::{DefaultHasher, Hash, Hasher};

use berm_core::api::RefusalKind;
use berm_core::view::Kind;
use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::history::surviving;
use crate::invariants::Violation;
use crate::moves::Kinds;
use crate::routers::RouterMove;
use crate::store::{self, StoreMove};
use crate::story::Story;
use crate::{Failure, History, Move, World};
pub use worlds::worlds;

const SOUND: &str = "the guarantees hold";

#[derive(Clone)]
pub struct SmallWorld {
    pub name: &'static str,
    /// Made in turn, each once the leader is idle.
    opening: Vec<Move>,
    /// Made in this order, each at any moment.
    script: Vec<Move>,
    /// The watches that may lag. The others deliver at once, and policies answer at once.
    lagging: Kinds,
    /// The kinds whose requests and replies may be slow or fail. The others go through at once.
    slow: Kinds,
    /// Whether pods start and stop, and orphans are collected, before faults stop.
    chores: bool,
    /// How many refusals, timeouts, lost replies, relists and deaths, in all.
    faults: u8,
    /// How often the clock may jump to the next timer of an idle leader.
    timers: u8,
}

#[derive(Clone, Hash)]
#[expect(clippy::derived_hash_with_manual_eq, reason = "equality is that of the hashes")]
pub struct State {
    world: World,
    script_done: usize,
    faults: u8,
    timers: u8,
    violation: Option<Violation>,
}

/// The checker itself tells states apart by their hashes.
impl PartialEq for State {
    fn eq(&self, other: &State) -> bool {
        let [one, other] = [self, other].map(|state| {
            let mut hasher = DefaultHasher::new();
            state.hash(&mut hasher);
            hasher.finish()
        });
        one == other
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Ordinary(Move),
    Scripted(Move),
    Fault(Move),
    Timer(Move),
    /// Offered where only faults are left.
    Settle,
}

impl Choice {
    fn to_move(&self) -> Option<&Move> {
        match self {
            Choice::Ordinary(next) | Choice::Scripted(next) | Choice::Fault(next) | Choice::Timer(next) => {
                Some(next)
            }
            Choice::Settle => None,
        }
    }
}

impl SmallWorld {
    /// Returns how many distinct states there are.
    pub fn explore(&self) -> Result<usize, Box<Failure>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let checker =
            self.clone().checker().threads(threads).finish_when(HasDiscoveries::Any).spawn_dfs().join();
        let Some(path) = checker.discovery(SOUND) else { return Ok(checker.unique_state_count()) };

        let violation = path.last_state().violation.clone();
        let mut moves = Vec::new();
        let mut world = self.open(&mut moves).unwrap_or_else(|_| World::new(None));
        for next in path.into_actions().iter().filter_map(Choice::to_move) {
            let _ = self.make(&mut world, next, &mut moves);
        }
        let replay = format!("explore {}", self.name);
        violation.map_or(Ok(0), |it| Err(History { moves, only: None }.into_failure(it, replay).into()))
    }

    fn open(&self, made: &mut Vec<Move>) -> Result<World, Violation> {
        let mut world = World::new(None);
        for next in self.opening.iter().flat_map(|next| [next.clone(), Move::Flow(0, Kinds::NONE)]) {
            made.push(next.clone());
            world.apply(&next, &mut Story::default())?;
        }
        Ok(world)
    }

    /// Makes the move, and then those that this world never delays.
    fn make(&self, world: &mut World, next: &Move, made: &mut Vec<Move>) -> Result<(), Violation> {
        let mut next = Some(next.clone());
        while let Some(current) = next {
            made.push(current.clone());
            world.apply(&current, &mut Story::default())?;
            next = (0..world.leaders.len()).find_map(|seat| {
                let mut prompt =
                    world.leaders[seat].flights.iter().filter(|it| !self.slow.has(it.sent.call.target.kind));
                prompt
                    .next()
                    .map(|flight| flight.next_move(seat))
                    .or_else(|| world.prompt_move(seat, self.lagging))
                    .or_else(|| world.pending_router_moves().find(is_prompt).map(Move::Router))
            });
        }
        Ok(())
    }

    fn possible_faults(world: &World) -> Vec<Move> {
        let mut faults = vec![Move::Kill(0)];
        for (seat, leader) in world.leaders.iter().enumerate() {
            let behind = leader.behind();
            faults.extend(behind.map(|kind| Move::Relist(seat, kind)));
            faults.extend(
                leader.trips.iter().map(|trip| Move::Store(StoreMove::TimeOut(seat, store::name(&trip.0)))),
            );
            for flight in leader.flights.iter().filter(|flight| flight.sent.is_write()) {
                let which = flight.sent.which();
                match flight.outcome {
                    Some(_) => faults.push(Move::LoseReply(seat, which)),
                    None => faults.extend([
                        Move::TimeOut(seat, which.clone()),
                        Move::Refuse(seat, which, RefusalKind::Other),
                    ]),
                }
            }
        }
        faults
    }
}

/// What matters in a drain is when a router sees the Sandbox, and when the leader hears of routers.
fn is_prompt(next: &RouterMove) -> bool {
    matches!(next, RouterMove::Watch(_, Kind::Pod) | RouterMove::Report(_))
}

impl Model for SmallWorld {
    type State = State;
    type Action = Choice;

    fn init_states(&self) -> Vec<State> {
        let opened = self.open(&mut Vec::new());
        let violation = opened.as_ref().err().cloned();
        let world = opened.unwrap_or_else(|_| World::new(None));
        vec![State { world, script_done: 0, faults: self.faults, timers: self.timers, violation }]
    }

    fn actions(&self, state: &State, choices: &mut Vec<Choice>) {
        let world = &state.world;
        if state.violation.is_some() {
            return;
        }
        for (seat, leader) in world.leaders.iter().enumerate() {
            let behind = leader.behind();
            let requests = leader.flights.iter().map(|flight| flight.next_move(seat));
            choices
                .extend(behind.map(|kind| Move::Deliver(seat, kind)).chain(requests).map(Choice::Ordinary));
        }
        for (seat, leader) in world.leaders.iter().enumerate() {
            let trips = leader.trips.iter().map(|trip| StoreMove::Advance(seat, store::name(&trip.0)));
            choices.extend(trips.map(Move::Store).map(Choice::Ordinary));
        }
        choices.extend(world.pending_router_moves().map(Move::Router).map(Choice::Ordinary));
        let wake = world.leaders.iter().filter_map(|leader| leader.core.next_wake()).min();
        let timer = wake.filter(|_| choices.is_empty() && state.timers > 0);
        choices.extend(timer.map(|at| Choice::Timer(Move::Wait(at.0.saturating_sub(world.now.0)))));
        choices.extend(world.strays.iter().map(|stray| Choice::Ordinary(Move::LandLate(stray.which()))));
        let late =
            world.store.iter().flat_map(|store| &store.strays).map(|it| StoreMove::LandLate(store::name(it)));
        choices.extend(late.map(Move::Store).map(Choice::Ordinary));
        choices.extend(world.chores().filter(|_| self.chores).map(Choice::Ordinary));
        choices.extend(self.script.get(state.script_done).cloned().map(Choice::Scripted));
        if choices.is_empty() {
            choices.push(Choice::Settle);
        }
        if state.faults > 0 {
            choices.extend(SmallWorld::possible_faults(world).into_iter().map(Choice::Fault));
        }
    }

    fn next_state(&self, state: &State, choice: Choice) -> Option<State> {
        let mut state = state.clone();
        let outcome = surviving(|| match choice.to_move() {
            Some(next) => self.make(&mut state.world, next, &mut Vec::new()),
            None => state.world.settle(&mut Story::default()),
        });
        state.violation = outcome.err();
        match choice {
            Choice::Ordinary(_) => {}
            Choice::Scripted(_) => state.script_done += 1,
            Choice::Fault(_) => state.faults -= 1,
            Choice::Timer(_) => state.timers -= 1,
            Choice::Settle => return state.violation.is_some().then_some(state),
        }
        Some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(SOUND, |_, state: &State| state.violation.is_none())]
    }
}
