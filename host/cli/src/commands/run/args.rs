//! The flags of `berm run`. One that means the same as one of upstream's has the same name.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use berm_cluster::preflight::Scope;
use berm_cluster::routers::{Membership, RouterListener};
use berm_cluster::{Connection, SessionStore};
use berm_core::Digest;
use berm_core::view::Namespaces;
use clap::Args;

use super::upstream;
use crate::args::go_syntax::go_boolean;
use crate::args::values::{self, BindAddress};
use crate::args::{PluginArgs, Tuning};
use crate::logging::Logging;
use crate::{endpoints, settings};

#[derive(Debug, Args)]
#[command(args_override_self = true, mut_args = go_boolean)]
pub struct RunArgs {
    /// Print what the controller would change, write nothing, and exit
    #[arg(long)]
    pub dry_run: bool,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<OsString>,

    /// Serve only this namespace, or several with commas between them [default: all]
    #[arg(long, value_name = "NAME", value_parser = values::namespaces)]
    pub namespace: Option<Namespaces>,

    /// Read policy ConfigMaps from this namespace [default: the controller's own]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub policy_namespace: Option<String>,

    /// Act only while holding the leader Lease
    #[arg(long, default_value = "true")]
    pub leader_elect: bool,

    /// Keep the leader Lease in this namespace [default: the controller's own]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub leader_election_namespace: Option<String>,

    /// Serve /metrics here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub metrics_bind_address: BindAddress,

    /// Serve /healthz and /readyz here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub health_probe_bind_address: BindAddress,

    /// Take the pods of this ServiceAccount for routers: hear their activity, and put no sandbox to sleep
    /// until each has confirmed
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = values::service_account)]
    pub router_service_account: Option<(String, String)>,

    /// Listen for those routers here
    #[arg(long, value_name = "ADDRESS", default_value = ":8082", requires = "router_service_account")]
    pub router_bind_address: BindAddress,

    /// Keep session records in this Valkey or Redis: redis://HOST[:PORT], or rediss:// for TLS.
    /// The password comes from BERM_SESSION_STORE_PASSWORD
    // Checked later, since clap would quote a bad URL with any password in it.
    #[arg(long, value_name = "URL")]
    pub session_store: Option<String>,

    /// Tell this cluster's session records from others' by this name [default: by its certificate authority]
    #[arg(long, value_name = "NAME")]
    pub session_cluster_name: Option<String>,

    /// Read the ConfigMap agent-sandbox-config from this namespace [default: that of the policies]
    #[arg(long, value_name = "NAME", value_parser = values::namespace)]
    pub config_namespace: Option<String>,

    /// Where agent-sandbox-config is mounted, if it is
    #[arg(long, value_name = "DIRECTORY", default_value = "/etc/sandbox-config")]
    pub config_dir: Option<PathBuf>,

    /// Append each policy decision to this file as a JSON line, for `berm policy replay`. - is standard output
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,

    /// Send spans for the claims and Sandboxes that carry a trace annotation, by OTLP over HTTP to
    /// OTEL_EXPORTER_OTLP_ENDPOINT
    #[arg(long)]
    pub enable_tracing: bool,

    /// Print the version and exit
    #[arg(long)]
    pub version: bool,

    #[command(flatten)]
    pub tuning: Tuning,

    #[command(flatten)]
    pub logging: Logging,

    #[command(flatten)]
    pub plugins: PluginArgs,

    /// The names of the flags on the command line.
    #[arg(skip)]
    pub given: BTreeSet<String>,
}

impl RunArgs {
    /// `own_namespace` is the pod's, or that of the kubeconfig's context.
    pub fn scope(&self, own_namespace: &str) -> Scope {
        let given = |flag: &Option<String>| flag.clone().filter(|name| !name.is_empty());
        let or_own = |flag| given(flag).unwrap_or_else(|| own_namespace.to_owned());
        Scope {
            namespaces: self.namespace.clone().unwrap_or_default(),
            policy_namespace: or_own(&self.policy_namespace),
            lease_namespace: self.leader_elect.then(|| or_own(&self.leader_election_namespace)),
            extensions: self.tuning.extensions,
            read_only: self.dry_run,
        }
    }

    /// The flags that were given and do nothing here, each with the reason.
    pub fn ignored(&self) -> impl Iterator<Item = (&str, &'static str)> {
        upstream::UNUSED.among(&self.given)
    }

    /// The tuning flags, with what `agent-sandbox-config` sets.
    pub async fn load_tuning(&self, client: &kube::Client, scope: &Scope) -> Result<Tuning> {
        let namespace = self.config_namespace.as_deref().filter(|name| !name.is_empty());
        let namespace = namespace.unwrap_or(&scope.policy_namespace);
        settings::tuning(client, namespace, self.config_dir.as_deref(), &self.tuning, &self.given).await
    }

    pub async fn router_listener(&self, connection: &Connection) -> Result<Option<RouterListener>> {
        let Some((namespace, name)) = self.router_service_account.clone() else { return Ok(None) };
        let socket = endpoints::bind("routers", &self.router_bind_address, "--router-bind-address").await?;
        let socket = socket.context("--router-service-account needs a --router-bind-address")?;
        Ok(Some(RouterListener::start(
            socket,
            connection.client.clone(),
            Membership::ServiceAccount { namespace, name },
        )))
    }

    pub fn session_store(&self, connection: &Connection) -> Result<Option<SessionStore>> {
        let Some(url) = self.session_store.as_deref().filter(|url| !url.is_empty()) else { return Ok(None) };
        // A Secret made from a file often ends in a newline.
        let password = std::env::var("BERM_SESSION_STORE_PASSWORD").unwrap_or_default();
        let password = Some(password.trim_end_matches(['\r', '\n'])).filter(|password| !password.is_empty());
        let name = self.session_cluster_name.as_deref().filter(|name| !name.is_empty());
        let cluster = name.map_or(connection.cluster, |name| Digest::EMPTY.and(name));
        SessionStore::new(url, password, cluster).map(Some).context("--session-store is malformed")
    }
}
