//! Routers: the core that ships in them, their watches, their streams to a leader, and their requests.

use std::collections::VecDeque;

use berm_core::link::{self, Message, Probe};
use berm_core::router::{HoldLimits, Route, Router, Visit};
use berm_core::view::{Kind, Namespaces, Uid};
use berm_core::{Event, Text};

use crate::invariants::Violation;
use crate::moves::Seat;
use crate::server::Server;
use crate::story::Story;
use crate::users::place;
use crate::world::Made;
use crate::{Move, World};

const HOLD_LIMITS: HoldLimits = HoldLimits { in_all: 4, per_sandbox: 3 };

/// Each names a router's pod by a number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RouterMove {
    /// The controller is restarted, and now expects routers.
    Configure,
    /// Its pod is created, or else its container restarts and drops its requests.
    Start(u8),
    End(u8),
    Connect(u8, Seat),
    Disconnect(u8),
    /// Its watch delivers the next event.
    Watch(u8, Kind),
    Relist(u8, Kind),
    /// It puts what has changed on its stream.
    Report(u8),
    /// The leader gets the next message on that stream.
    Hear(u8),
    Probed(u8, bool),
    /// The API server serves a leader's list of the routers' pods.
    List(Seat),
    HearList(Seat),
    Request(u8, Text),
    /// Its oldest open request becomes a tunnel.
    Upgrade(u8),
    /// Its oldest request ends, or the client gives up.
    Finish(u8),
    /// Every router connects to this leader, and all that is on its way arrives.
    Flow(Seat),
}

#[derive(Clone, Debug, Hash)]
pub struct RouterPod {
    pub number: u8,
    core: Router,
    watches: [VecDeque<Event>; 2],
    /// The term of the leader at the other end, and what that has yet to hear.
    stream: Option<(u32, VecDeque<Message>)>,
    probes: VecDeque<Probe>,
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, Hash)]
pub struct Request {
    pub visit: Visit,
    /// None while it is held.
    pub sent_to: Option<Uid>,
    pub is_tunnel: bool,
    /// Some policy has been asked about its Sandbox since it came.
    pub precedes_question: bool,
}

/// A leader's lists of the routers' pods.
#[derive(Clone, Debug, Default, Hash)]
pub struct RollCalls {
    last_asked: u64,
    is_due: bool,
    replies: VecDeque<link::Event>,
}

impl RollCalls {
    pub fn first() -> RollCalls {
        RollCalls { is_due: true, ..RollCalls::default() }
    }
}

fn id(number: u8) -> Uid {
    Uid(format!("router-{number}").into())
}

fn watch_of(kind: Kind) -> usize {
    usize::from(kind == Kind::Pod)
}

impl RouterPod {
    fn start(number: u8, server: &Server) -> RouterPod {
        let (watches, probes, requests) = <_>::default();
        let mut router = RouterPod {
            number,
            core: Router::new(&Namespaces::ALL, HOLD_LIMITS),
            watches,
            stream: None,
            probes,
            requests,
        };
        Router::KINDS.into_iter().for_each(|kind| router.relist(kind, server));
        router
    }

    fn relist(&mut self, kind: Kind, server: &Server) {
        self.watches[watch_of(kind)] = server.pages(kind);
    }

    pub fn notify(&mut self, kind: Kind, event: &Event) {
        if Router::KINDS.contains(&kind) {
            self.watches[watch_of(kind)].push_back(event.clone());
        }
    }

    /// Those of its moves that happen by themselves, but for connecting.
    fn pending(&self) -> impl Iterator<Item = RouterMove> {
        let behind = Router::KINDS.into_iter().filter(|kind| !self.watches[watch_of(*kind)].is_empty());
        let stream = self.stream.as_ref().map(|(_, unheard)| unheard);
        (behind.map(|kind| RouterMove::Watch(self.number, kind)))
            .chain(stream.filter(|_| self.core.is_urgent()).map(|_| RouterMove::Report(self.number)))
            .chain(stream.filter(|it| !it.is_empty()).map(|_| RouterMove::Hear(self.number)))
            .chain(self.probes.front().map(|_| RouterMove::Probed(self.number, false)))
    }
}

impl World {
    pub(crate) fn routers(&self) -> &[RouterPod] {
        self.routers.as_deref().unwrap_or_default()
    }

    pub(crate) fn pending_router_moves(&self) -> impl Iterator<Item = RouterMove> {
        let leaders =
            self.leaders.iter().enumerate().filter(|(_, it)| self.routers.is_some() && !it.is_standby);
        let lists = leaders.flat_map(|(seat, leader)| {
            let RollCalls { is_due, replies, .. } = &leader.roll_calls;
            [is_due.then_some(RouterMove::List(seat)), replies.front().map(|_| RouterMove::HearList(seat))]
        });
        lists.flatten().chain(self.routers().iter().flat_map(RouterPod::pending))
    }

    pub(crate) fn ask_routers(&mut self, seat: Seat, request: link::Request) {
        let leader = &mut self.leaders[seat];
        match request {
            link::Request::CallRoll(number) => {
                (leader.roll_calls.last_asked, leader.roll_calls.is_due) = (number, true)
            }
            link::Request::Probe(router, probe) => {
                let routers = self.routers.iter_mut().flatten();
                routers
                    .filter(|it| id(it.number) == router)
                    .for_each(|it| it.probes.push_back(probe.clone()));
            }
        }
    }

    pub(crate) fn move_router(&mut self, next: &RouterMove, story: &mut Story) -> Made {
        use RouterMove::*;
        let Some(routers) = &mut self.routers else {
            if *next != Configure || self.leaders.len() > 1 {
                return Ok(false);
            }
            self.routers = Some(Vec::new());
            return self.apply(&Move::Kill(0), story);
        };
        match *next {
            Configure => Ok(false),
            Flow(seat) => self.flow_routers(seat, story),
            List(seat) | HearList(seat) => {
                let Some(leader) = self.leaders.get_mut(seat).filter(|it| !it.is_standby) else {
                    return Ok(false);
                };
                let calls = &mut leader.roll_calls;
                if let HearList(_) = next {
                    let Some(list) = calls.replies.pop_front() else { return Ok(false) };
                    return self.tell(seat, Event::Router(list), story).map(|()| true);
                }
                let routers = routers.iter().map(|it| (id(it.number), id(it.number).0)).collect();
                calls.replies.push_back(link::Event::Listed { roll_call: calls.last_asked, routers });
                calls.is_due = false;
                Ok(true)
            }
            Start(number) | End(number) => {
                self.move_router(&Disconnect(number), story)?;
                let routers = self.routers.get_or_insert_default();
                routers.retain(|it| it.number != number);
                routers.extend(matches!(next, Start(_)).then(|| RouterPod::start(number, &self.server)));
                self.leaders.iter_mut().for_each(|leader| leader.roll_calls.is_due = true);
                Ok(true)
            }
            Connect(number, _)
            | Disconnect(number)
            | Watch(number, _)
            | Relist(number, _)
            | Report(number)
            | Hear(number)
            | Probed(number, _)
            | Request(number, _)
            | Upgrade(number)
            | Finish(number) => {
                let Some(index) = routers.iter().position(|it| it.number == number) else { return Ok(false) };
                self.move_one_router(index, next, story)
            }
        }
    }

    fn move_one_router(&mut self, index: usize, next: &RouterMove, story: &mut Story) -> Made {
        let (router, now) = (&mut self.routers.get_or_insert_default()[index], self.now);
        let (me, stream) = (id(router.number), router.stream.as_mut());
        let (term, news) = match (next, stream) {
            (RouterMove::Connect(_, seat), None) if router.core.has_listed() => {
                let Some(leader) = self.leaders.get(*seat).filter(|it| !it.is_standby) else {
                    return Ok(false);
                };
                router.core.report_afresh();
                router.stream =
                    Some((leader.term, router.core.report(now).into_iter().map(Message::Usage).collect()));
                (leader.term, link::Event::Connected(me))
            }
            (RouterMove::Disconnect(_), Some(&mut (term, _))) => {
                (router.stream, router.probes) = (None, VecDeque::new());
                (term, link::Event::Disconnected(me))
            }
            (RouterMove::Hear(_), Some((term, unheard))) => {
                let Some(message) = unheard.pop_front() else { return Ok(false) };
                (*term, link::Event::Received(me, message))
            }
            (RouterMove::Report(_), Some((_, unheard))) => {
                unheard.extend(router.core.report(now).into_iter().map(Message::Usage));
                return Ok(true);
            }
            (&RouterMove::Probed(_, busy), stream) => {
                let Some(Probe { sandbox, serial, .. }) = router.probes.pop_front() else { return Ok(false) };
                stream.into_iter().for_each(|it| {
                    it.1.push_back(Message::Probed { sandbox: sandbox.clone(), serial, busy })
                });
                return Ok(true);
            }
            _ => return self.move_traffic(index, next),
        };
        let seat = self.leaders.iter().position(|leader| leader.term == term);
        seat.map_or(Ok(()), |seat| self.tell(seat, Event::Router(news), story)).map(|()| true)
    }

    fn move_traffic(&mut self, index: usize, next: &RouterMove) -> Made {
        let (router, now) = (&mut self.routers.get_or_insert_default()[index], self.now);
        match next {
            RouterMove::Relist(_, kind) => router.relist(*kind, &self.server),
            RouterMove::Watch(_, kind) => {
                let Some(event) = router.watches[watch_of(*kind)].pop_front() else { return Ok(false) };
                router.core.observe(event);
            }
            RouterMove::Request(_, name) if router.core.has_listed() => {
                let visit = Visit::new(place(Kind::Sandbox, name).key, 8888);
                router.requests.push(Request {
                    visit,
                    sent_to: None,
                    is_tunnel: false,
                    precedes_question: false,
                });
            }
            RouterMove::Upgrade(_) => {
                let open = router.requests.iter_mut().find(|it| it.sent_to.is_some() && !it.is_tunnel);
                let Some(request) = open else { return Ok(false) };
                router.core.upgrade(&mut request.visit, now);
                request.is_tunnel = true;
            }
            RouterMove::Finish(_) if !router.requests.is_empty() => {
                router.core.finish(&mut router.requests.remove(0).visit, now);
            }
            _ => return Ok(false),
        }
        self.route_held(index).map(|()| true)
    }

    fn route_held(&mut self, index: usize) -> Result<(), Violation> {
        let (router, mut forwarded) = (&mut self.routers.get_or_insert_default()[index], Vec::new());
        router.requests.retain_mut(|request| {
            if request.sent_to.is_none() {
                match router.core.route(&mut request.visit, self.now) {
                    Route::Forward(target) => {
                        request.sent_to = Some(target.pod.clone());
                        forwarded.push((request.visit.sandbox().clone(), target));
                    }
                    Route::Hold => {}
                    Route::Refuse(_) => return false,
                }
            }
            true
        });
        forwarded.iter().try_for_each(|(sandbox, target)| self.judge.forwarded(sandbox, target))
    }

    fn flow_routers(&mut self, seat: Seat, story: &mut Story) -> Made {
        let mut has_moved = false;
        let Some(term) = self.leaders.get(seat).filter(|it| !it.is_standby).map(|it| it.term) else {
            return Ok(false);
        };
        loop {
            let elsewhere =
                self.routers().iter().filter(|it| it.core.has_listed()).find_map(|it| match &it.stream {
                    None => Some(RouterMove::Connect(it.number, seat)),
                    Some((other, _)) => (*other != term).then_some(RouterMove::Disconnect(it.number)),
                });
            let Some(next) = elsewhere.or(self.pending_router_moves().next()) else { return Ok(has_moved) };
            has_moved |= self.move_router(&next, story)?;
        }
    }
}

impl RouterMove {
    pub fn name(&self) -> &'static str {
        use RouterMove::*;
        match self {
            Configure | Start(_) | End(_) => "Router starts or ends",
            Connect(..) | Disconnect(_) => "Router connects or loses its stream",
            Watch(..) | Relist(..) => "Router watches",
            Report(_) | Hear(_) | Probed(..) | Flow(_) => "Router reports",
            List(_) | HearList(_) => "Routers are listed",
            Request(..) | Upgrade(_) | Finish(_) => "Request begins, upgrades or ends",
        }
    }
}
