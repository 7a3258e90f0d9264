use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use berm_harness::PATIENCE;
use berm_harness::prelude::*;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::BERM;
use crate::policies::enforce;
use crate::support::*;

const TRACE_CONTEXT: &str = "opentelemetry.io/trace-context";

/// An OTLP/HTTP receiver: its URL, and the spans so far.
async fn collector() -> Result<(String, watch::Receiver<Vec<Span>>)> {
    let (listener, (received, spans)) = (TcpListener::bind("127.0.0.1:0").await?, watch::channel(Vec::new()));
    let url = format!("http://{}", listener.local_addr()?);
    let receive = move |body: Bytes| async move {
        let batch = ExportTraceServiceRequest::decode(body).expect("Berm sends protobuf").resource_spans;
        let batch = batch.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
        received.send_modify(|spans| spans.extend(batch));
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(receive))).into_future());
    Ok((url, spans))
}

#[tokio::test]
async fn a_claims_trace_goes_on_through_its_writes_and_each_plugin_call() -> Result<()> {
    let (url, mut spans) = collector().await?;
    let test = Test::start_with(BERM, |launch| {
        launch
            .switch("--enable-tracing")
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &url)
            .env("OTEL_BSP_SCHEDULE_DELAY", "100")
    })
    .await?;
    enforce(&test, policy("settle", "snapshot", "plugin: builtin:settle")).await?;
    warm_pool(&test, "p", 2).await?;
    serve(
        &test,
        CLAIM,
        claim("garbled", "p").with_annotation(TRACE_CONTEXT, r#"{"traceparent": "nonsense"}"#),
    )
    .await?;
    let headers = json!({"traceparent": format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8))});
    serve(&test, CLAIM, claim("traced", "p").with_annotation(TRACE_CONTEXT, &headers.to_string())).await?;

    let expected = ["edit Sandbox", "policy snapshot", "set-status SandboxClaim", "serve SandboxClaim"];
    let has_all = |spans: &Vec<Span>| expected.iter().all(|name| spans.iter().any(|span| span.name == *name));
    let spans = timeout(PATIENCE, spans.wait_for(has_all)).await??.clone();
    for span in &spans {
        assert_eq!(
            (&span.trace_id[..], &span.parent_span_id[..]),
            (&[0xab; 16][..], &[0xcd; 8][..]),
            "{span:?}"
        );
        assert!(span.start_time_unix_nano <= span.end_time_unix_nano);
    }
    let call = spans.iter().find(|span| span.name == "policy snapshot");
    assert_mentions(&format!("{call:?}"), &["berm.policy", "settle", "accept"]);
    test.berm.stop().await
}
