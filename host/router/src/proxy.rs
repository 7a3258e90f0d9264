//! Answers one request.

use std::sync::Arc;
use std::time::Duration;

use berm_core::router::Visit;
use bytes::Bytes;
use futures::future::OptionFuture;
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use http_body_util::{Either, Full};
use hyper::body::{Body, Incoming};

use crate::body::{Download, Upload};
use crate::destination::{self, Destination};
use crate::error::{self, Error};
use crate::exchange::Exchange;
use crate::server::MAX_BUFFER;
use crate::{Options, headers, reach, tunnel};

/// How many connections may turn out to be closed before a request is written to them.
const MAX_ATTEMPTS: u32 = 4;

type Answer = Response<Either<Full<Bytes>, Download>>;

pub async fn answer(exchange: Arc<Exchange>, request: Request<Incoming>) -> Answer {
    let (is_grpc, version) = (destination::is_grpc(&request), request.version());
    // With a sandbox's name, the request is for that sandbox's own `/healthz`.
    let mut response =
        if request.uri().path() == "/healthz" && !request.headers().contains_key(destination::ID) {
            error::json(StatusCode::OK, serde_json::json!({"status": "ok"})).map(Either::Left)
        } else {
            let outcome = forward(&exchange, request, is_grpc).await;
            outcome.unwrap_or_else(|error| error.into_response(is_grpc).map(Either::Left))
        };
    exchange.answered(response.status());
    let is_last = version < Version::HTTP_2 && exchange.shared.stopping.is_cancelled();
    if is_last && response.status() != StatusCode::SWITCHING_PROTOCOLS {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

async fn forward(
    exchange: &Arc<Exchange>,
    mut request: Request<Incoming>,
    is_grpc: bool,
) -> Result<Answer, Error> {
    let destination = admit(exchange, &request, is_grpc).await?;
    let (shared, sandbox) = (&exchange.shared, &destination.sandbox);
    let limit = longest_silence(&shared.options, &destination);
    let upgrade = headers::asks_for_upgrade(&request).then(|| hyper::upgrade::on(&mut request));
    headers::prepare_request(&mut request, &exchange.client, is_grpc, upgrade.is_some());
    let mut request = request.map(|body| Upload::new(body, exchange.clone()));

    let mut attempts = 0;
    let (mut response, backend) = loop {
        attempts += 1;
        let mut backend = reach::connect(exchange, &destination).await?;
        headers::address_request(&mut request, &backend, &destination, exchange.began.elapsed())?;
        // The time that it was held does not count as silence.
        exchange.saw_bytes();
        let silence = OptionFuture::from(limit.map(|limit| exchange.silence(limit)));
        let mut error = tokio::select! {
            biased;
            sent = backend.send(request) => match sent {
                Ok(response) => break (response, backend),
                Err(error) => error,
            },
            Some(()) = silence => return Err(shared.metrics.failed(Error::timed_out(sandbox), sandbox)),
        };
        // The connection had closed before any of it was written. A request is never sent twice.
        request = match error.take_message() {
            Some(unsent) if attempts < MAX_ATTEMPTS => unsent,
            _ => return Err(shared.metrics.failed(Upload::explain(error.into_error(), sandbox), sandbox)),
        };
    };

    exchange.saw_bytes();
    let upgrade = upgrade.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
    headers::prepare_response(&mut response, upgrade.is_some());
    if let Some(client) = upgrade {
        tunnel::start(exchange.clone(), client, hyper::upgrade::on(&mut response));
    }
    Ok(response.map(|body| Either::Right(Download::new(body, exchange.clone(), backend, limit))))
}

/// Nothing before this wakes a sandbox, or says whether one exists.
async fn admit(
    exchange: &Exchange,
    request: &Request<Incoming>,
    is_grpc: bool,
) -> Result<Destination, Error> {
    let shared = &exchange.shared;
    if shared.metrics.in_flight.get() > shared.options.max_connections.into() {
        return Err(Error::unavailable("overloaded", "Too many requests are open."));
    } else if headers::size(request.headers()) > MAX_BUFFER as usize {
        let detail = format!("The headers may have at most {MAX_BUFFER} bytes.");
        return Err(Error::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "too-large", detail));
    } else if request.method() == Method::CONNECT {
        return Err(Error::new(StatusCode::METHOD_NOT_ALLOWED, "bad-request", "CONNECT is not forwarded."));
    }
    let destination = Destination::of(request.headers(), is_grpc)?;
    let allowed = shared.authorizer.check(request.headers(), &destination.sandbox).await;
    shared.metrics.decided(allowed.is_ok());
    allowed?;
    if let Some(limit) = shared.options.max_request_body.filter(|it| request.body().size_hint().lower() > *it)
    {
        return Err(Error::too_large(limit));
    }
    exchange.set_visit(Visit::new(destination.sandbox.clone(), destination.port));
    Ok(destination)
}

fn longest_silence(options: &Options, destination: &Destination) -> Option<Duration> {
    let most = options.max_proxy_timeout.max(options.proxy_timeout);
    match destination.is_grpc {
        true => options.grpc_proxy_timeout,
        false => Some(destination.timeout.map_or(options.proxy_timeout, |asked| asked.min(most))),
    }
}
