//! Joins the SDK's types to the generated bindings. Public only for the export macros.

mod logging;
pub mod rollback;
pub mod scale;
pub mod snapshot;

use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;

use crate::{Finding, Metadata, Result, Subject, settings};
use shared::berm::policy::types as wit;

/// The interfaces that every hook imports, generated once.
pub mod shared {
    wit_bindgen::generate!({
        inline: "
            package berm:sdk;
            world shared {
                import berm:policy/types@1.0.0;
                import berm:policy/log@1.0.0;
            }
        ",
        path: "wit",
        world: "berm:sdk/shared",
        generate_all,
        generate_unused_types: true,
    });
}

/// Implements a hook's generated `Guest` trait for the policy `P`.
pub struct Export<P>(PhantomData<P>);

fn check_settings<P: DeserializeOwned>(
    json: &str,
    check: fn(&P) -> Result<Vec<Finding>, Finding>,
) -> Result<Vec<wit::Finding>, wit::Finding> {
    logging::install();
    Ok(convert_all(settings::check(json, check)?))
}

fn decide<P: DeserializeOwned, A>(json: &str, decide: impl FnOnce(&P) -> Result<A>) -> Result<A, String> {
    logging::install();
    let policy = settings::parse(json).map_err(|finding| finding.to_string())?;
    decide(&policy).map_err(|error| {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        causes.fold(error.to_string(), |message, cause| format!("{message}: {cause}"))
    })
}

fn convert_all<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

fn time(timestamp: wit::Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(timestamp)
}

/// Rounds up, so that a plugin is never woken just before the moment that it waits for.
fn millis(duration: Duration) -> wit::Duration {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

fn metadata(pairs: wit::Metadata) -> Metadata {
    // `collect` would link in a sort, for pairs that arrive sorted.
    let mut metadata = Metadata::new();
    metadata.extend(pairs);
    metadata
}

impl From<wit::Subject> for Subject {
    fn from(subject: wit::Subject) -> Self {
        Self {
            kind: subject.kind.as_str().into(),
            namespace: subject.namespace,
            name: subject.name,
            labels: metadata(subject.labels),
            annotations: metadata(subject.annotations),
            template: subject.template,
            pool: subject.pool,
        }
    }
}

impl From<Finding> for wit::Finding {
    fn from(Finding { path, message }: Finding) -> Self {
        Self { path, message }
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($hook:ident, $policy:ty) => {
        const _: () = {
            type BermExport = $crate::abi::Export<$policy>;

            #[cfg(target_family = "wasm")]
    $crate::abi::$hook::bindings::export!(BermExport with_types_in $crate::abi::$hook::bindings);

            // Native linkers refuse the exports' names, so there the policy is only type-checked.
            let _ = <BermExport as $crate::abi::$hook::Guest>::decide;
        };
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_up_and_saturate() {
        let durations = [Duration::ZERO, Duration::from_micros(1001), Duration::from_secs(2), Duration::MAX];
        assert_eq!(durations.map(millis), [0, 2, 2000, u64::MAX]);
    }
}
