//! G12: a request reaches only the Sandbox that it names. Who may send one is the API server's to say.

use std::collections::BTreeSet;

use berm_core::router::Target;
use berm_core::view::{Key, Kind, Pod, Sandbox, Uid};

use super::{Check, Invariant, Scene, ensure};
use crate::leader::Sent;
use crate::server::Change;

/// A watch may lag, so all that was ever so counts.
#[derive(Clone, Debug, Default, Hash)]
pub struct OnlyTheNamedSandbox {
    /// The Sandboxes that were no pool's.
    in_use: BTreeSet<(Key, Uid)>,
    /// Each pod, with a Sandbox that controlled it.
    controlled: BTreeSet<(Uid, Uid)>,
}

impl Invariant for OnlyTheNamedSandbox {
    fn changed(&mut self, scene: &Scene, change: &Change, _: Option<&Sent>) -> Check {
        if !scene.expects_routers {
            return Ok(());
        }
        if let (_, Some(Sandbox { meta, .. })) = change.of()
            && meta.controller_of(Kind::Pool).is_none()
        {
            self.in_use.insert((meta.key.clone(), meta.uid.clone()));
        }
        if let (_, Some(Pod { meta, .. })) = change.of() {
            self.controlled.extend(meta.controller.iter().map(|it| (meta.uid.clone(), it.uid.clone())));
        }
        Ok(())
    }

    fn forwarded(&mut self, named: &Key, Target { pod, address, .. }: &Target) -> Check {
        // A simulated pod has its UID for an address.
        ensure!(*address == pod.0, "a request for {} went to the address of {address}", pod.0);
        let mut sandboxes = self.in_use.iter().filter(|(key, _)| key == named);
        let is_its_own = sandboxes.any(|(_, uid)| self.controlled.contains(&(pod.clone(), uid.clone())));
        ensure!(
            is_its_own,
            "a request for {} went to {}, which is unclaimed or another's",
            named.name,
            pod.0
        );
        Ok(())
    }
}
