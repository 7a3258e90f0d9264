//! The guarantees, as checks on a whole history.
//!
//! To add one, implement [`Invariant`] in a file of its own, and give it a line in `guarantees!`.

mod g10_limit_holds;
mod g11_no_request_lost;
mod g12_only_the_named_sandbox;
mod g1_served_or_cleaned;
mod g2_no_revival;
mod g3_no_stall_no_overshoot;
mod g4_only_the_intended_object;
mod g5_own_generation;
mod g6_one_claim_one_sandbox;
mod g7_data_stays;
mod g7_lifetime;
mod g8_held_up;
mod g8_quiet_at_rest;
mod g9_no_bad_rollout;

use std::fmt;

use berm_core::hook::{Answer, Question};
use berm_core::router::Target;
use berm_core::session::Record;
use berm_core::view::{Key, Kind, Object, Uid};
use berm_core::{Event, Time};

use crate::leader::{Leader, Sent};
use crate::plugins::Gate;
use crate::routers::RouterPod;
use crate::server::{Change, Server};
use crate::store::Store;

/// The error says what went wrong, in a sentence.
type Check = Result<(), String>;

pub(crate) struct Scene<'a> {
    pub server: &'a Server,
    pub leaders: &'a [Leader],
    pub strays: &'a [Sent],
    pub store: Option<&'a Store>,
    pub expects_routers: bool,
    pub routers: &'a [RouterPod],
    pub now: Time,
}

#[expect(unused_variables, reason = "the defaults ignore what an implementation would use")]
trait Invariant {
    /// A leader is about to learn this.
    fn heard(&mut self, term: u32, event: &Event) {}

    fn answered(&mut self, term: u32, question: &Question, answer: &Answer) {}

    fn sent(&mut self, scene: &Scene, sent: &Sent) -> Check {
        Ok(())
    }

    /// The API server committed a write. `by` is the request, if it was Berm's.
    fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Check {
        Ok(())
    }

    /// A write reached the session store, which now holds this.
    fn stored(&mut self, id: &Uid, record: Option<&Record>) -> Check {
        Ok(())
    }

    /// A router sent a request that named this Sandbox.
    fn forwarded(&mut self, sandbox: &Key, target: &Target) -> Check {
        Ok(())
    }

    /// Faults have stopped, no back-off is running, and all was done that takes no time.
    fn unhindered(&mut self, server: &Server) -> Check {
        Ok(())
    }

    /// Berm has fallen silent, perhaps with admission, a quota, finalizers or lost nodes still in its way.
    fn held_up(&mut self, scene: &Scene) -> Check {
        Ok(())
    }

    /// Berm has fallen silent, with nothing in its way but this gate.
    fn gated(&mut self, server: &Server, gate: Gate) -> Check {
        Ok(())
    }

    /// Berm has fallen silent for good, with nothing in its way.
    fn at_rest(&mut self, scene: &Scene) -> Check {
        Ok(())
    }
}

macro_rules! guarantees {
    ($($number:ident $name:literal $module:ident::$invariant:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
        #[value(rename_all = "UPPER")]
        pub enum Guarantee { $($number),* }

        impl Guarantee {
            fn name(self) -> &'static str {
                match self { $(Guarantee::$number => $name),* }
            }
        }

        #[derive(Clone, Debug, Default, Hash)]
        pub(crate) struct Judge {
            only: Option<Guarantee>,
            $($module: $module::$invariant),*
        }

        impl Judge {
            fn all(&mut self) -> impl Iterator<Item = (Guarantee, &mut dyn Invariant)> {
                let only = self.only;
                [$((Guarantee::$number, &mut self.$module as &mut dyn Invariant)),*]
                    .into_iter()
                    .filter(move |(guarantee, _)| only.is_none_or(|only| only == *guarantee))
            }
        }
    };
}

guarantees! {
    G1 "served or cleaned" g1_served_or_cleaned::ServedOrCleaned,
    G2 "no revival" g2_no_revival::NoRevival,
    G3 "no stall, no overshoot" g3_no_stall_no_overshoot::NoStallNoOvershoot,
    G4 "only the intended object" g4_only_the_intended_object::OnlyTheIntendedObject,
    G5 "a resize ends with its own generation" g5_own_generation::OwnGeneration,
    G6 "one claim, one sandbox" g6_one_claim_one_sandbox::OneClaimOneSandbox,
    G7 "data stays" g7_data_stays::DataStays,
    G8 "quiet at rest" g8_quiet_at_rest::QuietAtRest,
    G9 "a bad template empties no gradual pool" g9_no_bad_rollout::NoBadRollout,
    G10 "a limit holds under a burst" g10_limit_holds::LimitHolds,
    G11 "no request is lost to a suspension" g11_no_request_lost::NoRequestLost,
    G12 "a request reaches only the Sandbox that it names" g12_only_the_named_sandbox::OnlyTheNamedSandbox,
}

impl Judge {
    pub fn new(only: Option<Guarantee>) -> Judge {
        Judge { only, ..Judge::default() }
    }

    pub fn heard(&mut self, term: u32, event: &Event) {
        self.all().for_each(|(_, invariant)| invariant.heard(term, event));
    }

    pub fn answered(&mut self, term: u32, question: &Question, answer: &Answer) {
        self.all().for_each(|(_, invariant)| invariant.answered(term, question, answer));
    }

    pub fn sent(&mut self, scene: &Scene, sent: &Sent) -> Result<(), Violation> {
        self.check(|invariant| invariant.sent(scene, sent))
    }

    pub fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Result<(), Violation> {
        self.check(|invariant| invariant.changed(scene, change, by))
    }

    pub fn stored(&mut self, id: &Uid, record: Option<&Record>) -> Result<(), Violation> {
        self.check(|invariant| invariant.stored(id, record))
    }

    pub fn forwarded(&mut self, sandbox: &Key, target: &Target) -> Result<(), Violation> {
        self.check(|invariant| invariant.forwarded(sandbox, target))
    }

    pub fn unhindered(&mut self, server: &Server) -> Result<(), Violation> {
        self.check(|invariant| invariant.unhindered(server))
    }

    pub fn held_up(&mut self, scene: &Scene) -> Result<(), Violation> {
        self.check(|invariant| invariant.held_up(scene))
    }

    pub fn gated(&mut self, server: &Server, gate: Gate) -> Result<(), Violation> {
        self.check(|invariant| invariant.gated(server, gate))
    }

    pub fn at_rest(&mut self, scene: &Scene) -> Result<(), Violation> {
        self.check(|invariant| invariant.at_rest(scene))
    }

    fn check(&mut self, check: impl Fn(&mut dyn Invariant) -> Check) -> Result<(), Violation> {
        self.all().try_for_each(|(guarantee, invariant)| {
            check(invariant).map_err(|it| Violation::new(guarantee, it))
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    pub guarantee: Guarantee,
    message: String,
}

impl Violation {
    pub(crate) fn new(guarantee: Guarantee, message: impl Into<String>) -> Violation {
        Violation { guarantee, message: message.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} ({}) is broken: {}", self.guarantee, self.guarantee.name(), self.message)
    }
}

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        if let false = $holds {
            return Err(format!($($message)+));
        }
    };
}
use ensure;

fn listed_sandboxes(event: &Event) -> &[Object] {
    match event {
        Event::Paged(page) | Event::Listed(page) if page.collection.kind == Kind::Sandbox => &page.objects,
        _ => &[],
    }
}
