//! The key `budget`.

use std::time::Duration;

use berm_core::hook::encoding::parse_duration;
use berm_core::hook::{Budget, Hook};

use crate::LoadError;
use crate::document::Field;

const MAX_DISRUPTIONS: u32 = 1000;
const LONGEST: Duration = Duration::from_hours(7 * 24);

pub(super) fn read(budget: &Field, hook: Hook) -> Result<Budget, LoadError> {
    let harmless = match hook {
        Hook::Scale => Some("a scale policy never touches a sandbox that is handed out"),
        Hook::Admit => Some("an admit policy is asked only about claims that have no sandbox"),
        Hook::Rollback | Hook::Snapshot | Hook::Lifetime => None,
    };
    if let Some(why) = harmless {
        return Err(budget.error(format!("{why}, so it takes no budget")));
    }
    let [Some(count), Some(window)] = budget.keys(["disruptions", "per"])? else {
        return Err(budget.error("expected both keys, as in `{disruptions: 5, per: 10m}`"));
    };
    let disruptions = count.parse()?;
    if !(1..=MAX_DISRUPTIONS).contains(&disruptions) {
        return Err(count.error(format!("expected a number from 1 to {MAX_DISRUPTIONS}")));
    }
    let per = parse_duration(window.text()?).map_err(|problem| window.error(problem))?;
    if !(Duration::from_secs(1)..=LONGEST).contains(&per) {
        return Err(window.error("expected a duration from 1s to 7d"));
    }
    Ok(Budget { disruptions, per })
}
