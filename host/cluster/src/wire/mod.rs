//! Between the API server's JSON and the core's views.

mod blueprint;
mod conditions;
mod decode;
mod meta;
mod parts;
mod pod;
mod render;
mod resources;
#[cfg(test)]
mod tests;

use berm_core::view::Kind;
use berm_core::{Text, Time};
use jiff::Timestamp;

use crate::crds::{CLAIM, POOL, SANDBOX, TEMPLATE, VERSION};
pub(crate) use decode::{WatchEvent, object, page, watch_event};
pub(crate) use render::{FIELD_MANAGER, event, post, request, suffixed};

/// The most that Berm keeps of a message from a node, a webhook or the API server.
const MAX_MESSAGE: usize = 512;

/// Text from outside, made safe to quote in a status, an Event or the log.
pub(crate) fn plain(text: &str) -> Text {
    berm_policy::one_line(text, MAX_MESSAGE).into()
}

pub(crate) fn time(timestamp: Timestamp) -> Time {
    Time(timestamp.as_millisecond().try_into().unwrap_or(0))
}

/// A time that a user wrote. The last day of 9999 is a common way to say never, and is beyond jiff.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
struct Deadline(Time);

impl TryFrom<String> for Deadline {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Deadline, jiff::Error> {
        let at = if text.starts_with("9999-12-3") { Timestamp::MAX } else { text.parse()? };
        Ok(Deadline(time(at)))
    }
}

pub(crate) fn timestamp(time: Time) -> Timestamp {
    i64::try_from(time.0)
        .ok()
        .and_then(|millis| Timestamp::from_millisecond(millis).ok())
        .unwrap_or(Timestamp::MAX)
}

/// The group, the version and the plural.
fn resource(kind: Kind) -> (&'static str, &'static str, &'static str) {
    let names = match kind {
        Kind::Claim => CLAIM,
        Kind::Sandbox => SANDBOX,
        Kind::Pool => POOL,
        Kind::Template => TEMPLATE,
        Kind::Pod => return ("", "v1", "pods"),
        Kind::Service => return ("", "v1", "services"),
        Kind::Volume => return ("", "v1", "persistentvolumeclaims"),
        Kind::NetworkPolicy => return ("networking.k8s.io", "v1", "networkpolicies"),
    };
    (names.group, VERSION, names.plural)
}

fn api_version(kind: Kind) -> String {
    match resource(kind) {
        ("", version, _) => version.into(),
        (group, version, _) => format!("{group}/{version}"),
    }
}

/// Builds requests for the objects of a kind, in one namespace or in all.
pub(crate) fn collection(kind: Kind, namespace: Option<&str>) -> kube::core::Request {
    let (group, _, plural) = resource(kind);
    let root = if group.is_empty() { "api" } else { "apis" };
    let namespace = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    kube::core::Request::new(format!("/{root}/{}{namespace}/{plural}", api_version(kind)))
}
