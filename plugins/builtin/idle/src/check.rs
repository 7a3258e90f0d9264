//! Finds settings that cannot mean what they say, or probably do not.

use std::time::Duration;

use berm_sdk::Finding;

use crate::Idle;

pub fn findings(idle: &Idle) -> Result<Vec<Finding>, Finding> {
    let usual = ("suspendAfter", idle.suspend_after);
    let pressed = ("suspendUnderPressureAfter", idle.suspend_under_pressure_after);
    let asleep = ("expireAfterAsleep", idle.expire_after_asleep);
    let age = ("maxAge", idle.max_age);
    let at = |key: &str, message: String| Finding::new(format!("/{key}"), message);

    // Elsewhere 0 often means never. Here it would hit every sandbox, in use or not.
    let settings = [usual, pressed, asleep, age];
    if let Some((key, _)) = settings.into_iter().find(|(_, time)| *time == Some(Duration::ZERO)) {
        return Err(at(key, format!("`{key}` must be above 0; to turn it off, leave it out")));
    }
    if settings.iter().all(|(_, time)| time.is_none()) {
        let message = "this policy decides nothing: set `suspendAfter`, `suspendUnderPressureAfter`, \
                       `expireAfterAsleep` or `maxAge`";
        return Ok(vec![Finding::new("", message)]);
    }

    let mut warnings = Vec::new();
    for ((key, time), (rival, sooner)) in [(pressed, usual), (usual, age), (pressed, age), (asleep, age)] {
        if sooner.is_some() && time >= sooner {
            warnings.push(at(key, format!("`{key}` does nothing unless it is shorter than `{rival}`")));
        }
    }
    if idle.suspend_after.is_none() && idle.suspend_under_pressure_after.is_none() {
        let unused = [
            ("ignorePorts", !idle.ignore_ports.is_empty()),
            ("countOpenConnections", !idle.count_open_connections),
        ];
        for (key, _) in unused.into_iter().filter(|(_, is_set)| *is_set) {
            warnings.push(at(key, format!("`{key}` does nothing, since this policy suspends nothing")));
        }
        if let (key, Some(_)) = asleep {
            let message = "this policy suspends nothing, so only what another one puts to sleep will expire";
            warnings.push(at(key, message.into()));
        }
    }
    Ok(warnings)
}
