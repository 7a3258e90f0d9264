//! A running controller, and all that is on its way to it or from it.

use std::collections::VecDeque;
use std::sync::Arc;

use berm_core::api::{Call, Outcome, Verb};
use berm_core::guard::Charge;
use berm_core::hook::Question;
use berm_core::view::{Kind, Object};
use berm_core::{Config, Controller, Event, Ticket};

use crate::moves::{Move, Seat, Which};
use crate::routers::RollCalls;
use crate::server::Server;
use crate::store::Trip;

pub const MAX_POOL_SIZE: u32 = 4;

#[derive(Clone, Debug, Hash)]
pub struct Leader {
    /// Counts the leaders of a history.
    pub term: u32,
    pub core: Controller,
    pub is_standby: bool,
    /// By kind, what its watch has yet to deliver.
    pub watches: [VecDeque<Event>; Kind::ALL.len()],
    /// Sorted, since the network keeps no order.
    pub flights: Vec<Flight>,
    pub trips: Vec<Trip>,
    pub questions: Vec<(Ticket, Box<Question>)>,
    pub charges: VecDeque<(Ticket, Box<Charge>)>,
    pub roll_calls: RollCalls,
}

/// A request that left its leader.
#[derive(Clone, Debug, Hash)]
pub struct Sent {
    pub call: Arc<Call>,
    pub term: u32,
    /// What the leader took to be there.
    pub meant_for: Option<Object>,
}

#[derive(Clone, Debug, Hash)]
pub struct Flight {
    pub sent: Sent,
    /// Set once the API server has served it.
    pub outcome: Option<Outcome>,
}

impl Flight {
    pub fn next_move(&self, seat: Seat) -> Move {
        let which = self.sent.which();
        if self.outcome.is_some() { Move::Reply(seat, which) } else { Move::Serve(seat, which) }
    }
}

impl Sent {
    pub fn which(&self) -> Which {
        Which { verb: self.call.verb.name(), target: self.call.target.clone() }
    }

    pub fn is_write(&self) -> bool {
        self.call.verb != Verb::Read
    }
}

impl Leader {
    pub fn new(term: u32, server: &Server, options: Config, is_standby: bool) -> Leader {
        // The limits are low enough for a short history to reach them.
        let config = Config {
            seed: term.into(),
            max_pool_size: MAX_POOL_SIZE,
            destructive_verdict_rate: 0.05,
            grace_period: std::time::Duration::from_secs(60),
            backlog_per_round: 2,
            ..options
        };
        let core = if is_standby { Controller::standby(config) } else { Controller::new(config) };
        let mut leader = Leader {
            term,
            core,
            is_standby,
            watches: Default::default(),
            flights: Vec::new(),
            trips: Vec::new(),
            questions: Vec::new(),
            charges: VecDeque::new(),
            roll_calls: RollCalls::first(),
        };
        Kind::ALL.into_iter().for_each(|kind| leader.relist(kind, server));
        leader
    }

    /// The events that the broken watch had not delivered are lost.
    pub fn relist(&mut self, kind: Kind, server: &Server) {
        self.watches[kind as usize] = server.pages(kind);
        // News of nodes travels with that of pods, and so lags as well.
        let nodes = server.nodes.iter().filter(|_| kind == Kind::Pod);
        self.watches[kind as usize].extend(nodes.cloned().map(Event::NodesChanged));
    }

    pub fn send(&mut self, call: Arc<Call>) -> Sent {
        let sent = Sent { meant_for: self.core.object(&call.target).cloned(), call, term: self.term };
        let at = self.flights.partition_point(|flight| flight.sent.which() <= sent.which());
        self.flights.insert(at, Flight { sent: sent.clone(), outcome: None });
        sent
    }

    pub fn find(&self, which: &Which, served: bool) -> Option<usize> {
        self.flights
            .iter()
            .position(|flight| flight.outcome.is_some() == served && flight.sent.which() == *which)
    }

    /// The kinds whose watch has something to deliver.
    pub fn behind(&self) -> impl Iterator<Item = Kind> {
        Kind::ALL.into_iter().filter(|kind| !self.watches[*kind as usize].is_empty())
    }

    pub fn unserved(&self) -> impl Iterator<Item = &Sent> {
        self.flights.iter().filter(|flight| flight.outcome.is_none()).map(|flight| &flight.sent)
    }
}
