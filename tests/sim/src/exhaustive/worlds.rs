//! The small worlds. `berm-sim explore` prints their sizes.

use berm_core::hook::lifetime::Action;
use berm_core::keys::annotation;
use berm_core::view::Kind::{self, Claim, Pod, Pool, Revision, Sandbox, Template, Volume};
use berm_core::view::Shutdown;

use super::SmallWorld;
use crate::Move;
use crate::cluster::ClusterMove;
use crate::deletion::Propagation;
use crate::moves::Kinds;
use crate::node::Fate;
use crate::plugins::{Gate, Plugins};
use crate::routers::RouterMove;
use crate::settings::{Relic, Setting};
use crate::store::StoreMove;
use crate::users::{Image, User, place};

/// The name that the first leader gives its first member.
const FIRST_MEMBER: &str = "pool-bqxfz";

pub fn worlds() -> Vec<SmallWorld> {
    let pod = |name: &str, fate| Move::Node(name.into(), fate);
    let claim = |name: &str| Move::User(User::CreateClaim(name.into()));
    let scale = |replicas| Move::User(User::ScalePool(replicas));
    let sandbox = || Move::User(User::CreateSandbox("s".into()));
    let delete = |kind, name| Move::User(User::Delete(place(kind, name)));
    let after = |opening: &[Move], more: &[Move]| [opening, more].concat();

    let running = [sandbox(), Move::DoChores];
    let empty_pool = [Move::User(User::EditTemplate(Image::One)), scale(0)];
    let warm_pool = after(&empty_pool, &[scale(1), Move::DoChores, Move::Wait(1000)]);
    let served = after(&empty_pool, &[claim("a"), Move::DoChores]);
    let crashing = after(&empty_pool, &[claim("a"), pod("a", Fate::CrashLoop)]);
    let suspend_resume = [User::Suspend("s".into()), User::Resume("s".into())].map(Move::User);
    let recovers_under = |plugins| [Move::SwapPolicy(plugins), pod("a", Fate::Ready)];
    let two_leaders = |opening: &[Move]| after(opening, &[Move::Overlap, Move::Flow(1, Kinds::NONE)]);
    let resize = |cpus| Move::User(User::Resize("s".into(), cpus));
    let with_store = after(&[Move::Store(StoreMove::Configure)], &warm_pool);
    let session = || Move::User(User::CreateSessionClaim("a".into()));
    let set = |kind, name, setting| Move::User(User::Set(place(kind, name), setting));
    let expire_and_extend =
        |kind, name, policy| [Some(0), None].map(|after| set(kind, name, Setting::Deadline(after, policy)));
    let with_volume = after(&empty_pool, &[set(Template, "template", Setting::Volume)]);
    let old_volume = Move::User(User::Plant(Relic::Volume { of: "a", adoptable: true }));
    let stuck = after(&crashing, &[scale(1)]);
    let restore = || Move::Cluster(ClusterMove::Restore);
    let wiped = after(&served, &[Move::Cluster(ClusterMove::Wipe), restore()]);
    let held = after(&running, &[Move::Cluster(ClusterMove::AddFinalizer(place(Sandbox, "s")))]);
    let delete_held = Move::Cluster(ClusterMove::Delete(place(Sandbox, "s"), Propagation::Foreground));
    let (edit, second) = (|image| Move::User(User::EditTemplate(image)), Move::Wait(1000));
    let gradual = after(&warm_pool, &[set(Pool, "pool", Setting::Gradual(Some(1))), second.clone()]);
    let on_trial = after(&gradual, &[edit(Image::Other), second.clone(), Move::DoChores, second]);
    let other = Move::User(User::CreateSandbox("t".into()));
    let two_crashing =
        after(&running, &[other, Move::DoChores, pod("s", Fate::CrashLoop), pod("t", Fate::CrashLoop)]);

    let gate = |cold, cpus| Move::SwapPolicy(Plugins::Gate(Gate { cold, cpus, ..Gate::ONE_AT_A_TIME }));
    let annotate = |kind, name, key, value| set(kind, name, Setting::Annotation(key, value));
    let allow = |what| annotate(Template, "template", annotation::LIFETIME, what);
    let may_end = after(&served, &[allow(Some("expire"))]);
    let may_size = after(
        &warm_pool,
        &[annotate(Template, "template", annotation::MAX_SIZE, Some("cpu=2")), gate(true, Some(2))],
    );
    let wake = annotate(Claim, "a", annotation::WAKE, Some("1"));
    let lifetime = |action| Move::SwapPolicy(Plugins::Lifetime(action));
    let routed = |routers: &[u8]| {
        let started = Vec::from_iter(routers.iter().map(|it| Move::Router(RouterMove::Start(*it))));
        let (configure, flow) = (Move::Router(RouterMove::Configure), Move::Router(RouterMove::Flow(0)));
        [&[configure][..], &may_end, &started, &[flow]].concat()
    };
    let request = |router| Move::Router(RouterMove::Request(router, "a".into()));
    let (suspend, new_router) = (lifetime(Action::Suspend), Move::Router(RouterMove::Start(1)));

    vec![
        world(
            "limit",
            &after(&warm_pool, &[gate(true, None)]),
            &[claim("a"), claim("b"), delete(Claim, "a")],
        )
        .lagging(&[Sandbox])
        .slow(&[Sandbox])
        .timers(0),
        world("claim-size", &may_size, &[claim("a")]).lagging(&[Pod]).slow(&[Claim]).chores().timers(0),
        world("sleep-and-wake", &may_end, &[lifetime(Action::Suspend), wake])
            .lagging(&[Claim])
            .slow(&[Pod])
            .chores()
            .timers(0),
        world("drain", &routed(&[0]), &[suspend.clone(), request(0)]).slow(&[Sandbox]).timers(0),
        // The router starts first: one that starts during the drain reads of it, with or without a roll call.
        world("new-router", &routed(&[0]), &[new_router, suspend, request(1)]).slow(&[]).timers(0),
        world(
            "expire-and-retry",
            &may_end,
            &[lifetime(Action::Expire), allow(None), Move::User(User::AskForRetry(place(Claim, "a")))],
        )
        .lagging(&[Template])
        .slow(&[Claim])
        .timers(0),
        world("bad-template", &gradual, &[edit(Image::InvalidPod), claim("a")])
            .lagging(&[Template])
            .slow(&[Pool])
            .timers(1),
        world("rollout", &on_trial, &[Move::Wait(11_000), claim("a")])
            .lagging(&[Revision])
            .slow(&[Revision, Pool])
            .timers(1),
        world("stuck-claim", &stuck, &[pod(FIRST_MEMBER, Fate::Ready), pod("a", Fate::Ready)])
            .lagging(&[Claim])
            .slow(&[Claim])
            .timers(0),
        world("restore", &wiped, &[restore(), restore(), restore()])
            .lagging(&[Sandbox])
            .slow(&[Claim])
            .timers(0),
        world("held-sandbox", &held, &[delete_held, suspend_resume[0].clone()])
            .lagging(&[Sandbox, Pod])
            .chores()
            .timers(0),
        world("suspend-resume", &running, &suspend_resume).lagging(&[Sandbox, Pod]).chores(),
        world("namesake", &running, &[delete(Sandbox, "s"), sandbox()]).lagging(&[Sandbox, Pod]).chores(),
        world("fill", &empty_pool, &[scale(2)]).lagging(&[Sandbox]).slow(&[Sandbox]).timers(0),
        world("shrink-and-claim", &warm_pool, &[scale(0), claim("a")])
            .lagging(&[Sandbox])
            .slow(&[Sandbox, Claim]),
        world("two-claims", &warm_pool, &[claim("a"), claim("b")]).slow(&[Sandbox]).timers(0),
        world("sandbox-lost", &served, &[delete(Sandbox, "a")])
            .lagging(&[Sandbox, Claim])
            .slow(&[Sandbox, Claim])
            .faults(2),
        world("roll-back", &crashing, &recovers_under(Plugins::RollBack)).lagging(&[Claim, Sandbox, Pod]),
        world("retry", &crashing, &recovers_under(Plugins::Retry)).lagging(&[Claim, Pod]),
        world("two-leaders-claim", &two_leaders(&warm_pool), &[scale(0), claim("a")])
            .slow(&[Sandbox])
            .faults(0)
            .timers(0),
        world("two-leaders-roll-back", &two_leaders(&crashing), &recovers_under(Plugins::RollBack))
            .lagging(&[Claim, Pod])
            .slow(&[Claim])
            .faults(0),
        world("resize-and-revert", &running, &[resize(2), resize(1)]).lagging(&[Pod]).slow(&[Pod]).chores(),
        world("session-ends", &with_store, &[session(), delete(Claim, "a")])
            .lagging(&[Claim])
            .slow(&[])
            .slow_store()
            .faults(2),
        world(
            "publish-fails",
            &after(&with_store, &[Move::SwapPolicy(Plugins::RollBack)]),
            &[session(), Move::Store(StoreMove::Flush)],
        )
        .slow(&[Claim])
        .slow_store()
        .faults(2),
        world("sandbox-expires", &running, &expire_and_extend(Sandbox, "s", Shutdown::Delete))
            .lagging(&[Sandbox])
            .chores(),
        world("budget", &two_crashing, &[Move::SwapPolicy(Plugins::Budgeted(0)), pod("s", Fate::Ready)])
            .lagging(&[Sandbox, Pod])
            .timers(0),
        world("claim-expires", &served, &expire_and_extend(Claim, "a", Shutdown::Retain))
            .lagging(&[Claim])
            .slow(&[Claim, Sandbox]),
        world(
            "retain-and-expire",
            &after(&with_volume, &[claim("a"), Move::DoChores]),
            &[
                set(Sandbox, "a", Setting::Retain(true)),
                set(Claim, "a", Setting::Deadline(Some(0), Shutdown::Delete)),
            ],
        )
        .lagging(&[Sandbox, Volume])
        .slow(&[Claim, Volume]),
        world(
            "old-volume",
            &after(&with_volume, &[old_volume, claim("a"), pod("a", Fate::CrashLoop)]),
            &recovers_under(Plugins::RollBack),
        )
        .lagging(&[Claim, Pod])
        .slow(&[Claim, Volume]),
    ]
}

fn world(name: &'static str, opening: &[Move], script: &[Move]) -> SmallWorld {
    let (opening, script) = (opening.into(), script.into());
    SmallWorld {
        name,
        opening,
        script,
        lagging: Kinds::NONE,
        slow: Kinds::of(&Kind::ALL),
        chores: false,
        faults: 1,
        timers: 1,
    }
}

impl SmallWorld {
    fn lagging(self, kinds: &[Kind]) -> SmallWorld {
        SmallWorld { lagging: Kinds::of(kinds), ..self }
    }

    fn slow(self, kinds: &[Kind]) -> SmallWorld {
        SmallWorld { slow: Kinds::of(kinds), ..self }
    }

    fn slow_store(self) -> SmallWorld {
        SmallWorld { lagging: Kinds(self.lagging.0 | Kinds::STORE.0), ..self }
    }

    fn chores(self) -> SmallWorld {
        SmallWorld { chores: true, ..self }
    }

    fn faults(self, faults: u8) -> SmallWorld {
        SmallWorld { faults, ..self }
    }

    fn timers(self, timers: u8) -> SmallWorld {
        SmallWorld { timers, ..self }
    }
}
