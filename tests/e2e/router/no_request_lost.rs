//! G11, under all the faults at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use berm_harness::prelude::*;
use futures::future::try_join_all;

use super::{Rig, is_draining, may_sleep};
use crate::lifelong::on_request;
use crate::policies::enforce;
use crate::support::*;

const WAVES: usize = 4;
const SANDBOXES_A_WAVE: usize = 25;
const REQUESTS_EACH: usize = 20;

#[tokio::test]
async fn two_thousand_requests_around_the_moment_of_suspension_each_arrive_once() -> Result<()> {
    let rig = Rig::start().await?;
    enforce(&rig, on_request("")).await?;
    let start = |name: String| {
        let routers = &rig.routers;
        async move {
            routers.start(&name, |it| it.flag("--shutdown-delay", "1s").flag("--access-log", "false")).await
        }
    };
    let mut routers = try_join_all(["a", "b"].map(|name| start(name.into()))).await?;
    // As the endpoints of their Service.
    let endpoints = Mutex::new(Vec::from_iter(routers.iter().map(|it| it.address)));
    let (history, mut replacement) = (rig.record(SANDBOX).await?, None);

    let request = async |name: &str, number: usize, within_ms: u64| {
        let mut rng = fastrand::Rng::with_seed(u64::from_str_radix(&hash(&format!("{name}{number}")), 16)?);
        tokio::time::sleep(Duration::from_millis(rng.u64(..within_ms))).await;
        let router = endpoints.lock().unwrap()[number % 2];
        rig.call_at(router, name).path("/work").header("x-id", &format!("{name}/{number}")).served().await
    };
    // Some come as the policy is asked. The rest come once the drain shows, which is a race with its end.
    let visit = async |name: &String| {
        let early = if name.ends_with(['0', '2', '4', '6', '8']) { 0 } else { REQUESTS_EACH / 2 };
        let before = try_join_all((0..early).map(|number| request(name, number, 300)));
        let after = async {
            rig.annotate(SANDBOX, name, "then", "suspend").await?;
            history.wait(|it| it.object.name() == name && is_draining(&it.object)).await?;
            let within_ms = [1, 30, 300, 1000][name.bytes().map(usize::from).sum::<usize>() % 4];
            try_join_all((early..REQUESTS_EACH).map(|number| request(name, number, within_ms))).await
        };
        tokio::try_join!(before, after)
    };

    for wave in 0..WAVES {
        let names = Vec::from_iter((0..SANDBOXES_A_WAVE).map(|number| format!("s{wave}-{number}")));
        try_join_all(names.iter().map(|name| serve(&rig, SANDBOX, may_sleep(sandbox(name))))).await?;
        let fault = async {
            history
                .wait(|it| names.iter().any(|name| it.object.name() == name) && is_draining(&it.object))
                .await?;
            if wave % 2 == 1 {
                let leader = replacement.as_ref().unwrap_or(&rig.berm);
                leader.kill().await?;
                replacement = Some(leader.successor().await?);
            }
            if wave >= 2 {
                let (index, new) = (wave - 2, start(format!("new-{wave}")).await?);
                endpoints.lock().unwrap()[index] = new.address;
                rig.routers.stop(&std::mem::replace(&mut routers[index], new)).await?;
            }
            anyhow::Ok(())
        };
        tokio::try_join!(try_join_all(names.iter().map(&visit)), fault)?;
    }

    let (requests, mut arrivals) = (rig.servers.requests(), BTreeMap::<_, usize>::new());
    requests.iter().for_each(|it| *arrivals.entry(it.text("/headers/x-id")).or_default() += 1);
    assert_eq!((arrivals.len(), requests.len()), (2000, 2000));

    // The test is worth nothing unless both ends of the race were seen.
    let (mut outcomes, mut draining) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
    for change in history.changes().await? {
        if is_draining(&change.object) {
            draining.insert(change.object.name().to_owned());
        } else if draining.remove(change.object.name()) {
            *outcomes.entry(change.object.is_ready()).or_default() += 1;
        }
    }
    let pods = BTreeSet::from_iter(requests.iter().map(|it| it.text("/pod")));
    eprintln!("Drains by whether they were called off: {outcomes:?}. {} pods got requests.", pods.len());
    assert_eq!(outcomes.len(), 2, "{outcomes:?}");
    Ok(())
}
