//! The router's own answers.

use berm_core::router::Refusal;
use berm_core::view::Key;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::Full;

/// Tells these from the sandbox's answers, which never have it.
pub const ERROR: HeaderName = HeaderName::from_static("x-berm-error");

#[derive(Debug, PartialEq)]
pub struct Error {
    pub status: StatusCode,
    pub reason: &'static str,
    /// ASCII, and nothing of the caller's but names that were checked.
    pub detail: String,
}

impl Error {
    pub fn new(status: StatusCode, reason: &'static str, detail: impl Into<String>) -> Error {
        Error { status, reason, detail: detail.into() }
    }

    pub fn bad_request(detail: &str) -> Error {
        Error::new(StatusCode::BAD_REQUEST, "bad-request", detail)
    }

    /// 503 always means that the request was not sent, and may be tried again.
    pub fn unavailable(reason: &'static str, detail: impl Into<String>) -> Error {
        Error::new(StatusCode::SERVICE_UNAVAILABLE, reason, detail)
    }

    pub fn too_large(limit: u64) -> Error {
        Error::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too-large",
            format!("The body may have at most {limit} bytes."),
        )
    }

    pub fn bad_gateway(reason: &'static str, sandbox: &Key) -> Error {
        let detail = format!("Could not connect to the backend sandbox: {}", sandbox.name);
        Error::new(StatusCode::BAD_GATEWAY, reason, detail)
    }

    pub fn timed_out(sandbox: &Key) -> Error {
        let detail = format!("Timed out waiting for the backend sandbox: {}", sandbox.name);
        Error::new(StatusCode::GATEWAY_TIMEOUT, "timeout", detail)
    }

    pub fn refused(refusal: Refusal, Key { namespace, name }: &Key) -> Error {
        use Refusal::*;
        let status = match refusal {
            Unknown | Unclaimed => StatusCode::NOT_FOUND,
            Expired => StatusCode::GONE,
            Suspended | RolledBack | Finished | Invalid => StatusCode::CONFLICT,
            HostNetwork => StatusCode::FORBIDDEN,
            TooManyHeld => StatusCode::SERVICE_UNAVAILABLE,
        };
        Error::new(
            status,
            refusal.name(),
            format!("The sandbox {namespace}/{name} {}.", refusal.explanation()),
        )
    }

    pub fn into_response(self, is_grpc: bool) -> Response<Full<Bytes>> {
        let mut response = if is_grpc {
            self.as_grpc()
        } else {
            json(self.status, serde_json::json!({"detail": self.detail}))
        };
        let headers = response.headers_mut();
        headers.insert(ERROR, HeaderValue::from_static(self.reason));
        match self.status {
            StatusCode::SERVICE_UNAVAILABLE => headers.insert(RETRY_AFTER, 1.into()),
            StatusCode::UNAUTHORIZED => headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => None,
        };
        response
    }

    /// What gRPC calls a response of trailers only.
    fn as_grpc(&self) -> Response<Full<Bytes>> {
        let code = match self.status.as_u16() {
            400 => 3,        // INVALID_ARGUMENT
            401 => 16,       // UNAUTHENTICATED
            403 => 7,        // PERMISSION_DENIED
            404 => 5,        // NOT_FOUND
            409 | 410 => 9,  // FAILED_PRECONDITION
            413 => 8,        // RESOURCE_EXHAUSTED
            502 | 503 => 14, // UNAVAILABLE
            504 => 4,        // DEADLINE_EXCEEDED
            _ => 13,         // INTERNAL
        };
        let mut response = Response::new(Full::default());
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert("grpc-status", code.into());
        headers.extend(
            HeaderValue::from_str(&self.detail).map(|it| (HeaderName::from_static("grpc-message"), it)),
        );
        response
    }
}

pub fn json(status: StatusCode, body: serde_json::Value) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
