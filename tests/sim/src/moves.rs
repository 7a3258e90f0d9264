//! All that can happen. A move names what it acts on, so it survives the removal of earlier moves.

use std::fmt;

use berm_core::Text;
use berm_core::api::RefusalKind;
use berm_core::view::{Kind, Ref};

use crate::budget::ChargeFate;
use crate::cluster::ClusterMove;
use crate::node::Fate;
use crate::plugins::Plugins;
use crate::routers::RouterMove;
use crate::settings::Setting;
use crate::store::StoreMove;
use crate::users::User;

/// 0 is the oldest leader that is running, and 1 the one that overlaps with it.
pub type Seat = usize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Which {
    pub verb: &'static str,
    pub target: Ref,
}

/// A set of kinds, which may also hold the session store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(pub u16);

impl Kinds {
    pub const NONE: Kinds = Kinds(0);
    pub const STORE: Kinds = Kinds(1 << Kind::ALL.len());
    pub const ALL: Kinds = Kinds((Kinds::STORE.0 << 1) - 1);

    pub fn of(kinds: &[Kind]) -> Kinds {
        Kinds(kinds.iter().map(|kind| 1 << *kind as u8).sum())
    }

    pub fn has_store(self) -> bool {
        self.0 & Kinds::STORE.0 != 0
    }

    pub fn has(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u8) != 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    /// Everything on its way to or from a leader arrives, except on the watches that lag.
    Flow(Seat, Kinds),
    /// Every request is served, and then the leader gets all the replies, answers and events as one batch.
    Batch(Seat, Kinds),
    /// A watch delivers its next event.
    Deliver(Seat, Kind),
    Bookmark(Seat, Kind),
    Relist(Seat, Kind),
    /// The API server serves a request. Its watch event may now overtake its reply.
    Serve(Seat, Which),
    Reply(Seat, Which),
    Refuse(Seat, Which, RefusalKind),
    LoseRequest(Seat, Which),
    LoseReply(Seat, Which),
    /// The leader gives up on a request that is still on its way.
    TimeOut(Seat, Which),
    LandLate(Which),
    Answer(Seat, Ref),
    Charge(Seat, ChargeFate),
    /// The leader dies, and its requests stay on their way. A standby is elected, or else another starts.
    Kill(Seat),
    Overlap,
    /// A second controller starts, and only follows the cluster.
    StandBy,
    /// It takes over, with whatever its watches have yet to deliver.
    Elect(Seat),
    /// The controller is restarted with `--upstream-annotations`.
    UseUpstreamAnnotations,
    SwapPolicy(Plugins),
    /// In milliseconds.
    Wait(u64),
    /// Every pod starts or stops as it should, and every orphan is collected.
    DoChores,
    CollectGarbage(Ref),
    Node(Text, Fate),
    Cluster(ClusterMove),
    Store(StoreMove),
    Router(RouterMove),
    User(User),
}

impl Move {
    /// Every value of [`Move::name`].
    #[rustfmt::skip]
    pub const NAMES: &[&str] = &[
        "Flow", "Flow with a lagging watch", "Deliver", "Bookmark", "Relist", "Serve", "Reply", "Refuse", "LoseRequest",
        "LoseReply", "TimeOut", "LandLate", "Answer", "Kill", "Overlap", "StandBy", "Elect", "SwapPolicy", "Wait", "DoChores", "CollectGarbage",
        "Pod starts", "Pod is stuck", "Pod finishes", "Node shuts down", "Pod is gone", "Node sees a resize", "Node holds a resize up", "Node applies a resize",
        "Store is configured", "Store serves or replies", "Store times out", "Store write lands late", "Store loses records",
        "Store goes down or up", "User resizes", "User sets a deadline", "User sets another field", "User leaves a relic", "User asks for a session",
        "User claims", "User creates a Sandbox", "User creates a pod", "User scales", "User edits", "User suspends",
        "User resumes", "User asks for a retry", "User garbles", "User deletes", "Batch", "Pod is doomed",
        "Admission allows again", "Admission mutates", "Admission invalidates", "Admission forbids", "Admission hangs",
        "Quota changes", "Finalizer is added", "Finalizer is removed", "User deletes and orphans", "User deletes in the foreground",
        "Node is lost", "Node is cordoned, unready or well", "Node clocks differ", "Cluster is wiped", "Object is restored",
        "User asks for rollouts, or for none", "User switches templates", "Charge ends", "User allows a verdict, wakes or keeps awake",
        "Router starts or ends", "Router connects or loses its stream", "Router watches", "Router reports", "Routers are listed",
        "Request begins, upgrades or ends",
    ];

    pub fn name(&self) -> &'static str {
        match self {
            Move::Flow(_, Kinds::NONE) => "Flow",
            Move::Flow(..) => "Flow with a lagging watch",
            Move::Batch(..) => "Batch",
            Move::Cluster(next) => next.name(),
            Move::Router(next) => next.name(),
            Move::Deliver(..) => "Deliver",
            Move::Bookmark(..) => "Bookmark",
            Move::Relist(..) => "Relist",
            Move::Serve(..) => "Serve",
            Move::Reply(..) => "Reply",
            Move::Refuse(..) => "Refuse",
            Move::LoseRequest(..) => "LoseRequest",
            Move::LoseReply(..) => "LoseReply",
            Move::TimeOut(..) => "TimeOut",
            Move::LandLate(_) => "LandLate",
            Move::Answer(..) => "Answer",
            Move::Charge(..) => "Charge ends",
            Move::Kill(_) | Move::UseUpstreamAnnotations => "Kill",
            Move::Overlap => "Overlap",
            Move::StandBy => "StandBy",
            Move::Elect(_) => "Elect",
            Move::SwapPolicy(_) => "SwapPolicy",
            Move::Wait(_) => "Wait",
            Move::DoChores => "DoChores",
            Move::CollectGarbage(_) => "CollectGarbage",
            Move::Node(_, Fate::Ready) => "Pod starts",
            Move::Node(_, Fate::Unschedulable | Fate::Unready | Fate::CrashLoop) => "Pod is stuck",
            Move::Node(_, Fate::Failed | Fate::Succeeded) => "Pod finishes",
            Move::Node(_, Fate::Doomed) => "Pod is doomed",
            Move::Node(_, Fate::Disrupted) => "Node shuts down",
            Move::Node(_, Fate::Gone) => "Pod is gone",
            Move::Node(_, Fate::SeesResize) => "Node sees a resize",
            Move::Node(_, Fate::DefersResize | Fate::FailsResize) => "Node holds a resize up",
            Move::Node(_, Fate::AppliesResize) => "Node applies a resize",
            Move::Store(StoreMove::Configure) => "Store is configured",
            Move::Store(StoreMove::Advance(..)) => "Store serves or replies",
            Move::Store(StoreMove::TimeOut(..)) => "Store times out",
            Move::Store(StoreMove::LandLate(_)) => "Store write lands late",
            Move::Store(StoreMove::Flush | StoreMove::Evict(_)) => "Store loses records",
            Move::Store(StoreMove::SetDown(_)) => "Store goes down or up",
            Move::User(user) => match user {
                User::CreateClaim(_) => "User claims",
                User::CreateSandbox(_) => "User creates a Sandbox",
                User::CreateStrangerPod(_) | User::CreateAdoptablePod(_) => "User creates a pod",
                User::ScalePool(_) | User::LimitPool(_) => "User scales",
                User::EditTemplate(_) | User::EditSandbox(..) | User::Annotate(_) | User::StripLabels(_) => {
                    "User edits"
                }
                User::Resize(..) => "User resizes",
                User::CreateSessionClaim(_) | User::AskForSession(_) => "User asks for a session",
                User::Set(_, Setting::Deadline(..) | Setting::Ttl(_)) => "User sets a deadline",
                User::Set(_, Setting::Gradual(_)) => "User asks for rollouts, or for none",
                User::Set(_, Setting::TemplateRef(_)) => "User switches templates",
                User::Set(_, Setting::Annotation(..)) => "User allows a verdict, wakes or keeps awake",
                User::Set(..) => "User sets another field",
                User::Plant(_) => "User leaves a relic",
                User::Suspend(_) => "User suspends",
                User::Resume(_) => "User resumes",
                User::AskForRetry(_) => "User asks for a retry",
                User::Garble(_) => "User garbles",
                User::Delete(_) => "User deletes",
            },
        }
    }
}

/// An object's place, without the namespace that all share.
pub struct Short<'a>(pub &'a Ref);

impl fmt::Display for Short<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?} {}", self.0.kind, self.0.key.name)
    }
}

impl fmt::Display for Which {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "`{} {}`", self.verb, Short(&self.target))
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let who = |seat: &Seat| ["the leader", "the second leader"][*seat];
        match self {
            Move::Flow(seat, Kinds::NONE) => write!(f, "{} runs undisturbed", who(seat)),
            Move::Flow(seat, lagging) => {
                let store = if lagging.has_store() { " and the store" } else { "" };
                let lagging: Vec<_> = Kind::ALL.into_iter().filter(|kind| lagging.has(*kind)).collect();
                write!(f, "{} runs while its watches of {lagging:?}{store} lag", who(seat))
            }
            Move::Batch(seat, lagging) => {
                let lagging: Vec<_> = Kind::ALL.into_iter().filter(|kind| lagging.has(*kind)).collect();
                write!(f, "{} gets one batch of all but its watches of {lagging:?}", who(seat))
            }
            Move::Cluster(ClusterMove::AddFinalizer(place)) => write!(f, "{} gets a finalizer", Short(place)),
            Move::Cluster(ClusterMove::RemoveFinalizer(place)) => {
                write!(f, "{} loses its finalizer", Short(place))
            }
            Move::Cluster(ClusterMove::Delete(place, how)) => {
                write!(f, "user: Delete({}, {how:?})", Short(place))
            }
            Move::Cluster(next) => write!(f, "cluster: {next:?}"),
            Move::Deliver(seat, kind) => write!(f, "{} gets the next {kind:?} event", who(seat)),
            Move::Bookmark(seat, kind) => write!(f, "the {kind:?} watch of {} sends a bookmark", who(seat)),
            Move::Relist(seat, kind) => write!(f, "the {kind:?} watch of {} breaks and relists", who(seat)),
            Move::Serve(seat, which) => write!(f, "{which} from {} is served", who(seat)),
            Move::Reply(seat, which) => write!(f, "{} gets the reply to {which}", who(seat)),
            Move::Refuse(seat, which, kind) => {
                write!(f, "{which} from {} is refused ({kind:?})", who(seat))
            }
            Move::LoseRequest(seat, which) => write!(f, "{which} from {} is lost", who(seat)),
            Move::LoseReply(seat, which) => write!(f, "the reply to {which} from {} is lost", who(seat)),
            Move::TimeOut(seat, which) => write!(f, "{which} from {} times out, still on its way", who(seat)),
            Move::LandLate(which) => write!(f, "{which} lands late"),
            Move::Answer(seat, actor) => write!(f, "a policy answers {} about {}", who(seat), Short(actor)),
            Move::Charge(seat, fate) => write!(f, "the oldest charge of {}: {fate:?}", who(seat)),
            Move::Kill(seat) => write!(f, "{} is killed", who(seat)),
            Move::UseUpstreamAnnotations => write!(f, "the leader restarts, to write upstream's annotations"),
            Move::Overlap => write!(f, "a second leader starts"),
            Move::StandBy => write!(f, "a standby starts"),
            Move::Elect(_) => write!(f, "the standby is elected"),
            Move::SwapPolicy(plugins) => write!(f, "the policies become {plugins:?}"),
            Move::Wait(millis) => write!(f, "{millis} ms pass"),
            Move::DoChores => write!(f, "pods start and stop, and orphans are collected"),
            Move::CollectGarbage(place) => write!(f, "the garbage collector works on {}", Short(place)),
            Move::Node(name, fate) => write!(f, "the pod {name}: {fate:?}"),
            Move::Router(next) => write!(f, "router: {next:?}"),
            Move::Store(next) => write!(f, "store: {next:?}"),
            Move::User(User::AskForRetry(place)) => write!(f, "user: AskForRetry({})", Short(place)),
            Move::User(User::Annotate(place)) => write!(f, "user: Annotate({})", Short(place)),
            Move::User(User::Garble(place)) => write!(f, "user: Garble({})", Short(place)),
            Move::User(User::Delete(place)) => write!(f, "user: Delete({})", Short(place)),
            Move::User(User::Set(place, setting)) => write!(f, "user: Set({}, {setting:?})", Short(place)),
            Move::User(user) => write!(f, "user: {user:?}"),
        }
    }
}
