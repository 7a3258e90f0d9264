//! The places under a limit that claims hold without a Sandbox to show for it (G10).
//!
//! A claim holds one from before its take or create is queued until the cache has the result, and while Berm
//! replaces its Sandbox. The cache counts all other places.

use std::collections::BTreeMap;

use crate::Text;
use crate::cache::Cache;
use crate::view::{Claim, Key, Meta, Uid};

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Places(BTreeMap<Key, Place>);

#[derive(Clone, Debug, Hash)]
struct Place {
    claim: Uid,
    group: LimitGroup,
    /// A take or create of its has had no answer, and may still land.
    is_in_doubt: bool,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub(crate) enum LimitGroup {
    Known(Option<Text>),
    /// It counts in every group.
    Unknown,
}

impl Places {
    pub fn hold(&mut self, claim: &Meta, group: LimitGroup) {
        let old = self.of(claim).filter(|old| old.is_in_doubt);
        let group = if old.is_some_and(|old| old.group != group) { LimitGroup::Unknown } else { group };
        let place = Place { claim: claim.uid.clone(), group, is_in_doubt: old.is_some() };
        self.0.insert(claim.key.clone(), place);
    }

    pub fn group_of(&self, claim: &Meta) -> Option<&LimitGroup> {
        self.of(claim).map(|place| &place.group)
    }

    pub fn doubt(&mut self, claim: &Key) {
        self.0.get_mut(claim).into_iter().for_each(|place| place.is_in_doubt = true);
    }

    /// Frees the place, unless a write may still land. Returns whether it did.
    pub fn release(&mut self, claim: &Meta) -> bool {
        self.of(claim).is_none_or(|place| !place.is_in_doubt) && self.forget(&claim.key)
    }

    /// Frees it whatever may land, for a claim that will not be served.
    pub fn forget(&mut self, claim: &Key) -> bool {
        self.0.remove(claim).is_some()
    }

    /// How many places are taken in this group, or with None in the whole namespace.
    pub fn taken(&self, cache: &Cache, namespace: &Text, group: Option<&Text>) -> u32 {
        let first = Key::first_in(namespace);
        let held = self.0.range(first..).take_while(|(key, _)| key.namespace == *namespace);
        let unseen = held.filter(|(key, place)| {
            let claim = cache.get::<Claim>(key).filter(|it| it.meta.uid == place.claim);
            place.counts_in(group) && claim.is_none_or(|it| sandboxes_in(cache, &it.meta, group) == 0)
        });
        cache.claimed_in(namespace, group) + unseen.count() as u32
    }

    /// How many of those are this claim's.
    pub fn taken_by(&self, cache: &Cache, claim: &Meta, group: Option<&Text>) -> u32 {
        sandboxes_in(cache, claim, group).max(self.of(claim).is_some_and(|it| it.counts_in(group)).into())
    }

    fn of(&self, claim: &Meta) -> Option<&Place> {
        self.0.get(&claim.key).filter(|place| place.claim == claim.uid)
    }
}

impl Place {
    fn counts_in(&self, group: Option<&Text>) -> bool {
        match &self.group {
            LimitGroup::Known(own) => group.is_none() || own.as_ref() == group,
            LimitGroup::Unknown => true,
        }
    }
}

fn sandboxes_in(cache: &Cache, claim: &Meta, group: Option<&Text>) -> u32 {
    cache.sandboxes_of(claim).filter(|it| group.is_none() || it.group() == group).count() as u32
}
