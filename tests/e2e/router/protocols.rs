//! Real gRPC, WebSocket and TLS clients. Their steps are in tests/sdk.

use berm_harness::prelude::*;
use berm_harness::python;
use tempfile::TempDir;

use super::Rig;
use crate::kubectl::{command, run};

#[tokio::test]
async fn grpc_and_websockets_pass_in_the_clear_and_over_tls() -> Result<()> {
    let files = TempDir::new()?;
    let path = |name: &str| files.path().join(name).to_string_lossy().into_owned();
    for prefix in ["", "next-"] {
        let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
        std::fs::write(path(&format!("{prefix}tls.crt")), made.cert.pem())?;
        std::fs::write(path(&format!("{prefix}tls.key")), made.signing_key.serialize_pem())?;
    }
    let (rig, router) = Rig::with_router(|it| {
        it.flag("--https-bind-address", "127.0.0.1:0")
            .flag("--tls-cert-file", &path("tls.crt"))
            .flag("--tls-key-file", &path("tls.key"))
            .flag("--proxy-timeout", "1s")
    })
    .await?;

    let mut clients = command(&rig.cluster, python()?);
    clients.env("ROUTER", router.address.to_string()).env("CERTIFICATES", files.path());
    clients.env("TLS_ROUTER", router.process.address_of("requests over TLS").await?.to_string());
    clients.env("NAMESPACE", rig.name()).env("POD_IP", rig.get(POD, "s").await?.text("/status/podIP"));
    run(clients.args(["-I", "tests/sdk/test_protocols.py"])).await
}
