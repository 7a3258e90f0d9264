//! A policy's status: annotations on its ConfigMap, and an Event when they change.

use berm_core::guard::Ledger;
use berm_policy::{Mode, Revision, one_line};
use k8s_openapi::api::core::v1::{ConfigMap, Event, EventSource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::kube_api::wire::suffixed;

const STATE: &str = "berm.dev/state";
pub(super) const REVISION: &str = "berm.dev/revision";
const ERROR: &str = "berm.dev/error";
const UNFIT: &str = "berm.dev/unfit-revision";
const CONTENT: &str = "berm.dev/answered-content";
const PAUSED_IN: &str = "berm.dev/paused-in";
pub(super) const LEDGER: &str = "berm.dev/budget-status";
const WARNINGS: &str = "berm.dev/warnings";

pub(super) const ACTIVE: &str = "Active";
pub(super) const PAUSED: &str = "Paused";
const SHADOW: &str = "Shadow";

const MAX_EVENT_MESSAGE: usize = 1024;

/// The default has no annotation set.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PolicyStatus {
    pub state: Option<String>,
    /// The revision that is in force.
    pub revision: Option<String>,
    pub error: Option<String>,
    /// A revision that failed on real inputs. Without those, it might pass validation.
    pub unfit: Option<String>,
    /// A hash of the ConfigMap content that this status is about, in place of an observedGeneration.
    pub content: Option<String>,
    /// The namespaces in which the revision in force has used up its budget, with commas between them.
    pub paused_in: Option<String>,
    /// The control loop writes this. A status only removes one that is out of date.
    pub ledger: Option<String>,
}

impl PolicyStatus {
    pub fn new(in_force: Option<&Revision>, error: Option<String>, unfit: Option<&str>) -> PolicyStatus {
        let state = match (&error, in_force.map(Revision::mode)) {
            (Some(_), _) => "Rejected",
            (None, Some(Mode::Shadow)) => SHADOW,
            (None, _) => ACTIVE,
        };
        PolicyStatus {
            state: Some(state.into()),
            revision: in_force.map(|revision| revision.id().into()),
            error,
            unfit: unfit.map(Into::into),
            ..PolicyStatus::default()
        }
    }

    /// `ledger` belongs to the revision in force, and `text` is its annotation.
    pub fn with_ledger(mut self, ledger: &Ledger, text: Option<String>) -> PolicyStatus {
        self.paused_in = Some(ledger.paused_in().join(",")).filter(|names| !names.is_empty());
        if self.paused_in.is_some() && self.error.is_none() {
            self.state = Some(PAUSED.into());
        }
        PolicyStatus { ledger: text, ..self }
    }

    pub fn read(policy: &ObjectMeta) -> PolicyStatus {
        let get = |key| policy.annotations.as_ref()?.get(key).cloned();
        PolicyStatus {
            state: get(STATE),
            revision: get(REVISION),
            error: get(ERROR),
            unfit: get(UNFIT),
            content: get(CONTENT),
            paused_in: get(PAUSED_IN),
            ledger: get(LEDGER),
        }
    }

    /// Whether it tells a user the same as `other`.
    pub fn reads_like(&self, other: &PolicyStatus) -> bool {
        *self == PolicyStatus { content: self.content.clone(), ledger: self.ledger.clone(), ..other.clone() }
    }

    /// For a merge patch.
    pub fn annotations(&self, warnings: &[String]) -> Value {
        let warnings = (self.error.is_none() && !warnings.is_empty()).then(|| warnings.join("\n"));
        json!({
            STATE: self.state,
            REVISION: self.revision,
            ERROR: self.error,
            UNFIT: self.unfit,
            CONTENT: self.content,
            WARNINGS: warnings,
            PAUSED_IN: self.paused_in,
            LEDGER: self.ledger,
        })
    }

    pub fn event(&self, policy: &ConfigMap, warnings: &[String], now: jiff::Timestamp) -> Event {
        let in_force = self.revision.as_ref().map_or("No revision".into(), |id| format!("Revision {id}"));
        let (accepted, place) = match self.state.as_deref() {
            Some(SHADOW) => ("PolicyShadow", "in shadow mode"),
            _ => ("PolicyActive", "in force"),
        };
        let (kind, reason, message) = match (&self.error, warnings) {
            (Some(error), _) => ("Warning", "PolicyRejected", format!("{error}. {in_force} is in force.")),
            (None, _) if let Some(namespaces) = &self.paused_in => {
                let remedy = "An edit, or a new value of berm.dev/retry, ends that";
                (
                    "Warning",
                    "PolicyPaused",
                    format!("{in_force} has used up its budget in {namespaces}. {remedy}."),
                )
            }
            (None, []) => ("Normal", accepted, format!("{in_force} is {place}.")),
            (None, _) => {
                ("Warning", accepted, format!("{in_force} is {place}, but: {}", warnings.join("; ")))
            }
        };
        let name = suffixed(&policy.name_any(), &format!(".{:x}", now.as_nanosecond()));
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

/// The plugin's warnings about the settings that were last accepted.
pub(super) fn warnings(policy: &ObjectMeta) -> Vec<String> {
    let text = policy.annotations.as_ref().and_then(|annotations| annotations.get(WARNINGS));
    text.into_iter().flat_map(|text| text.lines()).map(str::to_owned).collect()
}
