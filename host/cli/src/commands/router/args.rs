//! The flags of `berm router`. One that means the same as one of upstream's has the same name.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use berm_core::router::HoldLimits;
use berm_core::view::Namespaces;
use berm_router::{Authz, AuthzMode, Certificate, LeaderAddress, Options, Token};
use clap::{Args, ValueEnum, value_parser};

use crate::args::go_syntax::go_boolean;
use crate::args::values::{self, BindAddress};
use crate::logging::Logging;

/// Under `rbac`, unless a flag names others.
const AUDIENCE: &str = "berm.dev/router";

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Mode {
    /// A token for the router's audience, whose owner may create sandboxes/proxy for that Sandbox
    Rbac,
    /// Any valid token reaches any sandbox
    Tokenreview,
    /// Whoever can connect reaches any sandbox. The SDKs' default tunnel needs this
    AllowAll,
}

#[derive(Debug, Args)]
#[command(args_override_self = true, mut_args = go_boolean)]
pub struct RouterArgs {
    /// Who may reach a sandbox
    #[arg(long, value_name = "MODE")]
    authz_mode: Mode,

    /// Report to whichever replica of the controller leads, at these addresses. Without it, no request wakes a
    /// sandbox
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',', value_parser = values::host_and_port, action = clap::ArgAction::Set)]
    controller: Vec<String>,

    /// This pod's token for the audience berm.dev/controller
    #[arg(long, value_name = "FILE", default_value = "/var/run/secrets/berm.dev/token")]
    controller_token_file: PathBuf,

    /// Connect through this kubeconfig, whatever KUBECONFIG says
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<OsString>,

    /// Reach only the sandboxes of this namespace, or of several with commas between them [default: all]
    #[arg(long, visible_alias = "cache-namespace", value_name = "NAME", value_parser = values::namespaces)]
    namespace: Option<Namespaces>,

    /// Take requests here. Port 0 picks a free port, and a lone 0 serves nothing
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub http_bind_address: BindAddress,

    /// Take requests over TLS here
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    pub https_bind_address: BindAddress,

    /// The certificate chain for that, in PEM. It is read again when it changes
    #[arg(long, value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,

    /// Its private key
    #[arg(long, value_name = "FILE")]
    tls_key_file: Option<PathBuf>,

    /// Serve /healthz and /readyz here
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    pub health_probe_bind_address: BindAddress,

    /// Serve /metrics here
    #[arg(long, value_name = "ADDRESS", default_value = ":9090")]
    pub metrics_bind_address: BindAddress,

    /// How long a request may wait for its sandbox to start or wake
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = timeout)]
    hold_timeout: Duration,

    /// How many requests may wait at once
    #[arg(long, value_name = "COUNT", default_value = "2000")]
    max_held_requests: u32,

    /// How many of those may be for one sandbox
    #[arg(long, value_name = "COUNT", default_value = "100")]
    max_held_requests_per_sandbox: u32,

    /// How many connections may be open, and how many requests
    #[arg(long, value_name = "COUNT", default_value = "5000", value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,

    /// How long a request may go without a byte in either direction, unless X-Sandbox-Timeout says otherwise
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = timeout)]
    proxy_timeout: Duration,

    /// The most that X-Sandbox-Timeout may ask for
    #[arg(long, value_name = "DURATION", default_value = "6h", value_parser = timeout)]
    max_proxy_timeout: Duration,

    /// How long a gRPC call may go without a byte. 0 is for ever
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = values::duration)]
    grpc_proxy_timeout: Duration,

    /// The most that a request's body may have. 0 is no limit
    #[arg(long, value_name = "BYTES", default_value = "0")]
    max_request_body_bytes: u64,

    /// After SIGTERM, how long it still accepts connections
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = values::duration)]
    shutdown_delay: Duration,

    /// After that, how long open requests and WebSockets may take
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = values::duration)]
    shutdown_timeout: Duration,

    /// A token must be for one of these [default: berm.dev/router under rbac, else the API server]
    #[arg(long, value_name = "AUDIENCES", value_delimiter = ',', action = clap::ArgAction::Set)]
    authz_tokenreview_audiences: Vec<String>,

    /// Under tokenreview, refuse a request that has no token
    #[arg(long)]
    authz_tokenreview_require_token: bool,

    /// How long an answer of the API server's is kept
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = values::duration)]
    authz_tokenreview_ttl: Duration,

    /// How many are kept
    #[arg(long, value_name = "COUNT", default_value = "2048")]
    authz_tokenreview_cache_size: NonZeroUsize,

    /// Log a line for each request
    #[arg(long, default_value = "true")]
    access_log: bool,

    #[command(flatten)]
    pub logging: Logging,

    /// The names of the flags on the command line.
    #[arg(skip)]
    pub given: Vec<String>,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    Some(values::positive_duration(text)?)
        .filter(|it| *it <= Duration::from_hours(24 * 365))
        .ok_or("it must be at most a year")
}

impl RouterArgs {
    pub fn options(&self) -> Options {
        let audiences =
            self.authz_tokenreview_audiences.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
        let mut audiences = Vec::from_iter(audiences.map(String::from));
        let mode = match self.authz_mode {
            Mode::AllowAll => AuthzMode::AllowAll,
            Mode::Tokenreview => {
                AuthzMode::TokenReview { require_token: self.authz_tokenreview_require_token }
            }
            Mode::Rbac => {
                audiences.extend(audiences.is_empty().then(|| AUDIENCE.into()));
                AuthzMode::Rbac
            }
        };
        let token = Token::File(self.controller_token_file.clone());
        Options {
            namespaces: self.namespace.clone().unwrap_or_default(),
            authz: Authz {
                mode,
                audiences,
                ttl: self.authz_tokenreview_ttl,
                cache_size: self.authz_tokenreview_cache_size,
            },
            leader: (!self.controller.is_empty())
                .then(|| LeaderAddress { candidates: self.controller.clone(), token }),
            hold_timeout: self.hold_timeout,
            hold_limits: HoldLimits {
                in_all: self.max_held_requests,
                per_sandbox: self.max_held_requests_per_sandbox,
            },
            proxy_timeout: self.proxy_timeout,
            max_proxy_timeout: self.max_proxy_timeout,
            grpc_proxy_timeout: Some(self.grpc_proxy_timeout).filter(|it| !it.is_zero()),
            max_request_body: Some(self.max_request_body_bytes).filter(|it| *it > 0),
            max_connections: self.max_connections,
            shutdown_delay: self.shutdown_delay,
            shutdown_timeout: self.shutdown_timeout,
            access_log: self.access_log,
        }
    }

    /// None unless it serves TLS.
    pub fn certificate(&self) -> Result<Option<Certificate>> {
        let files = self.tls_cert_file.clone().zip(self.tls_key_file.clone());
        if self.https_bind_address == BindAddress::Off {
            anyhow::ensure!(files.is_none(), "--tls-cert-file is of no use without --https-bind-address");
            anyhow::ensure!(
                self.http_bind_address != BindAddress::Off,
                "both --http-bind-address and --https-bind-address are off"
            );
            return Ok(None);
        }
        let (chain, key) = files.context("--https-bind-address needs --tls-cert-file and --tls-key-file")?;
        Certificate::load(chain, key).map(Some)
    }
}
