//! The API server dies under a running controller.

use std::collections::BTreeSet;

use berm_harness::prelude::*;
use futures::future::try_join_all;

use crate::BERM;
use crate::support::*;

#[tokio::test]
async fn no_claim_is_lost_or_served_twice_when_the_api_server_outlasts_the_lease() -> Result<()> {
    const CLAIMS: usize = 12;
    let cluster = Cluster::private(BERM).await?;
    let namespace = cluster.namespace().await?;
    let launch = cluster.berm(&namespace).flag("--leader-elect", "true");
    let berm = launch.flag("--leader-election-namespace", namespace.name()).start().await?;
    warm_pool(&namespace, "p", 6).await?;

    let create = |number| namespace.create(claim(&format!("c{number}"), "p"));
    try_join_all((0..CLAIMS).map(create)).await?;
    cluster.plane().kill_api_server().await;
    berm.log().wait_for("Stopped writing").await?;
    let (alive, ready) = (berm.probe("/healthz").await?, berm.probe("/readyz").await?);
    assert_eq!((alive.0.as_u16(), ready.0.as_u16()), (200, 503));
    cluster.plane().start_api_server().await?;

    let claims =
        namespace.wait_list(CLAIM, |all| all.len() == CLAIMS && all.iter().all(Value::is_ready)).await?;
    assert_eq!(BTreeSet::from_iter(claims.iter().map(bound)).len(), CLAIMS);
    full(&namespace, "p", 6).await?;
    namespace.wait_list(SANDBOX, |all| all.len() == CLAIMS + 6).await?;
    berm.stop().await
}
