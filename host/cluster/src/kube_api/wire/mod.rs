//! Converts between the API server's JSON and the core's views.

mod blueprint;
mod conditions;
mod deadline;
mod decode;
mod memo;
mod meta;
mod parts;
mod paths;
mod pod;
mod render;
mod resources;
mod revision;
#[cfg(test)]
mod tests;

pub(crate) use decode::{WatchEvent, object, page, watch_event};
pub(crate) use paths::collection;
pub(crate) use render::{FIELD_MANAGER, event, post_params, request, suffixed};
