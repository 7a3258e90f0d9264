//! What a standby learns about each pool from its watches, so that a failover forgets no demand.

use super::Controller;
use crate::cache::Change;
use crate::memory::History;
use crate::status::was_ever_ready;
use crate::view::{Key, Kind, Object, Pool};
use crate::{Time, plan};

impl Controller {
    pub(super) fn note_as_standby(&mut self, Change { old, new }: &Change, now: Time) {
        match (old, new) {
            (Some(Object::Pool(old)), Some(Object::Pool(new))) if old.meta.uid == new.meta.uid => {}
            (Some(Object::Pool(_)), _) | (_, Some(Object::Pool(_))) => {
                let histories = &mut self.state.standby_histories;
                old.iter().for_each(|pool| drop(histories.remove(&pool.meta().uid)));
                histories.extend(new.iter().map(|pool| (pool.meta().uid.clone(), History::new(now))));
            }
            (Some(Object::Claim(old)), Some(Object::Claim(claim))) => {
                if let (None, Some(sandbox)) = (&old.status.sandbox, &claim.status.sandbox)
                    && let Some(history) = self.standby_history(&claim.meta.key.sibling(&claim.pool))
                {
                    history.claimed(plan::launch_by_name(&claim.meta.key.name, sandbox), now);
                }
            }
            (Some(Object::Sandbox(old)), Some(Object::Sandbox(member))) => {
                if let Some(pool) = member.meta.controller_of(Kind::Pool)
                    && member.status.conditions.is_ready()
                    && !was_ever_ready(&old.status.conditions)
                    && let Some(history) = self.state.standby_histories.get_mut(&pool.uid)
                {
                    history.warmed_up(now.since(member.meta.created), now);
                }
            }
            _ => {}
        }
    }

    pub(super) fn standby_history(&mut self, pool: &Key) -> Option<&mut History> {
        self.state.standby_histories.get_mut(&self.cache.get::<Pool>(pool)?.meta.uid)
    }
}
