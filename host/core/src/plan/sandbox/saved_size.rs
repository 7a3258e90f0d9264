//! The annotation `berm.dev/size`: the stored record of a resize that was rolled back.

use serde::{Deserialize, Serialize};

use super::Site;
use crate::api::{Edit, Verb};
use crate::keys::annotation;
use crate::plan::context::Write;
use crate::plan::{Cx, Plan};
use crate::report::Report;
use crate::view::{Size, View};
use crate::{Step, Text};

#[derive(Serialize, Deserialize)]
pub(super) struct SavedSize {
    pub containers: Size,
    /// It holds while the Sandbox's inputs have this digest.
    inputs: String,
    /// For the condition `RolledBack`.
    pub message: Text,
}

/// The saved size, if it still holds.
pub(super) fn read(site: &Site) -> Option<SavedSize> {
    let saved: SavedSize = serde_json::from_str(site.sandbox.meta.annotation(annotation::SIZE)?).ok()?;
    (!site.sandbox.suspended && saved.inputs == site.role.inputs(site.sandbox).to_string()).then_some(saved)
}

pub(super) fn save(cx: &mut Cx, site: &Site, containers: Size, message: Text, report: Report) -> Plan {
    let saved = SavedSize { containers, inputs: site.role.inputs(site.sandbox).to_string(), message };
    cx.send(write(site, Step::RollBackResize, serde_json::to_string(&saved).ok()).reporting([report]))
}

pub(super) fn drop_if_lifted(cx: &mut Cx, site: &Site) -> Plan {
    if site.sandbox.meta.annotation(annotation::SIZE).is_none() || read(site).is_some() {
        return Ok(());
    }
    // It may rest on a newer claim than the cache's.
    cx.confirm(site.role.claim().map(View::to_ref))?;
    cx.send(write(site, Step::LiftResizeRollBack, None))
}

fn write(site: &Site, step: Step, text: Option<String>) -> Write {
    let edit =
        Edit { annotations: [(annotation::SIZE.into(), text.map(Text::from))].into(), ..Edit::default() };
    Write::new(step, site.sandbox.to_ref(), Verb::Edit(site.sandbox.meta.stamp(), edit))
}
