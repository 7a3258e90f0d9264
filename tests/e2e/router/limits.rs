//! Time, size and number, and a router's own end.

use berm_harness::prelude::*;
use berm_harness::{Berm, PATIENCE};
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Rig, wait_for_gauge};
use crate::support::*;

fn gated(name: &str) -> Value {
    sandbox(name).with_pod_spec(json!({"schedulingGates": [{"name": "example.com/hold"}]}))
}

async fn open_gate(rig: &Rig, pod: &str) -> Result<Value> {
    rig.wait(POD, pod, |_| true).await?;
    rig.patch(POD, pod, json!({"spec": {"schedulingGates": null}})).await
}

/// All that the router sends before it closes the connection.
async fn last_words(mut connection: TcpStream) -> Result<String> {
    let mut words = Vec::new();
    // A reset is a close too.
    let _ = timeout(PATIENCE, connection.read_to_end(&mut words)).await?;
    Ok(String::from_utf8(words)?)
}

#[tokio::test]
async fn a_request_gets_the_time_that_it_asks_for_and_a_hold_uses_none_of_it() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it.flag("--proxy-timeout", "2s")).await?;
    rig.apply(gated("slow")).await?;
    rig.servers.set_busy(true);
    let held = rig.call(&router, "slow").in_background();
    let patient = rig.call(&router, "s").path("/wait").header("x-sandbox-timeout", "610").in_background();
    rig.servers.received("/wait", 1).await?;
    wait_for_gauge(&router, "held_requests", 1.0).await?;

    let reply = rig.call(&router, "s").path("/wait").send().await?;
    assert_eq!((reply.status, reply.error()), (504, "timeout"));
    rig.servers.set_busy(false);
    open_gate(&rig, "slow").await?;
    tokio::try_join!(async { patient.await? }, async { held.await? }).map(drop)
}

#[tokio::test]
async fn held_requests_bodies_and_connections_are_bounded() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| {
        it.flag("--max-held-requests-per-sandbox", "1")
            .flag("--max-connections", "4")
            .flag("--max-request-body-bytes", "1048576")
    })
    .await?;
    rig.apply(gated("slow")).await?;
    let held = rig.call(&router, "slow").in_background();
    wait_for_gauge(&router, "held_requests", 1.0).await?;
    let reply = rig.call(&router, "slow").send().await?;
    assert_eq!((reply.status, reply.error()), (503, "too-many-held"));
    assert_eq!(reply.headers["retry-after"], "1");

    rig.call(&router, "s").mebibytes(1).served().await?;
    let mut connection = TcpStream::connect(router.address).await?;
    connection.write_all(b"POST / HTTP/1.1\r\nX-Sandbox-ID: s\r\nContent-Length: 1048577\r\n\r\n").await?;
    assert_mentions(&last_words(connection).await?, &["413", "1048576 bytes"]);
    // The router may close the connection before the client has written it all.
    let chunked = rig.call(&router, "s").mebibytes(2).send().await;
    assert!(chunked.as_ref().map_or(true, |it| it.status == 413), "{chunked:?}");

    wait_for_gauge(&router, "open_connections", 1.0).await?;
    let idle = futures::future::try_join_all([router.address; 3].map(TcpStream::connect)).await?;
    wait_for_gauge(&router, "open_connections", 4.0).await?;
    assert!(rig.call(&router, "s").send().await.is_err());
    wait_for_gauge(&router, "refused_connections_total", 1.0).await?;
    drop(idle);
    open_gate(&rig, "slow").await?;
    held.await?.map(drop)
}

#[tokio::test]
async fn headers_that_are_too_long_or_never_end_close_the_connection() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    let reply = rig.call(&router, "s").header("x-padding", &"a".repeat(65 << 10)).send().await;
    assert!(reply.as_ref().map_or(true, |it| it.status == 431), "{reply:?}");

    let (silent, mut slow) =
        tokio::try_join!(TcpStream::connect(router.address), TcpStream::connect(router.address))?;
    slow.write_all(b"GET /healthz HTTP/1.1\r\n\r\n").await?;
    assert!(slow.read(&mut [0; 1024]).await? > 0);
    // Linux lists each socket with its timer, where 2 is the keep-alive that finds a vanished client.
    let ends = format!(":{:04X} 0100007F:{:04X} ", router.address.port(), slow.local_addr()?.port());
    let has_timer = |line: &str| {
        line.contains(&ends) && line.split_whitespace().nth(5).is_some_and(|it| it.starts_with("02:"))
    };
    let probes =
        || async { Ok(std::fs::read_to_string("/proc/net/tcp")?.lines().any(has_timer).then_some(())) };
    assert!(berm_harness::poll(probes).await?.is_some());

    slow.write_all(b"GET / HTTP/1.1\r\nX-Sandbox").await?;
    assert_eq!(tokio::try_join!(last_words(silent), last_words(slow))?, (String::new(), String::new()));
    assert_eq!(rig.servers.requests(), [] as [Value; 0]);
    Ok(())
}

fn peak_kib(process: &Berm) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.unwrap_or_default().trim().parse()?)
}

#[tokio::test]
async fn a_gibibyte_passes_through_in_under_ten_mebibytes() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    rig.call(&router, "s").served().await?;
    let before = peak_kib(&router.process)?;
    assert_eq!(rig.call(&router, "s").mebibytes(1024).served().await?["bytes"], 1 << 30);
    let growth = peak_kib(&router.process)? - before;
    assert!(growth < 10 << 10, "it grew by {growth} KiB");
    Ok(())
}

#[tokio::test]
async fn a_router_that_is_told_to_stop_first_serves_what_is_open_or_held() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    rig.apply(gated("slow")).await?;
    rig.servers.set_busy(true);
    let open = tokio::spawn(rig.call(&router, "s").path("/wait").send());
    let held = rig.call(&router, "slow").in_background();
    rig.servers.received("/wait", 1).await?;
    wait_for_gauge(&router, "held_requests", 1.0).await?;

    router.process.signal(Signal::TERM);
    let is_closed = || async { Ok(TcpStream::connect(router.address).await.err()) };
    assert!(berm_harness::poll(is_closed).await?.is_some());
    assert_eq!(router.process.probe("/readyz").await?.0, 503);
    rig.servers.set_busy(false);
    let reply = open.await??;
    assert_eq!((reply.status, reply.headers["connection"].to_str()?), (200, "close"));
    open_gate(&rig, "slow").await?;
    held.await??;
    assert!(router.process.exited().await?.success());
    Ok(())
}

#[tokio::test]
async fn many_long_requests_to_one_port_all_run_at_once() -> Result<()> {
    let (rig, router) = Rig::with_router(|it| it).await?;
    rig.servers.set_busy(true);
    let calls = Vec::from_iter((0..100).map(|_| rig.call(&router, "s").path("/wait").in_background()));
    rig.servers.received("/wait", 100).await?;
    rig.servers.set_busy(false);
    futures::future::try_join_all(calls).await?.into_iter().try_for_each(|reply| reply.map(drop))
}
