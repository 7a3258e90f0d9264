//! No verdict deletes a Sandbox that was handed out or created directly, or starts a timer that would.

use std::collections::BTreeSet;

use berm_core::api::Verb;
use berm_core::view::{Claim, Sandbox, Uid, type_};

use super::{Check, Invariant, Scene, ensure};
use crate::leader::Sent;
use crate::server::Change;

#[derive(Clone, Debug, Default, Hash)]
pub struct DataStays {
    /// Claims that were ever Ready, and every Sandbox that they have named since.
    handed_out: BTreeSet<Uid>,
    /// The pods of Sandboxes that Berm deleted.
    condemned_pods: BTreeSet<Uid>,
}

impl Invariant for DataStays {
    fn changed(&mut self, scene: &Scene, change: &Change, by: Option<&Sent>) -> Check {
        let Some(sent) = by else { return Ok(()) };
        if let ((Some(Sandbox { meta, status, .. }), _), Verb::Delete(..)) = (change.of(), &sent.call.verb) {
            ensure!(meta.controller.is_some(), "Berm deleted {}, which a user created", meta.uid.0);
            ensure!(
                !self.handed_out.contains(&meta.uid),
                "Berm deleted {}, which was handed out",
                meta.uid.0
            );
            self.condemned_pods.extend(status.pod_ips.iter().cloned().map(Uid));
        }

        let (_, Some(Claim { meta, status, .. })) = change.of() else { return Ok(()) };
        if status.conditions.is_ready() {
            let is_void = status.pod_ips.iter().any(|pod| self.condemned_pods.contains(&Uid(pod.clone())));
            ensure!(!is_void, "{} was handed a Sandbox that Berm had deleted", meta.uid.0);
            self.handed_out.insert(meta.uid.clone());
        }
        if self.handed_out.contains(&meta.uid) {
            let named = scene
                .server
                .sandboxes_of(meta)
                .filter(|it| Some(&it.meta.key.name) == status.sandbox.as_ref());
            self.handed_out.extend(named.map(|sandbox| sandbox.meta.uid.clone()));
            let starts_ttl =
                [type_::ROLLED_BACK, type_::FINISHED].iter().all(|type_| status.conditions.is_true(type_));
            ensure!(!starts_ttl, "a roll-back marks {} Finished, after it was handed out", meta.uid.0);
        }
        Ok(())
    }
}
