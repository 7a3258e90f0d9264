//! Text from outside Berm.

use berm_core::Text;

/// The most that Berm keeps of a message from a node, a webhook or the API server.
const MAX_MESSAGE: usize = 512;

/// Makes text from outside Berm safe to quote in a status, an Event or the log.
pub fn sanitize(text: &str) -> Text {
    berm_policy::one_line(text, MAX_MESSAGE).into()
}
