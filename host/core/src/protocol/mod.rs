//! All that goes into the core and comes out of it, as values.

pub mod api;
pub mod link;
pub mod report;
pub mod session;
mod step;

use std::sync::Arc;

use api::{Call, Observation, Outcome};
use report::Report;
pub use step::{Step, Steps};

use crate::guard::{Charge, Clearance};
use crate::hook::{Answer, Hook, InstalledPolicy, Question};
use crate::view::{Collection, Kind, NodeLabels, Object, Ref, TroubledNodes, Version};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// A page of a list, but not its last. If the list breaks off, the next begins from the start.
    Paged(Page),
    /// The last page, or the only one. Only a standby may be given a list that is not current, and only as its
    /// first.
    Listed(Page),
    /// The next event of the watch that follows that list.
    Watched(Ref, Observation),
    /// The watch has delivered every event up to this resourceVersion.
    Bookmark(Collection, Version),
    /// Berm may not list or watch these ControllerRevisions, until they are next listed. It works without them.
    RevisionsForbidden(Collection),
    /// These are all the nodes that are cordoned or not Ready now. Without this, none is taken to be.
    NodesChanged(TroubledNodes),
    /// These nodes now have these labels, and the others keep theirs. The first has every node that
    /// Berm may see.
    NodesLabeled(NodeLabels),
    /// Every [`Request::Call`] must get exactly one.
    Replied(Arc<Call>, Outcome),
    /// Every [`Request::Ask`] must get exactly one, or else one [`Event::Dropped`].
    Answered(Ticket, Answer),
    /// No plugin was called, since the question was withdrawn or its policies changed while it was queued.
    Dropped(Ticket),
    /// Every [`Request::Charge`] must get exactly one.
    Charged(Ticket, Box<Charge>, Clearance),
    /// Every [`Request::Store`] must get exactly one.
    Stored(session::Request, session::Reply),
    Router(link::Event),
    /// Some policy changed, and these are all that there are now.
    PoliciesChanged(Vec<InstalledPolicy>),
    /// A [standby](crate::Controller::standby) now leads. Claims and Sandboxes are served from the cache at
    /// once. Pools wait for the next list of Sandboxes, which must be begun after this.
    Elected,
    /// Nothing but time has passed: see [`next_wake`](crate::Controller::next_wake).
    Tick,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Page {
    pub collection: Collection,
    /// The same for each page of a list.
    pub as_of: Version,
    pub objects: Vec<Object>,
}

impl Event {
    /// Every object of a kind, in one page.
    pub fn whole_list(kind: Kind, as_of: Version, objects: Vec<Object>) -> Event {
        Event::Listed(Page { collection: kind.into(), as_of, objects })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    Call(Arc<Call>),
    Ask(Ticket, Box<Question>),
    /// The answer would be of no use. The question may be dropped, or answered all the same.
    Withdraw(Ticket),
    /// Enter this in the policy's stored [`Ledger`](crate::guard::Ledger). The ticket is that of the verdict.
    Charge(Ticket, Box<Charge>),
    Store(session::Request),
    Router(link::Request),
    Report(Report),
}

/// Identifies a question, and comes back with its answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub actor: Ref,
    pub hook: Hook,
    pub(crate) situation: u64,
}
