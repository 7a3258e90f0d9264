//! What Berm says about a policy: annotations on its ConfigMap, and an Event when they change.

use berm_policy::one_line;
use k8s_openapi::api::core::v1::{ConfigMap, Event, EventSource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::stored::child_name;

const STATE: &str = "berm.dev/state";
pub(super) const REVISION: &str = "berm.dev/revision";
const ERROR: &str = "berm.dev/error";
const UNFIT: &str = "berm.dev/unfit-revision";

const MAX_EVENT_MESSAGE: usize = 1024;

/// The default is no answer at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Answer {
    pub state: Option<String>,
    /// The one in force.
    pub revision: Option<String>,
    pub error: Option<String>,
    /// A rejected revision that another trial might let through.
    pub unfit: Option<String>,
}

impl Answer {
    pub fn new(in_force: Option<&str>, error: Option<String>, unfit: Option<&str>) -> Answer {
        let state = if error.is_some() { "Rejected" } else { "Active" };
        Answer {
            state: Some(state.into()),
            revision: in_force.map(Into::into),
            error,
            unfit: unfit.map(Into::into),
        }
    }

    pub fn read(policy: &ObjectMeta) -> Answer {
        let get = |key| policy.annotations.as_ref()?.get(key).cloned();
        Answer { state: get(STATE), revision: get(REVISION), error: get(ERROR), unfit: get(UNFIT) }
    }

    /// A merge patch that applies only to the very version that was judged.
    pub fn patch(&self, policy: &ObjectMeta) -> Value {
        json!({"metadata": {
            "uid": policy.uid,
            "resourceVersion": policy.resource_version,
            "annotations": {STATE: self.state, REVISION: self.revision, ERROR: self.error, UNFIT: self.unfit},
        }})
    }

    pub fn event(&self, policy: &ConfigMap, warnings: &[String], now: jiff::Timestamp) -> Event {
        let in_force = self.revision.as_ref().map_or("No revision".into(), |id| format!("Revision {id}"));
        let (kind, reason, message) = match (&self.error, warnings) {
            (Some(error), _) => ("Warning", "PolicyRejected", format!("{error}. {in_force} is in force.")),
            (None, []) => ("Normal", "PolicyActive", format!("{in_force} is in force.")),
            (None, _) => {
                ("Warning", "PolicyActive", format!("{in_force} is in force, but: {}", warnings.join("; ")))
            }
        };
        let name = child_name(policy, &format!(".{:x}", now.as_nanosecond()));
        Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            involved_object: policy.object_ref(&()),
            type_: Some(kind.into()),
            reason: Some(reason.into()),
            message: Some(one_line(&message, MAX_EVENT_MESSAGE)),
            source: Some(EventSource { component: Some("berm".into()), host: None }),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            count: Some(1),
            ..Event::default()
        }
    }
}
