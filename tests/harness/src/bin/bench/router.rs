//! The router beside nginx, on the same backend, and what a wake adds to a pod's own start.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, ensure};
use berm_harness::prelude::*;
use berm_harness::{Namespace, Router, Routers, poll};
use berm_local::{Process, ScratchDir};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::gauges::{cpu_of, millis, peak_mib_of, spread};

const WAKES: usize = 20;
/// The node hands addresses out in order, and the backend listens on the first of them.
const ADDRESSES: u8 = 100;
const SLEEP_ON_REQUEST: &str =
    "plugin: builtin:cel\nsettings: {rules: [{if: \"'nap' in subject.annotations\", then: suspend}]}";

pub async fn run(berm: &Path, rounds: usize, seconds: u32) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let (cluster, scratch) = (Cluster::private(berm).await?, ScratchDir::new("berm-bench-")?);
    let namespace = cluster.namespace().await?;
    let (routers, launch) = Routers::prepare(&cluster, &namespace).await?;
    let _controller = launch.quiet().start().await?;
    let router = routers.start("router", |it| it.quiet().flag("--access-log", "false")).await?;
    namespace.apply(sandbox("s")).await?;
    let pod_ip = namespace.wait(SANDBOX, "s", Value::is_ready).await?.text("/status/podIPs/0").to_owned();

    let [backend, proxy] = [free_address()?, free_address()?];
    let port = backend.port();
    let listens =
        String::from_iter((1..=ADDRESSES).map(|host| format!("listen 127.1.0.{host}:{port} backlog=4096;")));
    let answer = format!("server {{ listen {backend}; {listens} return 200 '{}'; }}", "x".repeat(44));
    let _backend = nginx(scratch.path(), "backend", &answer, backend).await?;
    let forward = format!(
        "upstream pod {{ server {pod_ip}:{port}; keepalive 1000; keepalive_requests 1000000; }}
         server {{ listen {proxy} backlog=4096;
           location / {{ proxy_pass http://pod; proxy_http_version 1.1; proxy_set_header Connection ''; }} }}"
    );
    let reference = nginx(scratch.path(), "proxy", &forward, proxy).await?;

    let headers = |name: &str| {
        [
            format!("X-Sandbox-ID: {name}"),
            format!("X-Sandbox-Namespace: {}", namespace.name()),
            format!("X-Sandbox-Port: {port}"),
        ]
    };
    let at_rest = peak_mib_of(router.process.pid())?;
    for connections in [16, 1000] {
        let proxies = [("nginx", reference.pid(), proxy), ("Berm", router.process.pid(), router.address)];
        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for ((_, pid, address), samples) in proxies.iter().zip(&mut samples) {
                samples.push(micros_each(*pid, *address, connections, seconds, &headers("s")).await?);
            }
        }
        for ((name, pid, _), samples) in proxies.iter().zip(&samples) {
            println!(
                "{connections:>5} connections, {name:>5}: {} µs a request, peak {:.1} MiB",
                spread(samples, 1),
                peak_mib_of(*pid)?
            );
        }
        println!(
            "{connections:>5} connections,  Berm: {:.1} MiB more than before its first request",
            peak_mib_of(router.process.pid())? - at_rest
        );
        let ratios = Vec::from_iter(samples[1].iter().zip(&samples[0]).map(|(berm, nginx)| berm / nginx));
        println!("{connections:>5} connections, ratio: {}", spread(&ratios, 2));
    }

    namespace.apply(policy("nap", "lifetime", SLEEP_ON_REQUEST)).await?;
    let (mut wakes, mut added) = (Vec::new(), Vec::new());
    for name in (0..WAKES).map(|number| format!("sleeper-{number}")) {
        let (whole, own_start) = wake(&namespace, &router, &name, &headers(&name)).await?;
        wakes.push(whole);
        added.push(whole - own_start);
    }
    println!(
        "A wake takes {} ms, of which {} are beyond the pod's own start",
        spread(&wakes, 0),
        spread(&added, 0)
    );
    Ok(())
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}

/// One process, with no access log.
async fn nginx(home: &Path, name: &str, servers: &str, address: SocketAddr) -> Result<Process> {
    let (file, base) = (home.join(format!("{name}.conf")), home.join(name));
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|it| format!("{it}_temp_path {};", base.display()));
    let config = format!(
        "daemon off; master_process off; pid {}.pid; error_log stderr; events {{ worker_connections 4096; }}
         http {{ access_log off; keepalive_requests 1000000; {} {servers} }}",
        base.display(),
        temporary.concat()
    );
    std::fs::write(&file, config)?;
    let mut command = Command::new("/usr/sbin/nginx");
    command.args(["-e", "stderr", "-c"]).arg(file);
    let process = Process::spawn(command)
        .context("this benchmark needs Debian's packages: apt-get install nginx-light wrk")?;
    poll(|| async { Ok(TcpStream::connect(address).await.ok()) }).await?.context("nginx does not listen")?;
    Ok(process)
}

/// The proxy's CPU time for each request.
async fn micros_each(
    proxy: Pid,
    address: SocketAddr,
    connections: u32,
    seconds: u32,
    headers: &[String],
) -> Result<f64> {
    let mut wrk = tokio::process::Command::new("wrk");
    wrk.args([
        "-t1",
        "--timeout=30s",
        &format!("-c{connections}"),
        &format!("-d{seconds}s"),
        &format!("http://{address}/"),
    ]);
    let before = cpu_of(proxy)?;
    let output =
        wrk.args(headers.iter().flat_map(|it| ["-H", it])).output().await.context("cannot run wrk")?;
    let (used, report) = (cpu_of(proxy)? - before, String::from_utf8(output.stdout)?);
    ensure!(
        !report.contains("Non-2xx") && !report.contains("Socket errors"),
        "some requests failed:\n{report}"
    );
    let requests = report
        .lines()
        .find_map(|line| line.trim().split_once(" requests in "))
        .context("no count from wrk")?;
    Ok(millis(used) * 1000.0 / requests.0.parse::<f64>()?)
}

/// In milliseconds: from the request to its answer, and from the pod's creation to its Ready.
async fn wake(namespace: &Namespace, router: &Router, name: &str, headers: &[String]) -> Result<(f64, f64)> {
    namespace
        .apply(sandbox(name).with_annotation("berm.dev/lifetime", "suspend").with_annotation("nap", ""))
        .await?;
    namespace.wait(SANDBOX, name, |it| it.is("Suspended")).await?;
    let pods = namespace.record(POD).await?;

    let (began, mut connection, mut reply) =
        (Instant::now(), TcpStream::connect(router.address).await?, String::new());
    let request = format!("GET / HTTP/1.1\r\nConnection: close\r\n{}\r\n\r\n", headers.join("\r\n"));
    connection.write_all(request.as_bytes()).await?;
    connection.read_to_string(&mut reply).await?;
    let whole = began.elapsed();
    ensure!(reply.starts_with("HTTP/1.1 200"), "{reply}");

    let created = pods.wait(|it| it.object.name() == name).await?;
    let ready = pods.wait(|it| it.object.name() == name && it.object.is_ready()).await?;
    namespace.delete(SANDBOX, name).await?;
    namespace.wait_gone(POD, name).await?;
    Ok((millis(whole), millis(ready.at - created.at)))
}
