//! What is listed and watched.

use std::collections::BTreeSet;
use std::fmt;

use super::Kind;
use crate::Text;

/// The objects of one list, and of the watch that follows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Collection {
    pub kind: Kind,
    /// None is all of them.
    pub namespace: Option<Text>,
}

impl Collection {
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}

impl From<Kind> for Collection {
    fn from(kind: Kind) -> Collection {
        Collection { kind, namespace: None }
    }
}

/// The namespaces that are served. With none named, that is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespaces(BTreeSet<Text>);

impl Namespaces {
    pub const ALL: Namespaces = Namespaces(BTreeSet::new());

    pub fn contains(&self, namespace: &str) -> bool {
        self.0.is_empty() || self.0.contains(namespace)
    }

    /// Each name, or else one None for the whole cluster.
    pub fn each(&self) -> impl Iterator<Item = Option<&str>> {
        self.0.iter().map(|name| Some(name.as_str())).chain(self.0.is_empty().then_some(None))
    }

    /// A Role allows no watch across namespaces, so each has its own.
    pub fn collections(&self, kind: Kind) -> impl Iterator<Item = Collection> {
        self.each().map(move |namespace| Collection { kind, namespace: namespace.map(Text::from) })
    }
}

impl<'a> FromIterator<&'a str> for Namespaces {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Namespaces {
        Namespaces(names.into_iter().map(Text::from).collect())
    }
}

impl fmt::Display for Namespaces {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.each().map(|name| name.unwrap_or("(all)"))).join(","))
    }
}
