//! How far each watch of one kind has come: the cluster's, or one for each namespace.

use std::collections::{BTreeMap, BTreeSet};

use crate::Text;
use crate::view::{Key, Version};

/// By the namespace of their collection.
#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Watches(BTreeMap<Option<Text>, Watch>);

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Watch {
    /// None until its first list ends.
    pub position: Option<Version>,
    /// The version of the last list that began.
    pub listed: Version,
    /// Deletions that a reply showed, and that the watch has yet to reach.
    pub tombstones: BTreeSet<(Version, Key)>,
}

impl Watches {
    /// That of the watch which covers this namespace.
    pub fn position(&self, namespace: &Text) -> Option<Version> {
        self.get(&self.covering(namespace))?.position
    }

    /// The namespace of that watch's collection.
    pub fn covering(&self, namespace: &Text) -> Option<Text> {
        self.0.keys().flatten().find(|own| *own == namespace).cloned()
    }

    pub fn get(&self, namespace: &Option<Text>) -> Option<&Watch> {
        self.0.get(namespace)
    }

    pub fn of(&mut self, namespace: Option<Text>) -> &mut Watch {
        self.0.entry(namespace).or_default()
    }
}
