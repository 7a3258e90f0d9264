//! A Sandbox whose `shutdownTime` has come. The status says so first, and the deletes follow from it.

use super::status::{self, Next};
use super::{Site, pod, service, volumes};
use crate::Step;
use crate::api::Verb;
use crate::plan::context::Write;
use crate::plan::outlook::stands_expired;
use crate::plan::{Cx, Plan};
use crate::progress::{Operation, Progress};
use crate::view::{Shutdown, View, reason, type_};

pub(super) const EXPIRED: &str = "The Sandbox has reached its shutdownTime";

pub(super) fn is_due(cx: &mut Cx, site: &Site) -> bool {
    site.sandbox.lifecycle.shutdown_time.is_some_and(|at| is_recorded(site) || cx.is_due(at))
}

fn is_recorded(site: &Site) -> bool {
    stands_expired(site.stored(), &site.sandbox.meta, reason::SANDBOX_EXPIRED)
}

pub(super) fn plan(cx: &mut Cx, site: &Site) -> Plan {
    let (sandbox, operation) = (site.sandbox, site.operation(Operation::Expire));
    let is_known_gone = is_recorded(site) && site.record.as_ref().is_none_or(|it| it.discarded_pod.is_none());
    if site.pod().is_none() && !is_known_gone {
        cx.confirm([site.pod_ref()])?;
    }
    // A pod that comes to light later is deleted without a word.
    let pod = site.pod().filter(|pod| !is_recorded(site) || site.discards(pod));
    let since = site.record.as_ref().filter(|_| is_recorded(site)).map_or(cx.now, |record| record.since);
    let record = Progress {
        discarded_pod: pod.map(|pod| pod.meta.uid.clone()),
        message: EXPIRED.into(),
        ..Progress::begin(operation, since)
    };
    let mut outlook = site.outlook(cx);
    outlook.not_ready(reason::SANDBOX_EXPIRED, EXPIRED);
    outlook.record(Some(&record).filter(|_| pod.is_some() || operation == Operation::Provision));
    outlook.remove(type_::RESIZING);
    status::publish(cx, site, Next::new(Step::ExpireSandbox, outlook, None))?;
    if !is_recorded(site) {
        return Ok(());
    }

    // The version keeps this from landing once the deadline has moved.
    if sandbox.lifecycle.policy != Shutdown::Retain && volumes::spare(cx, sandbox)? {
        let delete = Verb::Delete(sandbox.meta.uid.clone(), Some(sandbox.meta.version));
        cx.send(Write::new(Step::DeleteExpiredSandbox, sandbox.to_ref(), delete))?;
    }
    pod::delete_discarded(cx, site)?;
    pod::delete_late(cx, site)?;
    service::delete(cx, site)?;
    volumes::keep_released(cx, sandbox)
}
