//! A server on each pod's address. It dies, with its connections, the moment that its pod's deletion begins.

use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener as Reservation};
use std::sync::Arc;
use std::time::Duration;

use berm_harness::prelude::*;
use berm_harness::{Namespace, PATIENCE};
use futures::StreamExt;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, watcher};
use kube::{Api, ResourceExt};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

pub struct Servers {
    pub port: u16,
    state: Arc<State>,
    /// Other processes' simulated pods have the same addresses, so the port must be this one's alone.
    _reservation: Reservation,
    _task: JoinSet<()>,
}

#[derive(Default)]
struct State {
    /// Each request as it arrived.
    requests: watch::Sender<Vec<Value>>,
    /// While it is set, `/wait` gets no answer and `/busy` gets a 200.
    is_busy: watch::Sender<bool>,
}

impl Servers {
    pub async fn start(namespace: &Namespace) -> Result<Servers> {
        let reservation = Reservation::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (port, state, mut task) =
            (reservation.local_addr()?.port(), Arc::<State>::default(), JoinSet::new());
        task.spawn(follow(Api::namespaced(namespace.client(), namespace.name()), port, state.clone()));
        Ok(Servers { port, state, _reservation: reservation, _task: task })
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.requests.borrow().clone()
    }

    pub async fn received(&self, path: &str, times: usize) -> Result<()> {
        let (mut requests, is_it) = (self.state.requests.subscribe(), |it: &&Value| it["uri"] == path);
        tokio::time::timeout(PATIENCE, requests.wait_for(|all| all.iter().filter(is_it).count() >= times))
            .await??;
        Ok(())
    }

    pub fn set_busy(&self, is_busy: bool) {
        self.state.is_busy.send_replace(is_busy);
    }
}

async fn follow(pods: Api<Pod>, port: u16, state: Arc<State>) {
    let (mut events, mut servers) = (watcher(pods, <_>::default()).default_backoff().boxed(), HashMap::new());
    while let Some(event) = events.next().await {
        let (pod, is_gone) = match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => (pod, false),
            Ok(watcher::Event::Delete(pod)) => (pod, true),
            _ => continue,
        };
        let (uid, address) = (pod.uid().unwrap_or_default(), pod.status.and_then(|it| it.pod_ip));
        if is_gone || pod.metadata.deletion_timestamp.is_some() {
            servers.remove(&uid);
        } else if let Some(address) = address.filter(|_| !servers.contains_key(&uid))
            && let Ok(listener) = TcpListener::bind((address, port)).await
        {
            let server: &mut JoinSet<()> = servers.entry(uid.clone()).or_default();
            server.spawn(accept_all(listener, uid, state.clone()));
        }
    }
}

async fn accept_all(listener: TcpListener, pod: String, state: Arc<State>) {
    let mut connections = JoinSet::new();
    while let Ok((connection, _)) = listener.accept().await {
        let (pod, state) = (pod.clone(), state.clone());
        let service = service_fn(move |request| answer(request, pod.clone(), state.clone()));
        connections.spawn(
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(connection), service),
        );
    }
}

async fn answer(request: Request<Incoming>, pod: String, state: Arc<State>) -> Result<Response<Full<Bytes>>> {
    let (head, mut body) = request.into_parts();
    let headers = head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().ok()));
    let mut seen = json!({"pod": pod, "method": head.method.as_str(), "uri": head.uri.to_string(), "headers": Value::from_iter(headers)});
    state.requests.send_modify(|all| all.push(seen.clone()));
    let mut bytes = 0;
    while let Some(frame) = body.frame().await {
        bytes += frame?.data_ref().map_or(0, Bytes::len);
    }
    seen["bytes"] = bytes.into();
    let mut response = Response::builder().header("x-berm-error", "forged");
    match head.uri.path() {
        "/wait" => drop(state.is_busy.subscribe().wait_for(|is_busy| !is_busy).await?),
        "/work" => tokio::time::sleep(Duration::from_millis(20)).await,
        "/busy" if !*state.is_busy.borrow() => response = response.status(StatusCode::NO_CONTENT),
        _ => {}
    }
    Ok(response.body(seen.to_string().into())?)
}
