//! Where in which registry a plugin is.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use oci_client::Reference;

/// `oci://REGISTRY/NAME`, with a tag or a digest. The scheme may be left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Address(pub(super) Reference);

impl Address {
    pub const SCHEME: &str = "oci://";

    /// The host, with its port if it has one.
    pub fn registry(&self) -> &str {
        self.0.registry()
    }

    pub fn digest(&self) -> Option<&str> {
        self.0.digest()
    }

    /// The same repository, without any tag.
    pub(crate) fn at(&self, digest: &str) -> Address {
        Address(self.0.clone_with_digest(digest.to_owned()))
    }

    pub(super) fn host(&self) -> &str {
        self.registry().split(':').next().unwrap_or_default()
    }

    pub(super) fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|ip: Ipv4Addr| ip.is_loopback())
    }
}

/// Whether the first part of a path names a registry. Docker's tools read any other as a user of
/// Docker Hub, and a typo must not send a plugin there.
pub(super) fn is_registry(part: &str) -> bool {
    part == "localhost" || part.contains(['.', ':'])
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Address, String> {
        let path = text.strip_prefix(Address::SCHEME).unwrap_or(text);
        if !path.split_once('/').is_some_and(|(first, _)| is_registry(first)) {
            return Err("expected oci://REGISTRY/NAME, where REGISTRY is a host such as ghcr.io".into());
        }
        let reference: Reference = path.parse().map_err(|error| {
            format!("{error}; expected oci://REGISTRY/NAME in lower case, then :TAG or @sha256:DIGEST")
        })?;
        let is_lower_hex = |hex: &str| !hex.contains(|c: char| c.is_ascii_uppercase());
        match reference.digest() {
            Some(digest) if !digest.strip_prefix("sha256:").is_some_and(is_lower_hex) => {
                Err("the digest must be sha256: and 64 lower-case hex digits".into())
            }
            _ => Ok(Address(reference)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", Address::SCHEME, self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        let is_loopback = |host: &str| format!("{host}/p").parse::<Address>().unwrap().is_loopback();
        assert!(
            ["localhost", "localhost:5000", "127.0.0.1:5000", "127.8.9.10"].map(is_loopback) == [true; 4]
        );
        assert!(
            ["localhost.example.com", "127.0.0.1.example.com", "192.0.2.1"].map(is_loopback) == [false; 3]
        );
    }

    #[test]
    fn the_registry_is_never_guessed() {
        for bad in ["oci://team/plugin", "plugin:1", "https://example.com/p", "oci://example.com/a/../b"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
