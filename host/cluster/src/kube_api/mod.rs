//! Talking to the API server: the connection, the CRDs, JSON in and out, and single requests.

pub(crate) mod backoff;
pub(crate) mod call;
pub(crate) mod changes;
pub(crate) mod connect;
pub(crate) mod crds;
pub(crate) mod listing;
pub(crate) mod nodes;
mod tokens;
pub(crate) mod transport;
pub(crate) mod wire;

pub use self::call::{annotate, read};
pub use self::crds::kind_named;
pub use self::listing::{Consistency, are_revisions_forbidden, is_not_served, list};
pub use self::nodes::list_nodes;
pub use self::tokens::review_token;
