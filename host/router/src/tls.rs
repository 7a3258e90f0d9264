//! The router's certificate, which is read again when its files change.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::{Shared, lock};

const READ_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Certificate {
    chain_file: PathBuf,
    key_file: PathBuf,
    current: Arc<Mutex<Arc<CertifiedKey>>>,
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum algorithms, but it is what the Kubernetes client uses"
)]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn read(chain_file: &Path, key_file: &Path) -> Result<CertifiedKey> {
    let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect);
    let chain = chain.with_context(|| format!("cannot read certificates from {}", chain_file.display()))?;
    let key = PrivateKeyDer::from_pem_file(key_file);
    let key = key.with_context(|| format!("cannot read a private key from {}", key_file.display()))?;
    CertifiedKey::from_der(chain, key, &provider()).with_context(|| {
        format!("{} is not the key of a certificate in {}", key_file.display(), chain_file.display())
    })
}

impl Certificate {
    pub fn load(chain_file: PathBuf, key_file: PathBuf) -> Result<Certificate> {
        let current = Arc::new(Mutex::new(read(&chain_file, &key_file)?.into()));
        Ok(Certificate { chain_file, key_file, current })
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor> {
        let mut config = ServerConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(self.clone()));
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Arc::new(config).into())
    }

    /// Files that cannot be used leave the last good certificate in force.
    pub(crate) async fn keep_current(self, shared: Arc<Shared>) {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(READ_EVERY).await;
            let outcome = read(&self.chain_file, &self.key_file);
            let has_failed_before = std::mem::replace(&mut was_failing, outcome.is_err());
            match outcome {
                Ok(new) if new.cert != lock(&self.current).cert => {
                    *lock(&self.current) = new.into();
                    tracing::info!("Took a new certificate");
                    shared.metrics.reloaded("success");
                }
                Err(error) if !has_failed_before => {
                    tracing::warn!("Keeping the last certificate: {error:#}");
                    shared.metrics.reloaded("failure");
                }
                _ => {}
            }
        }
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(lock(&self.current).clone())
    }
}
