//! What follows from news of the routers.

use super::Controller;
use crate::link::{Event, Message, RouterId, Usage};
use crate::memory::BusyProbe;
use crate::view::{Kind, Ref, Sandbox};
use crate::{Text, Time};

impl Controller {
    /// The names of the routers' pods that have no stream to this leader.
    pub fn silent_routers(&self) -> impl Iterator<Item = &Text> {
        self.state.routers.silent()
    }

    pub fn connected_routers(&self) -> usize {
        self.state.routers.connected().count()
    }

    pub(super) fn heard_of_routers(&mut self, event: Event, now: Time) {
        let standing = |it: &Controller| (it.state.routers.is_complete(), it.state.routers.knows_activity());
        let before = standing(self);
        match event {
            Event::Received(router, message) => return self.received(router, message, now),
            Event::Listed { roll_call, routers } => self.state.routers.list(roll_call, routers, now),
            Event::Connected(router) => self.state.routers.set_connected(router, true, now),
            Event::Disconnected(router) => self.state.routers.set_connected(router, false, now),
        }
        std::mem::take(&mut self.state.draining).into_iter().for_each(|actor| self.state.queue.push(actor));
        if standing(self) != before && self.state.routers.is_complete() {
            let attempts =
                self.memories.iter().filter_map(|(actor, it)| Some((actor, &it.sleep.as_ref()?.attempt)));
            let waiting = attempts.filter(|(_, attempt)| attempt.is_blocked || attempt.traffic.is_none());
            waiting.for_each(|(actor, _)| self.state.queue.push(actor.clone()));
        }
    }

    /// Most reports change nothing but the cache, and cost no plan.
    fn received(&mut self, router: RouterId, message: Message, now: Time) {
        let (Message::Usage(Usage { sandbox: key, .. }) | Message::Probed { sandbox: key, .. }) = &message;
        let actor = Ref::new(Kind::Sandbox, key.clone());
        let attempt = self.memories.get_mut(&actor).and_then(|it| Some(&mut it.sleep.as_mut()?.attempt));
        let matters = match message {
            Message::Usage(usage) => {
                let sandbox = self.cache.get::<Sandbox>(&actor.key);
                let wakes = usage.held > 0 && sandbox.is_some_and(|it| it.is_stopped());
                let is_awaited =
                    attempt.is_some_and(|it| it.drain.is_some() || (it.is_blocked && !usage.has_requests()));
                self.state.routers.receive(router, usage, now);
                wakes || is_awaited
            }
            Message::Probed { serial, busy, .. } => {
                let is_awaited = |it: &&mut BusyProbe| matches!(it, BusyProbe::Sent { serial: sent, .. } if *sent == serial);
                let probe = attempt.and_then(|it| it.probe.as_mut()).filter(is_awaited);
                probe.map(|probe| *probe = BusyProbe::Answered { busy }).is_some()
            }
        };
        if matters {
            self.state.queue.push(actor);
        }
    }
}
