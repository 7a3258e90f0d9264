//! The objects that a dry run starts from.

use anyhow::{Context, Result};
use berm_cluster::kube_api::{Consistency, are_revisions_forbidden, is_not_served, list, list_nodes};
use berm_core::view::{Collection, Kind, Namespaces};
use berm_core::{Config, Event, Overlay};
use futures::future::try_join_all;

/// Every object that the core would watch.
#[derive(Clone)]
pub struct Listing {
    pub(crate) overlay: Overlay,
    pub(super) events: Vec<Event>,
    pub(super) namespaces: Namespaces,
}

impl Listing {
    pub async fn take(client: &kube::Client, namespaces: Namespaces, config: &Config) -> Result<Listing> {
        let (mut overlay, mut events) = (Overlay::default(), Vec::new());
        for collection in config.kinds().flat_map(|kind| namespaces.collections(kind)) {
            let (kind, listed) = (collection.kind, list(client, &collection, Consistency::MostRecent).await);
            if listed.as_ref().is_err_and(|error| are_revisions_forbidden(kind, error)) {
                events.push(Event::RevisionsForbidden(collection));
                continue;
            }
            let list = listed.with_context(|| format!("cannot list the kind {}", kind.name()))?;
            overlay.listed(list.as_of, &list.objects);
            events.push(Event::Listed(list));
        }
        events.extend(list_nodes(client, &config.node_labels).await.context("cannot list the Nodes")?);
        Ok(Listing { overlay, events, namespaces })
    }

    /// Only the claims, Sandboxes and pools, from the API server's cache. A dry run needs more.
    pub async fn take_owners(client: &kube::Client, namespace: Option<&str>) -> Result<Listing> {
        let lists = [Kind::Claim, Kind::Sandbox, Kind::Pool].map(|kind| async move {
            match list(client, &Collection { kind, namespace: namespace.map(Into::into) }, Consistency::Any)
                .await
            {
                Err(error) if is_not_served(kind, &error) => Ok(None),
                listed => listed.map(Some).with_context(|| format!("cannot list the kind {}", kind.name())),
            }
        });
        let mut overlay = Overlay::default();
        try_join_all(lists)
            .await?
            .iter()
            .flatten()
            .for_each(|list| overlay.listed(list.as_of, &list.objects));
        Ok(Listing { overlay, events: Vec::new(), namespaces: namespace.into_iter().collect() })
    }

    pub(crate) fn lacks_revisions(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::RevisionsForbidden(_)))
    }
}
