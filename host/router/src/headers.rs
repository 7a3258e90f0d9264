//! What changes in the head of a request or a response. The path and query never do.

use std::time::Duration;

use http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_LENGTH, COOKIE, EXPECT, FORWARDED, HOST, ORIGIN, PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION, TE, TRANSFER_ENCODING, UPGRADE,
};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, Uri, Version};

use crate::backends::Backend;
use crate::client::Client;
use crate::destination::{Destination, GRPC_TIMEOUT};
use crate::error::{ERROR, Error};

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
const HOP_BY_HOP: [HeaderName; 7] = [
    CONNECTION,
    TE,
    UPGRADE,
    PROXY_AUTHENTICATE,
    PROXY_AUTHORIZATION,
    HeaderName::from_static("keep-alive"),
    HeaderName::from_static("proxy-connection"),
];
/// `grpc-timeout` takes eight digits.
const MAX_GRPC_MILLIS: u128 = 99_999_999;

fn connection_options(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let values = headers.get_all(CONNECTION).iter().filter_map(|it| it.to_str().ok());
    values.flat_map(|it| it.split(',')).map(str::trim)
}

/// hyper's parsed head points into its read buffer, and while that lasts it needs a second one.
pub fn release_read_buffer<B>(request: &mut Request<B>) {
    for value in request.headers_mut().values_mut() {
        HeaderValue::from_bytes(value.as_bytes()).into_iter().for_each(|copy| *value = copy);
    }
    if let Some(Ok(copy)) = request
        .uri()
        .path_and_query()
        .filter(|_| request.uri().host().is_none())
        .map(|it| it.as_str().parse())
    {
        *request.uri_mut() = copy;
    }
}

/// hyper stops reading only somewhat past its limit.
pub fn size(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum()
}

pub fn asks_for_upgrade<B>(request: &Request<B>) -> bool {
    request.version() == Version::HTTP_11
        && request.headers().contains_key(UPGRADE)
        && connection_options(request.headers()).any(|it| it.eq_ignore_ascii_case("upgrade"))
}

/// Returns whether the body was chunked.
fn remove_hop_by_hop(headers: &mut HeaderMap, is_upgrade: bool) -> bool {
    let is_chunked = headers.remove(TRANSFER_ENCODING).is_some();
    if is_chunked {
        headers.remove(CONTENT_LENGTH);
    }
    let protocol = is_upgrade.then(|| headers.get(UPGRADE).cloned()).flatten();
    let named = connection_options(headers).filter(|it| !it.eq_ignore_ascii_case("keep-alive"));
    for name in Vec::from_iter(named.filter_map(|it| HeaderName::try_from(it).ok())).iter().chain(&HOP_BY_HOP)
    {
        headers.remove(name);
    }
    if let Some(protocol) = protocol {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, protocol);
    }
    is_chunked
}

pub fn prepare_request<B>(request: &mut Request<B>, client: &Client, is_grpc: bool, is_upgrade: bool) {
    let authority = request.uri().authority().and_then(|it| it.as_str().try_into().ok());
    let was_http2 = request.version() == Version::HTTP_2;
    *request.version_mut() = if is_grpc { Version::HTTP_2 } else { Version::HTTP_11 };
    let headers = request.headers_mut();
    if remove_hop_by_hop(headers, is_upgrade) {
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    // The token is the router's, and code in a sandbox must not get hold of it.
    for name in [AUTHORIZATION, FORWARDED, EXPECT].iter().chain(is_upgrade.then_some(&ORIGIN)) {
        headers.remove(name);
    }
    match authority.or(headers.remove(HOST)) {
        Some(host) => headers.insert(FORWARDED_HOST, host),
        None => headers.remove(FORWARDED_HOST),
    };
    headers.insert(FORWARDED_FOR, client.forwarded_for.clone());
    headers.insert(FORWARDED_PROTO, HeaderValue::from_static(if client.is_tls { "https" } else { "http" }));
    if is_grpc {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    } else if was_http2 && headers.contains_key(COOKIE) {
        // HTTP/2 may split this header, and HTTP/1.1 may not.
        let cookies =
            Vec::from_iter(headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes)).join(&b"; "[..]);
        HeaderValue::try_from(cookies).into_iter().for_each(|joined| drop(headers.insert(COOKIE, joined)));
    }
}

pub fn address_request<B>(
    request: &mut Request<B>,
    backend: &Backend,
    to: &Destination,
    held_for: Duration,
) -> Result<(), Error> {
    let path = request.uri().path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
    if !to.is_grpc {
        *request.uri_mut() = path.into();
        request.headers_mut().insert(HOST, backend.authority.clone());
        return Ok(());
    }
    let uri =
        Uri::builder().scheme("http").authority(backend.authority.as_bytes()).path_and_query(path).build();
    *request.uri_mut() = uri.map_err(|_| Error::bad_request("Invalid path."))?;
    let remainder =
        to.timeout.map(|it| it.saturating_sub(held_for).as_millis()).filter(|it| *it <= MAX_GRPC_MILLIS);
    if let Some(Ok(remainder)) = remainder.map(|millis| format!("{}m", millis.max(1)).try_into()) {
        request.headers_mut().insert(GRPC_TIMEOUT, remainder);
    }
    Ok(())
}

pub fn prepare_response<B>(response: &mut Response<B>, is_upgrade: bool) {
    // An HTTP/1.0 server must not end the client's keep-alive.
    *response.version_mut() = Version::HTTP_11;
    remove_hop_by_hop(response.headers_mut(), is_upgrade);
    response.headers_mut().remove(ERROR);
}
