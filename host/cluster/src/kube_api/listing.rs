//! Lists one kind, page by page.

use anyhow::Result;
use berm_core::Page;
use berm_core::view::{Collection, Kind, Version};
use kube::api::{ListParams, VersionMatch};

use super::transport::{ApiError, send};
use super::wire;

const PAGE_SIZE: u32 = 250;

/// A list's resourceVersion semantics.
#[derive(Clone, Copy, PartialEq)]
pub enum Consistency {
    /// Served from the API server's watch cache, which is much cheaper than a read of etcd. To the core,
    /// a stale list is no different from a watch that lags.
    Any,
    MostRecent,
}

/// One list of the objects that Berm watches.
pub(crate) struct Pages<'a> {
    client: &'a kube::Client,
    collection: &'a Collection,
    params: ListParams,
}

impl<'a> Pages<'a> {
    pub fn new(client: &'a kube::Client, collection: &'a Collection, consistency: Consistency) -> Pages<'a> {
        let params = ListParams {
            label_selector: selector(collection.kind),
            ..ListParams::default().limit(PAGE_SIZE)
        };
        let params = match consistency {
            // The usual resourceVersion for this, 0, would turn pagination off.
            Consistency::Any => params.at("1").matching(VersionMatch::NotOlderThan),
            Consistency::MostRecent => params,
        };
        Pages { client, collection, params }
    }

    /// The next page, and whether it is the last.
    pub async fn next(&mut self) -> Result<(Page, bool)> {
        let Collection { kind, namespace } = self.collection;
        let request = wire::collection(*kind, namespace.as_deref()).list(&self.params)?;
        let page = wire::page(*kind, &send(self.client, request).await?)?;
        self.params.continue_token = page.next;
        let page = Page { collection: self.collection.clone(), as_of: page.as_of, objects: page.objects };
        Ok((page, self.params.continue_token.is_none()))
    }
}

/// All the pages as one.
pub async fn list(client: &kube::Client, collection: &Collection, consistency: Consistency) -> Result<Page> {
    let (mut pages, mut objects) = (Pages::new(client, collection, consistency), Vec::new());
    loop {
        let (mut page, is_last) = pages.next().await?;
        objects.append(&mut page.objects);
        if is_last {
            return Ok(Page { objects, ..page });
        }
    }
}

/// The kind's resourceVersion in etcd now. A list of one name in one namespace reads a single key.
pub(crate) async fn current_version(
    client: &kube::Client,
    Collection { kind, namespace }: &Collection,
) -> Result<Version> {
    let requests = wire::collection(*kind, namespace.as_deref().or(Some("default")));
    let request = requests.list(&ListParams::default().fields("metadata.name=berm-version-check"))?;
    Ok(wire::page(*kind, &send(client, request).await?)?.as_of)
}

pub(crate) fn selector(kind: Kind) -> Option<String> {
    kind.watched_label().map(str::to_owned)
}

/// Whether this is the refusal of the one kind that Berm can work without.
pub fn are_revisions_forbidden(kind: Kind, error: &anyhow::Error) -> bool {
    kind == Kind::Revision && error.downcast_ref::<ApiError>().is_some_and(|it| it.status.code == 403)
}

/// Whether this says that the cluster lacks the CRD of an extension.
pub fn is_not_served(kind: Kind, error: &anyhow::Error) -> bool {
    kind.is_extension() && error.downcast_ref::<ApiError>().is_some_and(|it| it.status.code == 404)
}
