//! Counts that follow the cache, so that no plan has to look at each object.

use std::collections::BTreeMap;

use crate::Text;
use crate::keys::annotation;
use crate::view::{Claim, Key, Kind, Object, Sandbox, View};

#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Tally<K>(BTreeMap<K, u32>);

impl<K: Ord> Tally<K> {
    pub fn get(&self, key: &K) -> u32 {
        self.0.get(key).copied().unwrap_or(0)
    }

    /// An object that counted under one key now counts under another.
    pub fn update(&mut self, [left, joined]: [Option<K>; 2]) {
        if left == joined {
            return;
        }
        if let Some(key) = left
            && let Some(count) = self.0.remove(&key).filter(|count| *count > 1)
        {
            self.0.insert(key, count - 1);
        }
        if let Some(key) = joined {
            *self.0.entry(key).or_default() += 1;
        }
    }
}

/// All that is counted about the objects of one kind.
#[derive(Clone, Debug, Default, Hash)]
pub(super) struct Tallies {
    /// By pool, the claims that have yet to be served.
    pub waiting_claims: Tally<Key>,
    /// The Sandboxes of claims: by namespace, by namespace and group, and by node.
    pub claimed: Tally<Text>,
    pub claimed_in_group: Tally<Key>,
    pub claimed_on_node: Tally<Text>,
}

impl Tallies {
    pub fn update(&mut self, old_and_new: [Option<&Object>; 2]) {
        self.waiting_claims.update(old_and_new.map(|it| Claim::unwrap(it?)?.awaited_pool()));
        let claimed = old_and_new.map(|it| Sandbox::unwrap(it?).filter(|it| it.holds_place()));
        self.claimed.update(claimed.map(|it| Some(it?.meta.key.namespace.clone())));
        self.claimed_in_group.update(claimed.map(|it| Some(it?.meta.key.sibling(it?.group()?))));
        self.claimed_on_node.update(claimed.map(|it| it?.status.node.clone()));
    }
}

impl Sandbox {
    /// Whether it counts towards a limit. One that is being deleted may still run. So does one that has lost
    /// its claim, or a tenant could get past a limit by orphaning.
    fn holds_place(&self) -> bool {
        match &self.meta.controller {
            Some(_) => self.meta.controller_of(Kind::Claim).is_some(),
            None => self.recorded_claim().is_some(),
        }
    }

    pub(crate) fn group(&self) -> Option<&Text> {
        self.meta.annotations.get(annotation::GROUP)
    }
}
