//! Keeps one worker for each pod, and hands out addresses.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::Event;
use kube::{Client, ResourceExt};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

use super::plan::Labels;
use super::worker::Worker;

/// Each request in flight needs its own connection, and each connection a TLS handshake.
const CONCURRENT_WRITES: usize = 32;

pub struct Workers {
    client: Client,
    write_slots: Arc<Semaphore>,
    node_labels: watch::Sender<Labels>,
    /// By UID. A worker ends when its sender is dropped.
    pods: HashMap<String, watch::Sender<Pod>>,
    tasks: JoinSet<()>,
    listing: Vec<Pod>,
    /// Set if commands are run.
    home: Option<Arc<Path>>,
    /// Addresses are never reused.
    last_ip: Ipv4Addr,
}

impl Workers {
    pub fn new(client: Client, node_labels: Labels, home: Option<&Path>) -> Self {
        // Processes listen on these, so two such nodes on one machine should not hand out the same.
        let network = if home.is_some() { 2 + (std::process::id() % 200) as u8 } else { 1 };
        Self {
            client,
            write_slots: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
            node_labels: watch::Sender::new(node_labels),
            pods: HashMap::new(),
            tasks: JoinSet::new(),
            listing: Vec::new(),
            home: home.map(Arc::from),
            last_ip: Ipv4Addr::new(127, network, 0, 0),
        }
    }

    pub fn relabel(&self, node_labels: Labels) {
        self.node_labels.send_replace(node_labels);
    }

    pub fn observe(&mut self, event: Event<Pod>) {
        match event {
            Event::Apply(pod) => self.deliver(pod),
            Event::Delete(pod) => drop(self.pods.remove(&uid(&pod))),
            Event::Init => self.listing.clear(),
            Event::InitApply(pod) => self.listing.push(pod),
            Event::InitDone => self.adopt_listing(),
        }
        while self.tasks.try_join_next().is_some() {}
    }

    fn adopt_listing(&mut self) {
        let listing = std::mem::take(&mut self.listing);
        let listed: HashSet<_> = listing.iter().map(uid).collect();
        self.pods.retain(|uid, _| listed.contains(uid));
        self.last_ip = listing.iter().filter_map(reported_ip).fold(self.last_ip, Ord::max);
        listing.into_iter().for_each(|pod| self.deliver(pod));
    }

    fn deliver(&mut self, pod: Pod) {
        if let Some(worker) = self.pods.get(&uid(&pod)) {
            worker.send_replace(pod);
            return;
        }
        let ip = reported_ip(&pod).unwrap_or_else(|| {
            self.last_ip = Ipv4Addr::from_bits(self.last_ip.to_bits() + 1);
            self.last_ip
        });
        let updates = self.pods.entry(uid(&pod)).or_insert(watch::Sender::new(pod)).subscribe();
        let worker = Worker {
            client: self.client.clone(),
            write_slots: self.write_slots.clone(),
            node_labels: self.node_labels.subscribe(),
            updates,
            ip,
            home: self.home.clone(),
            commands: <_>::default(),
        };
        self.tasks.spawn(worker.run());
    }
}

fn uid(pod: &Pod) -> String {
    pod.uid().unwrap_or_default()
}

fn reported_ip(pod: &Pod) -> Option<Ipv4Addr> {
    pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok().filter(Ipv4Addr::is_loopback)
}
