//! Spares decoding the same text twice.

use std::hash::{BuildHasher, Hash, RandomState};
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use lru::LruCache;

// Together these bound what one memo can keep alive, at about 2 MiB.
const ENTRIES: NonZeroUsize = NonZeroUsize::new(64).unwrap();
const LONGEST: usize = 32 * 1024;

/// What the latest texts were decoded to.
pub(super) struct Memo<T> {
    /// Its key is secret, so no tenant can write a text that passes for another.
    hasher: RandomState,
    recent: Mutex<LruCache<u64, T>>,
}

impl<T> Default for Memo<T> {
    fn default() -> Memo<T> {
        Memo { hasher: RandomState::new(), recent: LruCache::new(ENTRIES).into() }
    }
}

impl<T: Clone> Memo<T> {
    /// `decode` must depend on nothing but `context` and `text`.
    pub fn get_or<E>(
        &self,
        context: impl Hash,
        text: &str,
        decode: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if text.len() > LONGEST {
            return decode();
        }
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.try_get_or_insert(self.hasher.hash_one((context, text)), decode).cloned()
    }
}
