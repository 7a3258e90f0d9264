//! Histories drawn from a seed.
//!
//! Each seed first draws how likely every sort of move is, and turns some off. A history that is all
//! timeouts, or all suspensions, reaches corners that an even mix does not.

use berm_core::Text;
use std::time::Duration;

use berm_core::api::RefusalKind;
use berm_core::hook::lifetime;
use berm_core::keys::annotation;
use berm_core::view::{Kind, NodeTrouble, Object, Pod, Ref, Shutdown};
use fastrand::Rng;

use crate::admission::Admission;
use crate::budget::ChargeFate;
use crate::cluster::ClusterMove;
use crate::deletion::Propagation;
use crate::history::surviving;
use crate::invariants::{Guarantee, Violation};
use crate::moves::{Kinds, Seat, Which};
use crate::node::{Fate, NODES, TOO_MANY};
use crate::plugins::{Gate, Plugins};
use crate::routers::RouterMove;
use crate::settings::{ALLOWED_LABEL, FORBIDDEN_LABEL, LEGACY_POD, Relic, Setting};
use crate::store::{self, StoreMove};
use crate::story::Story;
use crate::users::{Image, OTHER_TEMPLATE, POOL, TEMPLATE, User, place};
use crate::{Coverage, Failure, History, Move, World};

const MOVES: std::ops::Range<usize> = 20..120;
/// A Sandbox sometimes has a claim's name, and so do pods.
const CLAIMS: [&str; 3] = ["a", "b", "c"];
const SANDBOXES: [&str; 3] = ["s", "s", "c"];
const WAITS_MS: [u64; 8] = [100, 100, 300, 1000, 1000, 2500, 20_000, 61_000];

type Draw = fn(&mut Dice, &World, Seat) -> Option<Move>;

/// Each sort of move, with its usual weight, and whether a history may do without it.
const SORTS: &[(u32, bool, Draw)] = &[
    (16, false, |dice, _, seat| Some(Move::Flow(seat, dice.lagging[seat]))),
    (20, false, |dice, world, seat| Some(Move::Serve(seat, dice.request(world, seat, false)?))),
    (14, false, |dice, world, seat| Some(Move::Reply(seat, dice.request(world, seat, true)?))),
    (20, false, |dice, world, seat| Some(Move::Deliver(seat, dice.pick(world.leaders[seat].behind())?))),
    (14, false, |dice, world, seat| {
        Some(Move::Answer(seat, dice.pick(&world.leaders[seat].questions)?.0.actor.clone()))
    }),
    (8, false, |dice, world, _| dice.pick(world.chores())),
    (3, true, |_, _, _| Some(Move::DoChores)),
    (5, false, |dice, _, _| dice.pick(WAITS_MS).map(Move::Wait)),
    (1, true, |dice, _, seat| Some(Move::Bookmark(seat, dice.pick(Kind::ALL)?))),
    (2, true, |dice, _, seat| Some(Move::Relist(seat, dice.pick(Kind::ALL)?))),
    (3, true, |dice, world, seat| {
        let kind = dice.pick([
            RefusalKind::Quota,
            RefusalKind::Throttled(Duration::from_secs(1)),
            RefusalKind::Other,
        ])?;
        Some(Move::Refuse(seat, dice.request(world, seat, false)?, kind))
    }),
    (3, true, |dice, world, seat| Some(Move::LoseRequest(seat, dice.request(world, seat, false)?))),
    (3, true, |dice, world, seat| Some(Move::LoseReply(seat, dice.request(world, seat, true)?))),
    (5, true, |dice, world, seat| Some(Move::TimeOut(seat, dice.request(world, seat, false)?))),
    (2, true, |dice, world, _| Some(Move::LandLate(dice.pick(&world.strays)?.which()))),
    (1, true, |_, _, seat| Some(Move::Kill(seat))),
    (2, true, |_, _, _| Some(Move::Overlap)),
    (2, true, |_, world, _| Some(if world.leaders.len() == 1 { Move::StandBy } else { Move::Elect(1) })),
    (8, true, |dice, world, seat| {
        world.leaders[seat].charges.front()?;
        Some(Move::Charge(
            seat,
            dice.pick([ChargeFate::Served, ChargeFate::RequestLost, ChargeFate::ReplyLost])?,
        ))
    }),
    (2, true, |dice, _, _| Some(Move::SwapPolicy(dice.plugins()))),
    (6, true, |dice, world, _| Some(Move::Node(dice.name(world, Kind::Pod)?, dice.pick(Fate::ALL)?))),
    (4, true, |dice, world, _| Some(Move::Node(dice.name(world, Kind::Pod)?, dice.pick(Fate::RESIZING)?))),
    (4, true, |dice, world, _| {
        user(User::Resize(dice.name(world, Kind::Sandbox)?, dice.pick([1, 1, 2, 2, 3, 0, TOO_MANY])?))
    }),
    (16, false, |dice, world, seat| Some(Move::Store(StoreMove::Advance(seat, dice.trip(world, seat)?)))),
    (5, true, |dice, world, seat| Some(Move::Store(StoreMove::TimeOut(seat, dice.trip(world, seat)?)))),
    (3, true, |dice, world, _| {
        let store = world.store.as_ref()?;
        Some(Move::Store(match dice.rng.u8(..6) {
            0 => StoreMove::Flush,
            1 => StoreMove::Evict(dice.pick(CLAIMS)?.into()),
            2 | 3 => StoreMove::SetDown(!store.is_down),
            _ => StoreMove::LandLate(store::name(dice.pick(&store.strays)?)),
        }))
    }),
    (1, true, |dice, world, _| {
        let is_likely = world.store.is_some() || dice.rng.u8(..8) == 0;
        user(User::AskForSession(dice.name(world, Kind::Claim).filter(|_| is_likely)?))
    }),
    (4, true, |dice, _, _| {
        let name = dice.pick(CLAIMS)?;
        user(dice.claim(name))
    }),
    (2, true, |dice, _, _| user(User::CreateSandbox(dice.pick(SANDBOXES)?.into()))),
    (2, true, |dice, _, _| user(User::ScalePool(dice.rng.u32(..4)))),
    (3, true, |dice, world, _| user(User::Suspend(dice.name(world, Kind::Sandbox)?))),
    (4, false, |dice, world, _| {
        let suspended = world.server.objects().filter(|it| matches!(it, Object::Sandbox(it) if it.suspended));
        user(User::Resume(dice.pick(suspended)?.meta().key.name.clone()))
    }),
    (3, true, |dice, world, _| {
        user(User::Delete(dice.place(
            world,
            &[Kind::Claim, Kind::Sandbox, Kind::Pod, Kind::Service, Kind::Volume, Kind::NetworkPolicy],
        )?))
    }),
    (1, true, |dice, world, _| user(User::Delete(dice.place(world, &[Kind::Pool, Kind::Template])?))),
    (2, true, |dice, _, _| {
        let images =
            [Image::One, Image::One, Image::Other, Image::Other, Image::InvalidPod, Image::InvalidSandbox];
        user(User::EditTemplate(dice.pick(images)?))
    }),
    (1, true, |dice, _, _| {
        let image = dice.pick([Image::One, Image::Other, Image::InvalidPod])?;
        user(User::EditSandbox(dice.pick(SANDBOXES)?.into(), image))
    }),
    (2, true, |dice, world, _| user(User::AskForRetry(dice.place(world, &[Kind::Claim, Kind::Sandbox])?))),
    (2, true, |dice, world, _| user(User::Annotate(dice.place(world, &Kind::ALL)?))),
    (1, true, |dice, world, _| {
        user(match dice.rng.u8(..5) {
            0 => User::CreateStrangerPod(dice.pick(SANDBOXES)?.into()),
            1 => User::CreateAdoptablePod(dice.pick(SANDBOXES)?.into()),
            2 => User::StripLabels(dice.name(world, Kind::Pod)?),
            3 => User::LimitPool(dice.rng.u32(..4)),
            _ => User::Garble(dice.place(world, &[Kind::Claim, Kind::Sandbox, Kind::Pool, Kind::Template])?),
        })
    }),
    (3, true, |dice, world, _| {
        let policy = dice.pick([Shutdown::Retain, Shutdown::Retain, Shutdown::Delete])?;
        let after = dice.pick([None, None, Some(0), Some(1), Some(30)])?;
        let setting =
            if dice.rng.u8(..4) > 0 { Setting::Deadline(after, policy) } else { Setting::Ttl(after) };
        user(User::Set(dice.place(world, &[Kind::Claim, Kind::Sandbox])?, setting))
    }),
    (3, true, |dice, world, _| {
        let (blueprints, flag) = (&[Kind::Sandbox, Kind::Template][..], dice.rng.bool());
        let (kinds, setting) = match dice.rng.u8(..10) {
            0..=2 => (blueprints, Setting::Retain(flag)),
            3 => (blueprints, Setting::Service(dice.pick([None, Some(true), Some(true), Some(false)])?)),
            4 => (&[Kind::Template][..], Setting::NetworkPolicy(flag)),
            5 => (
                &[Kind::Claim][..],
                Setting::PodLabel(dice.pick([None, Some(ALLOWED_LABEL), Some(FORBIDDEN_LABEL)])?),
            ),
            6 => (&[Kind::Claim][..], Setting::Env(flag)),
            7 => (&[Kind::Pool][..], Setting::Recreate(flag)),
            8 => (&[Kind::Claim, Kind::Sandbox][..], Setting::LegacyName(dice.pick([LEGACY_POD, "s", "a"])?)),
            _ => (&[Kind::Service, Kind::NetworkPolicy][..], Setting::Drift),
        };
        user(User::Set(dice.place(world, kinds)?, setting))
    }),
    (1, true, |dice, _, _| user(User::Plant(dice.relic()?))),
    (8, true, |dice, _, seat| Some(Move::Batch(seat, dice.lagging[seat]))),
    (12, false, |_, world, _| world.backup.front().and(cluster(ClusterMove::Restore))),
];

/// Likewise. Half of the histories have none of these, since they keep pods from getting far.
const OBSTACLES: &[(u32, bool, Draw)] = &[
    (3, true, |dice, _, _| {
        use Admission::*;
        cluster(ClusterMove::Admit(dice.pick([Allows, Allows, Mutates, Invalidates, Forbids, Hangs])?))
    }),
    (3, true, |dice, _, _| {
        cluster(ClusterMove::Quota(dice.pick([None, Some(0), Some(1), Some(2), Some(3)])?))
    }),
    (6, true, |dice, world, _| cluster(ClusterMove::AddFinalizer(dice.place(world, &Kind::ALL)?))),
    (2, true, |dice, world, _| {
        let terminating = world.server.objects().filter(|it| it.meta().terminating);
        cluster(ClusterMove::RemoveFinalizer(dice.pick(terminating)?.to_ref()))
    }),
    (3, true, |dice, world, _| {
        let owners = [Kind::Claim, Kind::Sandbox, Kind::Pool, Kind::Template];
        let propagation =
            dice.pick([Propagation::Foreground, Propagation::Foreground, Propagation::Orphan])?;
        cluster(ClusterMove::Delete(dice.place(world, &owners)?, propagation))
    }),
    (3, true, |dice, world, _| cluster(ClusterMove::LoseNodeOf(dice.name(world, Kind::Pod)?))),
    (2, true, |dice, _, _| {
        let trouble = dice.pick([None, Some(NodeTrouble::Cordoned), Some(NodeTrouble::NotReady)])?;
        cluster(ClusterMove::SetNode(dice.pick(NODES)?, trouble))
    }),
    (1, true, |dice, _, _| cluster(ClusterMove::SetClocks(dice.pick([-600, 0, 600])?))),
    (1, true, |_, _, _| cluster(ClusterMove::Wipe)),
];

/// Likewise, for the quarter of the histories that begin with a gradual pool.
const ROLLOUTS: &[(u32, bool, Draw)] = &[
    (3, false, |dice, _, _| {
        user(User::EditTemplate(dice.pick([Image::One, Image::Other, Image::Other, Image::InvalidPod])?))
    }),
    (6, false, |_, _, _| Some(Move::DoChores)),
    (4, false, |_, _, _| Some(Move::Wait(11_000))),
    (12, false, |_, _, seat| Some(Move::Flow(seat, Kinds::NONE))),
    (1, true, |dice, _, _| set_pool(Setting::Gradual(dice.pick([None, Some(1), Some(2)])?))),
    (1, true, |dice, _, _| set_pool(Setting::TemplateRef(dice.pick([TEMPLATE, OTHER_TEMPLATE])?))),
    (1, true, |dice, _, _| set_pool(Setting::Recreate(dice.rng.bool()))),
    (1, true, |_, _, _| user(User::AskForRetry(place(Kind::Pool, POOL)))),
    (1, true, |dice, world, _| user(User::Delete(dice.place(world, &[Kind::Revision])?))),
    (1, true, |dice, world, _| {
        user(User::Set(dice.place(world, &[Kind::Pool, Kind::Revision])?, Setting::LoseWhatBermAdded))
    }),
    (2, true, |_, world, _| cluster(ClusterMove::Quota(Some(world.server.all::<Pod>().count())))),
];

/// Likewise, for the third of the histories whose policies are about admission and lifetime.
const LIFELONG: &[(u32, bool, Draw)] = &[
    (6, false, |_, _, _| Some(Move::DoChores)),
    (10, false, |_, _, seat| Some(Move::Flow(seat, Kinds::NONE))),
    (6, false, |dice, _, _| {
        let name = dice.pick(CLAIMS)?;
        user(dice.claim(name))
    }),
    (2, true, |dice, world, _| user(User::Delete(dice.place(world, &[Kind::Claim, Kind::Sandbox])?))),
    (2, true, |dice, world, _| user(User::AskForRetry(dice.place(world, &[Kind::Claim])?))),
    (2, true, |dice, world, _| {
        user(User::Set(dice.place(world, &[Kind::Template, Kind::Sandbox])?, dice.permission()?))
    }),
    (3, true, |dice, world, _| {
        let setting = match dice.rng.u8(..4) {
            // A minute after the history begins.
            0 => Setting::Annotation(annotation::KEEP_AWAKE_UNTIL, Some("2027-01-15T08:01:00Z")),
            _ => Setting::Annotation(annotation::WAKE, Some(dice.pick(["1", "2", "3"])?)),
        };
        user(User::Set(dice.place(world, &[Kind::Claim, Kind::Sandbox])?, setting))
    }),
];

/// Likewise, for the half of those that have routers.
const ROUTED: &[(u32, bool, Draw)] = &[
    (16, false, |_, _, seat| router(RouterMove::Flow(seat))),
    (16, false, |_, _, seat| Some(Move::Flow(seat, Kinds::NONE))),
    (30, false, |dice, world, _| router(dice.pick(world.pending_router_moves())?)),
    (10, false, |dice, world, _| {
        router(RouterMove::Request(dice.router(), dice.name(world, Kind::Sandbox)?))
    }),
    (8, false, |dice, _, _| router(RouterMove::Finish(dice.router()))),
    (4, false, |_, _, _| Some(Move::Wait(11_000))),
    (4, true, |dice, _, _| router(RouterMove::Upgrade(dice.router()))),
    (4, true, |dice, _, _| router(RouterMove::Report(dice.router()))),
    (4, true, |dice, _, _| router(RouterMove::Probed(dice.router(), true))),
    (3, true, |dice, _, _| router(RouterMove::Start(dice.router()))),
    (1, true, |dice, _, _| router(RouterMove::End(dice.router()))),
    (3, true, |dice, _, seat| router(RouterMove::Connect(dice.router(), seat))),
    (2, true, |dice, _, _| router(RouterMove::Disconnect(dice.router()))),
    (2, true, |dice, _, _| router(RouterMove::Relist(dice.router(), dice.pick([Kind::Sandbox, Kind::Pod])?))),
    (1, true, |dice, world, _| {
        let probe = Setting::Annotation(
            annotation::BUSY_PROBE,
            dice.pick([None, Some("80/"), Some("80/"), Some("?")])?,
        );
        user(User::Set(dice.place(world, &[Kind::Template, Kind::Sandbox])?, probe))
    }),
];

fn router(next: RouterMove) -> Option<Move> {
    Some(Move::Router(next))
}

fn set_pool(setting: Setting) -> Option<Move> {
    user(User::Set(place(Kind::Pool, POOL), setting))
}

fn cluster(next: ClusterMove) -> Option<Move> {
    Some(Move::Cluster(next))
}

fn user(action: User) -> Option<Move> {
    Some(Move::User(action))
}

struct Dice {
    rng: Rng,
    sorts: Vec<(u32, Draw)>,
    /// By seat. A watch lags for a stretch of moves.
    lagging: [Kinds; 2],
    has_store: bool,
    is_gradual: bool,
    is_lifelong: bool,
    is_routed: bool,
}

impl Dice {
    fn new(seed: u64) -> Dice {
        let mut rng = Rng::with_seed(seed);
        let obstacles = if rng.bool() { OBSTACLES } else { &[] };
        let is_gradual = rng.u8(..4) == 0;
        let is_lifelong = rng.u8(..3) == 0;
        let all = SORTS.iter().chain(obstacles).chain(if is_gradual { ROLLOUTS } else { &[] });
        let all = all.chain(if is_lifelong { LIFELONG } else { &[] });
        let is_routed = is_lifelong && rng.bool();
        let all = all.chain(if is_routed { ROUTED } else { &[] });
        let mut factor = |optional| if optional { [0, 0, 1, 1, 3][rng.usize(..5)] } else { rng.u32(1..3) };
        let sorts = all.map(|(weight, optional, draw)| (weight * factor(*optional), *draw)).collect();
        Dice {
            has_store: rng.u8(..3) == 0,
            is_gradual,
            is_lifelong,
            is_routed,
            rng,
            sorts,
            lagging: [Kinds::NONE; 2],
        }
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(Vec::from_iter(items))
    }

    fn place(&mut self, world: &World, kinds: &[Kind]) -> Option<Ref> {
        self.pick(world.server.objects().filter(|object| kinds.contains(&object.kind()))).map(Object::to_ref)
    }

    fn name(&mut self, world: &World, kind: Kind) -> Option<Text> {
        self.place(world, &[kind]).map(|place| place.key.name)
    }

    fn request(&mut self, world: &World, seat: Seat, served: bool) -> Option<Which> {
        let flights = world.leaders[seat].flights.iter().filter(|flight| flight.outcome.is_some() == served);
        self.pick(flights).map(|flight| flight.sent.which())
    }

    fn router(&mut self) -> u8 {
        self.rng.u8(..3)
    }

    fn trip(&mut self, world: &World, seat: Seat) -> Option<Text> {
        self.pick(&world.leaders[seat].trips).map(|(request, _)| store::name(request))
    }

    fn claim(&mut self, name: &str) -> User {
        let wants_session = self.has_store && self.rng.u8(..4) > 0;
        if wants_session { User::CreateSessionClaim(name.into()) } else { User::CreateClaim(name.into()) }
    }

    fn relic(&mut self) -> Option<Relic> {
        let (of, adoptable) = (self.pick(["a", "a", "s"])?, self.rng.u8(..3) > 0);
        let volume = Relic::Volume { of, adoptable };
        let rare = [Relic::NetworkPolicy, Relic::LegacyPod { of }, Relic::OwnerlessMember];
        self.pick([volume, volume, volume, Relic::Service { of, adoptable }].into_iter().chain(rare))
    }

    /// For a third of the histories. The rest are quicker, and keep their moves for the pods.
    fn equipment(&mut self) -> Vec<User> {
        if self.rng.u8(..3) > 0 {
            return Vec::new();
        }
        let [retains, has_service] = [self.rng.bool(), self.rng.bool()];
        let settings = [
            Setting::Volume,
            Setting::Retain(retains),
            Setting::Service(has_service.then_some(true)),
            Setting::NetworkPolicy(has_service),
        ];
        let places = [place(Kind::Template, TEMPLATE), place(Kind::Sandbox, SANDBOXES[0])];
        let relic = self.relic().filter(|_| self.rng.bool()).map(User::Plant);
        places
            .into_iter()
            .flat_map(|place| settings.map(|it| User::Set(place.clone(), it)))
            .chain(relic)
            .collect()
    }

    fn permission(&mut self) -> Option<Setting> {
        Some(Setting::Annotation(
            annotation::LIFETIME,
            self.pick([None, Some("suspend"), Some("expire"), Some("expire")])?,
        ))
    }

    fn permissions(&mut self) -> Vec<User> {
        if !self.is_lifelong {
            return Vec::new();
        }
        let (template, sandbox) = (place(Kind::Template, TEMPLATE), place(Kind::Sandbox, SANDBOXES[0]));
        let size = Setting::Annotation(annotation::MAX_SIZE, Some("cpu=64"));
        let settings =
            [(template.clone(), Some(size)), (template, self.permission()), (sandbox, self.permission())];
        settings.into_iter().filter_map(|(place, setting)| Some(User::Set(place, setting?))).collect()
    }

    fn lifelong_plugins(&mut self) -> Plugins {
        match self.rng.u8(..9) {
            0..=3 if self.is_routed => Plugins::Lifetime(lifetime::Action::Suspend),
            0..=3 => Plugins::Gate(Gate {
                max_claims: self.rng.u32(1..3),
                cold: self.rng.bool(),
                group: self.rng.bool().then_some("x"),
                cpus: [None, None, Some(2), Some(TOO_MANY)][self.rng.usize(..4)],
            }),
            4 => Plugins::Lifetime(lifetime::Action::Suspend),
            5 => Plugins::Lifetime(lifetime::Action::Expire),
            6 => Plugins::Budgeted(0),
            _ => Plugins::Wild(4 * self.rng.u32(..250)),
        }
    }

    fn plugins(&mut self) -> Plugins {
        if self.is_lifelong {
            return self.lifelong_plugins();
        }
        let wild = Plugins::Wild(self.rng.u32(..1000));
        let budgeted = Plugins::Budgeted(self.rng.u8(..2));
        [Plugins::Calm, Plugins::RollBack, Plugins::Retry, budgeted, wild, wild, wild][self.rng.usize(..7)]
    }

    fn opening(&mut self) -> Vec<Move> {
        match self.rng.u8(..24) {
            _ if self.has_store || self.is_routed => {}
            0 => return race_after_restore(),
            1 | 2 if self.is_lifelong => return race_for_a_member(self.rng.u32(..250)),
            _ => {}
        }
        let first = [self.claim(CLAIMS[0]), User::CreateSandbox(SANDBOXES[0].into())];
        let users = [User::EditTemplate(Image::One), User::ScalePool(self.rng.u32(..3))]
            .into_iter()
            .chain(self.pick(first))
            .chain(self.equipment())
            .chain(self.permissions());
        let store = self.has_store.then_some(Move::Store(StoreMove::Configure));
        let routers = [RouterMove::Configure, RouterMove::Start(0), RouterMove::Start(1)].map(Move::Router);
        let serving = [Move::DoChores, Move::Flow(0, Kinds::NONE), Move::Router(RouterMove::Flow(0))];
        let is_routed = self.is_routed;
        store
            .into_iter()
            .chain((self.rng.u8(..8) == 0).then_some(Move::UseUpstreamAnnotations))
            .chain(routers.into_iter().filter(|_| is_routed))
            .chain(users.map(Move::User))
            .chain([Move::Flow(0, Kinds::NONE)])
            .chain(self.gradual_pool())
            .chain(serving.into_iter().filter(|_| is_routed))
            .chain([Move::SwapPolicy(self.plugins())])
            .collect()
    }

    fn gradual_pool(&mut self) -> Vec<Move> {
        if !self.is_gradual {
            return Vec::new();
        }
        let users =
            [user(User::ScalePool(self.rng.u32(1..4))), set_pool(Setting::Gradual(Some(self.rng.u32(1..3))))];
        let filling = [Move::DoChores, Move::Wait(1000), Move::DoChores, Move::Wait(1000)];
        let moves = users.into_iter().flatten().chain(filling.into_iter().take(self.rng.usize(2..5)));
        moves.flat_map(|next| [next, Move::Flow(0, Kinds::NONE)]).collect()
    }

    fn next(&mut self, world: &World) -> Move {
        loop {
            let seat = self.rng.usize(..world.leaders.len());
            if self.rng.u8(..24) == 0 {
                self.lagging[seat] = Kinds(self.rng.u16(..) & self.rng.u16(..) & Kinds::ALL.0);
            }
            let mut lot = self.rng.u32(..self.sorts.iter().map(|(weight, _)| weight).sum::<u32>());
            let sort = self
                .sorts
                .iter()
                .find(|(weight, _)| lot.checked_sub(*weight).map(|rest| lot = rest).is_none());
            match sort.copied().and_then(|(_, draw)| draw(self, world, seat)) {
                Some(Move::Deliver(seat, kind)) if self.lagging[seat].has(kind) && self.rng.u8(..4) > 0 => {}
                Some(next) => return next,
                None => {}
            }
        }
    }
}

/// One leader is about to take a restored Sandbox back, while another has yet to hear of it. Chance alone
/// seldom gets this far.
fn race_after_restore() -> Vec<Move> {
    let flow = |seat| Move::Flow(seat, Kinds::NONE);
    let pool = [User::EditTemplate(Image::One), User::Plant(Relic::OwnerlessMember), User::ScalePool(1)];
    let claim = Move::User(User::CreateClaim(CLAIMS[0].into()));
    let served = [flow(0), Move::DoChores, flow(0), claim, flow(0), Move::Overlap];
    (pool.map(Move::User).into_iter().chain(served))
        .chain([Move::Cluster(ClusterMove::Wipe), flow(0), flow(1)])
        .chain(vec![Move::Cluster(ClusterMove::Restore); 5])
        .chain(vec![Move::Batch(0, Kinds::NONE); 3])
        .chain([Move::Flow(1, Kinds::of(&[Kind::Sandbox]))])
        .collect()
}

/// Claims that may not start cold wait for a member, which comes just as their terms change.
fn race_for_a_member(seed: u32) -> Vec<Move> {
    let gate = Plugins::Gate(Gate { max_claims: 3, cold: false, ..Gate::ONE_AT_A_TIME });
    let claims = CLAIMS.map(|name| User::CreateClaim(name.into()));
    let users = [User::EditTemplate(Image::One), User::ScalePool(1)].into_iter().chain(claims);
    ([Move::SwapPolicy(gate)].into_iter().chain(users.map(Move::User)))
        .chain([Move::Flow(0, Kinds::NONE), Move::DoChores, Move::SwapPolicy(Plugins::Wild(4 * seed))])
        .collect()
}

fn play(seed: u64, only: Option<Guarantee>, story: &mut Story) -> (History, Result<(), Violation>) {
    let (mut dice, mut world) = (Dice::new(seed), World::new(only));
    let mut moves = dice.opening();
    let outcome = surviving(|| {
        moves.iter().try_for_each(|next| world.make(next, story).map(drop))?;
        for _ in 0..dice.rng.usize(MOVES) {
            let next = dice.next(&world);
            moves.push(next.clone());
            world.make(&next, story)?;
        }
        world.settle(story)
    });
    (History { moves, only }, outcome)
}

pub fn history(seed: u64) -> History {
    play(seed, None, &mut Story::default()).0
}

/// Runs the history of each seed, and stops at the first that breaks a guarantee: any, or `only` that one.
pub fn run(seeds: std::ops::Range<u64>, only: Option<Guarantee>) -> Result<Coverage, Box<Failure>> {
    let mut story = Story { coverage: Some(Coverage::default()), ..Story::default() };
    for seed in seeds {
        if let (history, Err(violation)) = play(seed, only, &mut story)
            && only.is_none_or(|only| only == violation.guarantee)
        {
            let flag = only.map(|only| format!(" --only {only:?}")).unwrap_or_default();
            return Err(history.into_failure(violation, format!("replay {seed}{flag}")).into());
        }
    }
    Ok(story.coverage.unwrap_or_default())
}
