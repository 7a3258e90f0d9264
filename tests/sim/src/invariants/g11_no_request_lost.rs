//! G11: a request completes on the old pod, or is held and sent to the new one, or is refused unsent.

use std::collections::BTreeSet;

use berm_core::router::Target;
use berm_core::status::{Progress, Reason};
use berm_core::view::{Key, Kind, Pod, Sandbox, Uid};

use super::{Check, Invariant, Scene, ensure};
use crate::leader::Sent;
use crate::server::{Change, Server};

#[derive(Clone, Debug, Default, Hash)]
pub struct NoRequestLost {
    /// The pods of the Sandboxes that were put to sleep. From then on, each may be deleted at any moment.
    condemned: BTreeSet<Uid>,
}

fn is_asleep(sandbox: &Sandbox) -> bool {
    sandbox.status.conditions.ready_reason() == Reason::SandboxAutoSuspended
}

/// A Sandbox whose claim is gone waits for the garbage collector, and Berm leaves it alone.
fn is_in_service(server: &Server, Sandbox { meta, .. }: &Sandbox) -> bool {
    let has_owner = server.objects().any(|it| it.kind() == Kind::Claim && meta.is_controlled_by(it.meta()));
    !meta.terminating && meta.parse_error.is_none() && (meta.controller.is_none() || has_owner)
}

impl Invariant for NoRequestLost {
    fn changed(&mut self, scene: &Scene, change: &Change, _: Option<&Sent>) -> Check {
        let (Some(old), Some(new)) = change.of::<Sandbox>() else { return Ok(()) };
        if is_asleep(old) || !is_asleep(new) || !scene.expects_routers {
            return Ok(());
        }
        let discarded = Progress::read(&new.status.conditions).and_then(|it| it.discarded_pod);
        for Pod { meta, .. } in scene.server.all::<Pod>().filter(|pod| pod.meta.is_controlled_by(&new.meta)) {
            let requests = scene.routers.iter().flat_map(|router| &router.requests);
            for request in requests.filter(|it| it.sent_to.as_ref() == Some(&meta.uid)) {
                ensure!(request.is_tunnel, "{} was put to sleep under an open request", meta.uid.0);
                ensure!(request.precedes_question, "{} had a tunnel that no verdict knew of", meta.uid.0);
            }
            // A second pod, which the sleep does not name, is not deleted for it.
            if discarded.as_ref().is_none_or(|it| *it == meta.uid) {
                self.condemned.insert(meta.uid.clone());
            }
        }
        Ok(())
    }

    fn forwarded(&mut self, _: &Key, Target { pod, .. }: &Target) -> Check {
        ensure!(!self.condemned.contains(pod), "a request went to {}, which was put to sleep", pod.0);
        Ok(())
    }

    fn at_rest(&mut self, Scene { server, routers, .. }: &Scene) -> Check {
        for sandbox in server.all::<Sandbox>().filter(|it| is_in_service(server, it)) {
            let (Sandbox { meta, status, .. }, requests) =
                (sandbox, routers.iter().flat_map(|it| &it.requests));
            ensure!(!status.conditions.is_draining(), "{} drains for ever", meta.uid.0);
            let is_wanted =
                requests.filter(|it| it.sent_to.is_none()).any(|it| *it.visit.sandbox() == meta.key);
            let should_serve = is_asleep(sandbox) || status.conditions.is_ready();
            ensure!(!(is_wanted && should_serve), "a request waits for {} for ever", meta.uid.0);
        }
        Ok(())
    }
}
