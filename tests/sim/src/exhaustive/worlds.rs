//! The small worlds. `docs/guarantees.md` gives their sizes.

use berm_core::view::Kind;

use super::SmallWorld;
use crate::Move;
use crate::moves::Kinds;
use crate::node::Fate;
use crate::plugins::Plugins;
use crate::users::{Image, User, place};

pub fn worlds() -> Vec<SmallWorld> {
    let pod = |name: &str, fate| Move::Node(name.into(), fate);
    let claim = |name: &str| Move::User(User::CreateClaim(name.into()));
    let scale = |replicas| Move::User(User::ScalePool(replicas));
    let empty_pool = vec![Move::User(User::EditTemplate(Image::One)), scale(0)];
    let after = |opening: &[Move], more: &[Move]| [opening, more].concat();
    let warm_pool = after(&empty_pool, &[scale(1), Move::DoChores, Move::Wait(1000)]);
    let running = vec![Move::User(User::CreateSandbox("s".into())), pod("s", Fate::Ready)];
    let world = |name, opening: &[Move], script: &[Move], lagging: &[Kind]| SmallWorld {
        name,
        opening: opening.into(),
        script: script.into(),
        lagging: Kinds::of(lagging),
        chores: false,
        faults: 1,
        timers: 1,
    };

    let suspend_resume = [Move::User(User::Suspend("s".into())), Move::User(User::Resume("s".into()))];
    let namesake =
        [Move::User(User::Delete(place(Kind::Sandbox, "s"))), Move::User(User::CreateSandbox("s".into()))];
    let crashing = after(&empty_pool, &[claim("a"), pod("a", Fate::CrashLoop)]);
    vec![
        SmallWorld {
            chores: true,
            ..world("suspend-resume", &running, &suspend_resume, &[Kind::Pod, Kind::Sandbox])
        },
        SmallWorld { chores: true, ..world("namesake", &running, &namesake, &[Kind::Pod, Kind::Sandbox]) },
        world("fill", &empty_pool, &[scale(2)], &[Kind::Sandbox]),
        world("shrink-and-claim", &warm_pool, &[scale(0), claim("a")], &[Kind::Sandbox]),
        SmallWorld {
            faults: 0,
            ..world("two-claims", &warm_pool, &[claim("a"), claim("b")], &[Kind::Sandbox])
        },
        world(
            "roll-back",
            &crashing,
            &[Move::SwapPolicy(Plugins::RollBack), pod("a", Fate::Ready)],
            &[Kind::Pod],
        ),
        world("retry", &crashing, &[Move::SwapPolicy(Plugins::Retry), pod("a", Fate::Ready)], &[Kind::Pod]),
        SmallWorld {
            faults: 0,
            timers: 0,
            ..world(
                "two-leaders",
                &after(&crashing, &[Move::Overlap]),
                &[Move::SwapPolicy(Plugins::RollBack), pod("a", Fate::Ready)],
                &[],
            )
        },
    ]
}
