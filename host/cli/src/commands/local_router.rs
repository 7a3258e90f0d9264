//! The router of `berm local`, which shares the controller's process.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result};
use berm_cluster::routers::{Membership, RouterListener};
use berm_router::{LeaderAddress, Listeners, Options, Router, Token};
use clap::{Args, FromArgMatches};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::router::RouterArgs;

pub struct LocalRouter {
    pub address: SocketAddr,
    /// The controller's end.
    pub listener: RouterListener,
    router: Router,
    socket: TcpListener,
}

impl LocalRouter {
    pub async fn bind(client: kube::Client, port: u16) -> Result<LocalRouter> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let socket = socket.with_context(|| {
            format!("cannot run the router on port {port} (choose another with --router-port)")
        })?;
        let (link, secret) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, format!("{:032x}", fastrand::u128(..)));
        let leader = LeaderAddress {
            candidates: vec![link.local_addr()?.to_string()],
            token: Token::Fixed(secret.clone()),
        };

        let flags = ["router", "--authz-mode=allow-all", "--access-log=false"];
        let defaults = RouterArgs::from_arg_matches(
            &RouterArgs::augment_args(clap::Command::new("")).try_get_matches_from(flags)?,
        )?;
        let options = Options { leader: Some(leader), ..defaults.options() };
        Ok(LocalRouter {
            address: socket.local_addr()?,
            listener: RouterListener::start(link, client.clone(), Membership::Secret(secret)),
            router: Router::new(client, options, CancellationToken::new()),
            socket,
        })
    }

    pub async fn run(self) -> Result<()> {
        self.router.run(Listeners { plain: Some(self.socket), tls: None }).await
    }
}
