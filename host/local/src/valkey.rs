//! A session store on loopback.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Error, Result, bail};

use crate::control_plane::{PORT_ATTEMPTS, STEP_TIMEOUT, lost_a_port, until};
use crate::credentials::{Authority, CA_CERT, SERVER_CERT, SERVER_KEY};
use crate::program::Program;
use crate::{ScratchDir, Tools};

/// How to start [`Valkey`].
#[derive(Clone, Debug, Default)]
pub struct ValkeyOptions {
    /// It shows in the process list, so it is only good for tests.
    pub password: Option<String>,
    /// Whether to serve TLS too, on a second port.
    pub tls: bool,
}

/// A running `valkey-server` that saves nothing. It ends when this is dropped or this process ends.
pub struct Valkey {
    program: Program,
    address: SocketAddr,
    tls_address: Option<SocketAddr>,
    /// Declared last, so that it is removed after the program has gone.
    dir: ScratchDir,
}

impl Valkey {
    /// Returns once it accepts connections. The program is found as [`Tools`](crate::Tools) are.
    pub async fn start(options: ValkeyOptions) -> Result<Self> {
        let program = Tools::find_other("valkey-server")?;
        for _ in 1..PORT_ATTEMPTS {
            match Self::start_once(&program, &options).await {
                Err(error) if lost_a_port(&error) => tracing::debug!("A port was taken; choosing another"),
                outcome => return outcome,
            }
        }
        Self::start_once(&program, &options).await
    }

    async fn start_once(program: &Path, options: &ValkeyOptions) -> Result<Self> {
        let dir = ScratchDir::new("berm-valkey-")?;
        let (address, second) = free_addresses()?;
        let tls_address = options.tls.then_some(second);

        let mut command = Command::new(program);
        command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
        if let Some(password) = &options.password {
            command.args(["--requirepass", password]);
        }
        if let Some(address) = tls_address {
            Authority::create(dir.path(), address.port())?;
            command.args(["--tls-port", &address.port().to_string(), "--tls-auth-clients", "no"]);
            command.args(["--tls-cert-file", SERVER_CERT, "--tls-key-file", SERVER_KEY]);
        }
        let program = Program::start("valkey-server", command, dir.path())?;

        // The log and not a connection, which whoever took the port would accept too.
        let is_ready = || async { program.log().contains("Ready to accept connections") };
        tokio::select! {
            error = program.exited() => return Err(error),
            () = until(is_ready) => {}
            () = tokio::time::sleep(STEP_TIMEOUT) => {
                bail!("gave up waiting for Valkey after {STEP_TIMEOUT:?}.\n{}", program.log_tail())
            }
        }
        Ok(Self { program, address, tls_address, dir })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// The `rediss` URL, and the file with the authority that a client must trust.
    pub fn tls(&self) -> Option<(String, PathBuf)> {
        Some((format!("rediss://{}", self.tls_address?), self.dir.path().join(CA_CERT)))
    }

    /// Resolves if the program dies, with the end of its log.
    pub async fn exited(&self) -> Error {
        self.program.exited().await
    }
}

/// Two that were free a moment ago.
fn free_addresses() -> Result<(SocketAddr, SocketAddr)> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (first, second) = (bind()?, bind()?);
    Ok((first.local_addr()?, second.local_addr()?))
}
