//! Decodes objects one by one, so that a malformed one fails neither its list nor its watch (G8).

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use anyhow::{Result, bail};
use berm_core::api::Observation;
use berm_core::view::{Condition, Conditions, Interner, Kind, Meta, Object, Ref, Version, type_};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::memo::Memo;
use super::meta::Metadata;
use super::{parts, pod, resources, revision};
use crate::sanitize::sanitize;

static INTERNER: LazyLock<Mutex<Interner>> = LazyLock::new(Mutex::default);

#[derive(Deserialize)]
struct Envelope<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
    /// A ControllerRevision has these two instead.
    #[serde(borrow)]
    data: Option<&'a RawValue>,
    #[serde(borrow)]
    revision: Option<&'a RawValue>,
}

pub(crate) fn object(kind: Kind, json: &str) -> Result<Object> {
    // Each of Berm's writes comes back twice: as the reply, and as a watch event.
    static RECENT: LazyLock<Memo<Object>> = LazyLock::new(Memo::default);
    RECENT.get_or(kind, json.trim_end(), || Ok(serde_json::from_str::<Envelope>(json)?.decode(kind)))
}

pub(crate) struct Page {
    pub as_of: Version,
    pub objects: Vec<Object>,
    pub next: Option<String>,
}

pub(crate) fn page(kind: Kind, json: &str) -> Result<Page> {
    #[derive(Deserialize)]
    struct List<'a> {
        metadata: Metadata,
        #[serde(borrow)]
        items: Option<Vec<Envelope<'a>>>,
    }
    let List { metadata, items } = serde_json::from_str(json)?;
    Ok(Page {
        as_of: metadata.resource_version,
        objects: items.into_iter().flatten().map(|item| item.decode(kind)).collect(),
        next: metadata.next_page.filter(|token| !token.is_empty()),
    })
}

pub(crate) enum WatchEvent {
    Change(Ref, Observation),
    Bookmark(Version),
    Error(kube::core::Status),
}

pub(crate) fn watch_event(kind: Kind, line: &str) -> Result<WatchEvent> {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(rename = "type")]
        type_: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let Line { type_, object: json } = serde_json::from_str(line)?;
    let metadata = || serde_json::from_str::<Envelope>(json.get()).map(|envelope| envelope.metadata);
    Ok(match type_ {
        "ERROR" => WatchEvent::Error(serde_json::from_str(json.get())?),
        "BOOKMARK" => WatchEvent::Bookmark(metadata()?.resource_version),
        "DELETED" => {
            let Meta { key, version, .. } = metadata()?.into();
            WatchEvent::Change(Ref::new(kind, key), Observation { as_of: version, object: None })
        }
        "ADDED" | "MODIFIED" => {
            let object = object(kind, json.get())?;
            WatchEvent::Change(object.to_ref(), object.into())
        }
        other => bail!("unknown watch event {other:?}"),
    })
}

impl Envelope<'_> {
    fn decode(self, kind: Kind) -> Object {
        let object = match kind {
            Kind::Pod => self.read(pod::read),
            Kind::Service => self.read(parts::service),
            Kind::Volume => self.read(parts::volume),
            Kind::NetworkPolicy => self.read(parts::network_policy),
            Kind::Sandbox => self.read(resources::sandbox),
            Kind::Template => self.read(resources::template),
            Kind::Pool => self.read(resources::pool),
            Kind::Claim => self.read(resources::claim),
            Kind::Revision => {
                Envelope { spec: self.data, status: self.revision, ..self }.read(revision::read)
            }
        };
        INTERNER.lock().unwrap_or_else(PoisonError::into_inner).compact(object)
    }

    fn read<Spec, Status, View>(self, view: fn(Meta, Spec, Status) -> View) -> Object
    where
        Spec: DeserializeOwned + Default,
        Status: DeserializeOwned + Default,
        View: Into<Object>,
    {
        let mut meta = Meta::from(self.metadata);
        let spec = parse(self.spec.map_or("{}", RawValue::get)).unwrap_or_else(|parse_error| {
            meta.parse_error = Some(sanitize(&parse_error));
            Spec::default()
        });
        match self.status.map_or(Ok(Status::default()), |status| parse(status.get())) {
            Ok(status) => view(meta, spec, status).into(),
            Err(_) => with_unknown_readiness(view(meta, spec, Status::default()).into()),
        }
    }
}

/// Tracking the path is slow, so it is done only to explain a failure.
fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).or_else(|_| {
        let value: serde_json::Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
    })
}

/// For a status that cannot be decoded. An empty one would mean "never handed out", and so "safe to
/// remove" (G7).
fn with_unknown_readiness(mut object: Object) -> Object {
    let unknown = Conditions(vec![Condition { type_: type_::READY.into(), ..Condition::default() }]);
    match &mut object {
        Object::Sandbox(sandbox) => Arc::make_mut(sandbox).status.conditions = unknown,
        Object::Claim(claim) => Arc::make_mut(claim).status.conditions = unknown,
        _ => {}
    }
    object
}
