//! What follows from a list. It comes page by page, so that a large one holds up nothing else.

use super::Controller;
use crate::view::{Collection, Kind};
use crate::{Page, Time};

impl Controller {
    pub fn has_listed(&self) -> bool {
        self.unlisted.is_empty()
    }

    pub(super) fn paged(&mut self, page: Page, now: Time) {
        self.has_seen_restore |= self.cache.is_contradicted_by(&page);
        for change in self.cache.merge_page(page) {
            self.watched(change, now);
        }
    }

    pub(super) fn listed(&mut self, last: Page, now: Time) {
        let (collection, as_of) = (last.collection.clone(), last.as_of);
        if self.cache.forbidden_revisions.remove(&collection) {
            self.requeue_gradual_pools();
        }
        self.paged(last, now);
        for change in self.cache.end_list(&collection, as_of) {
            self.watched(change, now);
        }
        self.unlisted.remove(&collection);
        if self.state.awaited_member_lists.remove(&collection) && !self.state.awaits_member_list() {
            self.requeue_all(Kind::Pool);
            self.state.claim_queue.mark_all_changed();
        }
    }

    pub(super) fn revisions_forbidden(&mut self, collection: Collection) {
        self.unlisted.remove(&collection);
        self.cache.forbidden_revisions.insert(collection);
    }
}
