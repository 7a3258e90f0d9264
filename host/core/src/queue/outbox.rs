//! Requests other than API calls, on their way out.

use std::collections::VecDeque;
use std::time::Duration;

use crate::guard::Charge;
use crate::hook::Question;
use crate::report::{Notice, Report};
use crate::{Request, Ticket, Time, link};

/// Events yield to writes that a user waits for, but no longer than this.
const MAX_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Outbox {
    ready: Vec<Request>,
    notices: VecDeque<(Time, Notice)>,
}

impl Outbox {
    pub fn ask(&mut self, ticket: Ticket, question: Question) {
        self.ready.push(Request::Ask(ticket, Box::new(question)));
    }

    pub fn withdraw(&mut self, ticket: Ticket) {
        self.ready.push(Request::Withdraw(ticket));
    }

    pub fn charge(&mut self, ticket: Ticket, charge: Charge) {
        self.ready.push(Request::Charge(ticket, Box::new(charge)));
    }

    pub fn ask_routers(&mut self, request: link::Request) {
        self.ready.push(Request::Router(request));
    }

    pub fn report(&mut self, report: Report, now: Time) {
        match report {
            Report::Notice(notice) => self.notices.push_back((now + MAX_DELAY, notice)),
            other => self.ready.push(Request::Report(other)),
        }
    }

    pub fn drain(&mut self, is_urgent_idle: bool, now: Time) -> Vec<Request> {
        let due = self.notices.iter().take_while(|(latest, _)| is_urgent_idle || *latest <= now).count();
        let notices = self.notices.drain(..due).map(|(_, notice)| Request::Report(Report::Notice(notice)));
        self.ready.drain(..).chain(notices).collect()
    }

    pub fn next_wake(&self) -> Option<Time> {
        self.notices.front().map(|(latest, _)| *latest)
    }
}
