//! How fast a pool goes towards its target: it starts slowly, and backs off while members fail.

mod streak;

use berm_sdk::scale::{Input, Members, Verdict};

use streak::Streak;

pub const MAX_BATCH: u32 = 300;
/// What an empty pool may ask for at once. If creates are refused, only this many are wasted.
const FIRST_BATCH: u32 = 4;

/// Sets `max_create` on `verdict`.
pub fn limit(verdict: Verdict, pool: &Input, max_batch: u32) -> Verdict {
    let room = slow_start_room(&pool.members, max_batch);
    let Some(streak) = Streak::of(pool) else { return Verdict { max_create: Some(room), ..verdict } };
    Verdict {
        max_create: Some(room.min(streak.room(&pool.members, verdict.target))),
        ask_again: verdict.ask_again.into_iter().chain([streak.next_change()]).min(),
        reason: format!("backing off: members fail with {}", streak.cause),
        ..verdict
    }
}

/// How many rounds of creates it takes an empty pool to reach `target`.
pub fn rounds(target: u32) -> u32 {
    let mut members = Members::default();
    let mut rounds = 0;
    while members.starting < target.min(MAX_BATCH) {
        members.starting += slow_start_room(&members, MAX_BATCH);
        rounds += 1;
    }
    rounds + target.saturating_sub(members.starting).div_ceil(MAX_BATCH)
}

/// Each existing member allows one create in flight, so the batch doubles every round.
fn slow_start_room(members: &Members, max_batch: u32) -> u32 {
    let created = members.ready.saturating_add(members.starting);
    created.max(FIRST_BATCH).min(max_batch).saturating_sub(members.in_flight)
}
