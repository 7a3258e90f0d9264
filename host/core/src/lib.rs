//! Every choice Berm makes, as a pure state machine.
//!
//! [`Controller::handle`] takes an [`Event`] and the time, and returns [`Request`]s. Nothing here
//! does I/O, reads a clock or draws a random number, so a simulator can drive the code that ships.
//!
//! Each module imports only from those that are listed before it:
//!
//! | Module | Holds |
//! |---|---|
//! | `util`, `config` | Time, hashes and settings |
//! | [`view`] | The fields of each kind that Berm reads |
//! | [`status`] | Stored conditions and annotations, as enums |
//! | [`hook`], [`guard`] | Questions to policies, their verdicts, and the limits on those |
//! | `protocol` | Events in, and requests out |
//! | `cache`, `queue`, `memory` | The state between events |
//! | `plan` | The next step for each kind of object |
//! | `controller` | The event loop's body |
//! | [`router`] | The choices of a router, which is another process |
//! | `overlay`, [`diagnosis`] | For tools: an API server in memory, and why an object is as it is |

mod cache;
mod config;
mod controller;
pub mod diagnosis;
pub mod guard;
pub mod hook;
mod memory;
mod overlay;
mod plan;
mod protocol;
mod queue;
pub mod router;
pub mod status;
mod util;
pub mod view;

pub use config::{Config, Routers};
pub use controller::Controller;
pub use overlay::Overlay;
pub use protocol::api::Lane;
pub use protocol::{Event, Page, Request, Step, Steps, Ticket, api, link, report, session};
pub use util::{Digest, Labels, SmallMap, Text, Time, name_hash};
pub use view::keys;
