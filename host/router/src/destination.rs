//! What a request's headers ask for. No address is among that.

use std::time::Duration;

use berm_core::view::Key;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, Method, Request, Version};

use crate::error::Error;

pub const ID: HeaderName = HeaderName::from_static("x-sandbox-id");
const NAMESPACE: HeaderName = HeaderName::from_static("x-sandbox-namespace");
const PORT: HeaderName = HeaderName::from_static("x-sandbox-port");
const TIMEOUT: HeaderName = HeaderName::from_static("x-sandbox-timeout");
pub const GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const DEFAULT_PORT: u16 = 8888;

#[derive(Debug, PartialEq)]
pub struct Destination {
    pub sandbox: Key,
    pub port: u16,
    pub is_grpc: bool,
    /// For gRPC, that is the call's deadline.
    pub timeout: Option<Duration>,
}

pub fn is_grpc<B>(request: &Request<B>) -> bool {
    let is_grpc_type =
        |text: &[u8]| matches!(text.strip_prefix(b"application/grpc"), Some([] | [b'+' | b';', ..]));
    request.version() == Version::HTTP_2
        && request.method() == Method::POST
        && request.headers().get(CONTENT_TYPE).is_some_and(|it| is_grpc_type(it.as_bytes()))
}

impl Destination {
    pub fn of(headers: &HeaderMap, is_grpc: bool) -> Result<Destination, Error> {
        // Upstream takes only a label, since it looks the name up in DNS. A Sandbox may have any subdomain.
        let name = read(headers, &ID, "Invalid sandbox ID format.", |it| Key::is_name(it).then_some(it))?;
        let name = name.ok_or_else(|| Error::bad_request("X-Sandbox-ID header is required."))?;
        let namespace =
            read(headers, &NAMESPACE, "Invalid namespace format.", |it| is_label(it).then_some(it))?;
        let port = match read(headers, &PORT, "Invalid port format.", |it| {
            it.parse().ok().filter(|port| *port > 0)
        })? {
            None if is_grpc => return Err(Error::bad_request("X-Sandbox-Port header is required for gRPC.")),
            port => port.unwrap_or(DEFAULT_PORT),
        };
        let text = |name| headers.get(name)?.to_str().ok();
        let timeout = if is_grpc {
            text(&GRPC_TIMEOUT).and_then(grpc_timeout)
        } else {
            text(&TIMEOUT).and_then(seconds)
        };
        let sandbox = Key { namespace: namespace.unwrap_or("default").into(), name: name.into() };
        Ok(Destination { sandbox, port, is_grpc, timeout })
    }
}

/// Two values are refused, since a proxy in front may have checked the other.
fn read<'a, T>(
    headers: &'a HeaderMap,
    name: &HeaderName,
    complaint: &str,
    parse: impl FnOnce(&'a str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let mut values = headers.get_all(name).iter().filter(|it| !it.is_empty());
    let Some(value) = values.next() else { return Ok(None) };
    let parsed = value.to_str().ok().and_then(parse).filter(|_| values.all(|other| other == value));
    parsed.map(Some).ok_or_else(|| Error::bad_request(complaint))
}

fn is_label(text: &str) -> bool {
    text.len() <= 63 && Key::is_name(text) && !text.contains('.')
}

fn seconds(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn grpc_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(headers: &[(&'static str, &str)], is_grpc: bool) -> Result<Destination, String> {
        let headers =
            headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
        Destination::of(&headers.collect(), is_grpc).map_err(|error| error.detail)
    }

    #[test]
    fn what_is_absent_or_empty_takes_its_default_and_an_address_is_ignored() {
        let sandbox = Key { namespace: "default".into(), name: "a.b".into() };
        let headers = [("x-sandbox-id", "a.b"), ("x-sandbox-port", ""), ("x-sandbox-pod-ip", "nonsense")];
        assert_eq!(
            of(&headers, false),
            Ok(Destination { sandbox, port: 8888, is_grpc: false, timeout: None })
        );
        assert!(of(&headers, true).unwrap_err().contains("required for gRPC"));
    }

    #[test]
    fn a_bad_header_gets_upstreams_words() {
        assert_eq!(of(&[("x-sandbox-id", "")], false).unwrap_err(), "X-Sandbox-ID header is required.");
        for (name, values, complaint) in [
            ("x-sandbox-id", &["A", "a/b", "-a", "a..b", "b"][..], "Invalid sandbox ID format."),
            ("x-sandbox-namespace", &["a.b", "a b", &"a".repeat(64)], "Invalid namespace format."),
            ("x-sandbox-port", &["0", "65536", "http", "-1"], "Invalid port format."),
        ] {
            for value in values {
                assert_eq!(
                    of(&[(name, value), ("x-sandbox-id", "a")], false).unwrap_err(),
                    complaint,
                    "{value}"
                );
            }
        }
    }

    #[test]
    fn a_timeout_that_cannot_be_read_is_none() {
        assert_eq!(
            ["600", "0.5", "1e300"].map(seconds),
            [Duration::from_secs(600), Duration::from_millis(500), Duration::MAX].map(Some)
        );
        assert_eq!(["0", "-1", "inf", "NaN", "60s"].map(seconds), [None; 5]);
        assert_eq!(
            ["2M", "5m"].map(grpc_timeout),
            [Duration::from_secs(120), Duration::from_millis(5)].map(Some)
        );
        assert_eq!(["", "m", "5", "5s", "-5S"].map(grpc_timeout), [None; 5]);
    }
}
