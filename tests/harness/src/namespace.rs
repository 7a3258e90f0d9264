//! Writes, reads and waits for the objects of one namespace.

use std::panic::Location;

use anyhow::{Context, Result};
use kube::Client;
use kube::api::{DeleteParams, GetParams, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use crate::history::Source;
use crate::{EVENT, History, Kind, Object};

/// One namespace, through one client.
///
/// A wait starts from the present, and judges every later state however brief. Its failure names
/// the line that called it. To wait on a state that may already have passed, [`record`](Self::record)
/// first. A refused request's error downcasts to [`kube::Error`].
#[derive(Clone)]
pub struct Namespace {
    client: Client,
    name: String,
}

impl Namespace {
    /// Refers to a namespace that exists. [`Cluster::namespace`](crate::Cluster::namespace) makes one.
    pub fn new(client: Client, name: &str) -> Self {
        Self { client, name: name.into() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Creates an object; fails if it exists.
    pub async fn create(&self, object: Value) -> Result<Value> {
        let requests = Kind::of(&object)?.requests(&self.name);
        self.send(requests.create(&PostParams::default(), serde_json::to_vec(&object)?)?).await
    }

    /// Creates or updates an object by server-side apply: fields that an earlier apply set and
    /// this one omits are removed.
    pub async fn apply(&self, object: Value) -> Result<Value> {
        let requests = Kind::of(&object)?.requests(&self.name);
        let params = PatchParams::apply("berm-harness").force();
        self.send(requests.patch(object.name(), &params, &Patch::Apply(&object))?).await
    }

    /// Sends a JSON merge patch, in which null removes a field.
    pub async fn patch(&self, kind: Kind, name: &str, patch: Value) -> Result<Value> {
        self.send(kind.requests(&self.name).patch(name, &PatchParams::default(), &Patch::Merge(patch))?).await
    }

    /// Sends a JSON merge patch to `status`, `scale` or another subresource.
    pub async fn patch_subresource(
        &self,
        kind: Kind,
        name: &str,
        subresource: &str,
        patch: Value,
    ) -> Result<Value> {
        let requests = kind.requests(&self.name);
        self.send(requests.patch_subresource(
            subresource,
            name,
            &PatchParams::default(),
            &Patch::Merge(patch),
        )?)
        .await
    }

    pub async fn annotate(&self, kind: Kind, name: &str, key: &str, value: &str) -> Result<Value> {
        self.patch(kind, name, json!({"metadata": {"annotations": {key: value}}})).await
    }

    /// Starts a deletion; [`wait_gone`](Self::wait_gone) sees it through.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<()> {
        self.delete_with(kind, name, &DeleteParams::default()).await
    }

    /// Deletes with no grace period, which is how a test ends a `manual` pod.
    pub async fn delete_now(&self, kind: Kind, name: &str) -> Result<()> {
        self.delete_with(kind, name, &DeleteParams::default().grace_period(0)).await
    }

    pub async fn delete_with(&self, kind: Kind, name: &str, params: &DeleteParams) -> Result<()> {
        self.send(kind.requests(&self.name).delete(name, params)?).await.map(drop)
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Value> {
        self.send(kind.requests(&self.name).get(name, &GetParams::default())?).await
    }

    /// The object, or `None` if it does not exist.
    pub async fn find(&self, kind: Kind, name: &str) -> Result<Option<Value>> {
        Ok(self.select(kind, named(name)).await?.pop())
    }

    pub async fn list(&self, kind: Kind) -> Result<Vec<Value>> {
        self.select(kind, String::new()).await
    }

    /// The Events about an object, or about an earlier one of its name.
    pub async fn events(&self, kind: Kind, name: &str) -> Result<Vec<Value>> {
        self.select(EVENT, about(kind, name)).await
    }

    /// Starts recording every change to a kind.
    pub async fn record(&self, kind: Kind) -> Result<History> {
        History::start(self.source(kind, String::new())).await
    }

    /// Waits until the object exists and satisfies `wanted`, and returns that version.
    #[track_caller]
    pub fn wait<F>(&self, kind: Kind, name: &str, wanted: F) -> impl Future<Output = Result<Value>> + use<F>
    where
        F: Fn(&Value) -> bool,
    {
        wait_on(self.source(kind, named(name)), Location::caller(), first(wanted))
    }

    /// Waits until any object of a kind satisfies `wanted`, and returns it.
    #[track_caller]
    pub fn wait_any<F>(&self, kind: Kind, wanted: F) -> impl Future<Output = Result<Value>> + use<F>
    where
        F: Fn(&Value) -> bool,
    {
        wait_on(self.source(kind, String::new()), Location::caller(), first(wanted))
    }

    /// Waits until the objects of a kind, taken together, satisfy `wanted`, and returns them.
    #[track_caller]
    pub fn wait_list<F>(&self, kind: Kind, wanted: F) -> impl Future<Output = Result<Vec<Value>>> + use<F>
    where
        F: Fn(&[Value]) -> bool,
    {
        wait_on(self.source(kind, String::new()), Location::caller(), move |all| {
            wanted(all).then(|| all.to_vec())
        })
    }

    /// Waits until no object has this name. One that is recreated at once may never be seen gone.
    #[track_caller]
    pub fn wait_gone(&self, kind: Kind, name: &str) -> impl Future<Output = Result<()>> + use<> {
        wait_on(self.source(kind, named(name)), Location::caller(), |all| all.is_empty().then_some(()))
    }

    /// Waits for an Event about an object that satisfies `wanted`, and returns it.
    #[track_caller]
    pub fn wait_event<F>(
        &self,
        kind: Kind,
        name: &str,
        wanted: F,
    ) -> impl Future<Output = Result<Value>> + use<F>
    where
        F: Fn(&Value) -> bool,
    {
        wait_on(self.source(EVENT, about(kind, name)), Location::caller(), first(wanted))
    }

    fn source(&self, kind: Kind, fields: String) -> Source {
        Source { client: self.client(), namespace: self.name.clone(), kind, fields }
    }

    async fn select(&self, kind: Kind, fields: String) -> Result<Vec<Value>> {
        Ok(self.source(kind, fields).list().await?.items("/items").to_vec())
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Value> {
        let summary = format!("{} {}", request.method(), request.uri().path());
        self.client.request(request).await.context(summary)
    }
}

async fn wait_on<T>(
    source: Source,
    caller: &Location<'_>,
    judge: impl Fn(&[Value]) -> Option<T>,
) -> Result<T> {
    History::start(source).await?.wait_for_state(caller, judge).await
}

fn first(wanted: impl Fn(&Value) -> bool) -> impl Fn(&[Value]) -> Option<Value> {
    move |all| all.iter().find(|object| wanted(object)).cloned()
}

fn named(name: &str) -> String {
    format!("metadata.name={name}")
}

fn about(kind: Kind, name: &str) -> String {
    format!("involvedObject.kind={},involvedObject.name={name}", kind.name)
}
