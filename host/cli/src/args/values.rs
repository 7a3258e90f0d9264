//! Flag values, in the forms that upstream's Go flags take.

use std::str::FromStr;
use std::time::Duration;

use berm_core::view::{Key, Namespaces};

/// Where a server listens.
#[derive(Clone, Debug, PartialEq)]
pub enum BindAddress {
    Off,
    EveryInterface { port: u16 },
    Host { host: String, port: u16 },
}

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<BindAddress, Self::Err> {
        if text == "0" {
            return Ok(BindAddress::Off);
        }
        let (host, port) = text.rsplit_once(':').ok_or("expected HOST:PORT, :PORT, or 0 for no server")?;
        let port = port.parse().map_err(|_| "the port must be a number from 0 to 65535")?;
        Ok(match host.trim_matches(['[', ']']) {
            "" => BindAddress::EveryInterface { port },
            host => BindAddress::Host { host: host.into(), port },
        })
    }
}

pub fn host_and_port(text: &str) -> Result<String, &'static str> {
    let is_valid = matches!(text.trim().parse(), Ok(BindAddress::Host { port: 1.., .. }));
    is_valid.then(|| text.trim().into()).ok_or("expected HOST:PORT")
}

/// As its namespace and name.
pub fn service_account(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('/').filter(|(own, _)| !own.is_empty());
    let parts = parts.and_then(|(own, name)| namespace(own).ok().zip(object_name(name).ok()));
    parts.ok_or("expected NAMESPACE/NAME")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let in_full = |span: jiff::Span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    let signed =
        text.parse().and_then(in_full).map_err(|_| "expected a duration such as 500ms, 30s or 1h30m")?;
    signed.try_into().map_err(|_| "it must not be negative")
}

pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).ok_or("it must be longer than zero")
}

pub fn number(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a number")
}

pub fn rate_or_zero(text: &str) -> Result<f64, &'static str> {
    Some(number(text)?).filter(|rate| *rate >= 0.0).ok_or("it must not be negative")
}

pub fn domain(text: &str) -> Result<String, &'static str> {
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    let is_valid =
        name.len() <= 253 && name.split('.').all(|part| !part.is_empty() && namespace(part).is_ok());
    is_valid.then_some(name).ok_or("expected a DNS domain, such as example.com")
}

/// One or more, with commas or white space between them.
#[derive(Clone, Debug)]
pub struct Domains(pub Vec<String>);

impl FromStr for Domains {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Domains, Self::Err> {
        let names =
            text.split(',').flat_map(str::split_whitespace).map(domain).collect::<Result<Vec<_>, _>>()?;
        if names.is_empty() { Err("expected at least one domain") } else { Ok(Domains(names)) }
    }
}

#[derive(Clone, Debug)]
pub struct LabelKeys(pub Vec<String>);

impl FromStr for LabelKeys {
    type Err = String;

    fn from_str(text: &str) -> Result<LabelKeys, String> {
        const MAX_KEYS: usize = 32;
        let keys = text.split(',').flat_map(str::split_whitespace).filter(|_| text.trim() != "none");
        let keys = Vec::from_iter(keys.map(String::from));
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        match keys.iter().find(|key| !is_key(key)) {
            Some(other) => {
                Err(format!("expected the keys of labels, with commas between them, not {other:?}"))
            }
            None if keys.len() > MAX_KEYS => Err(format!("expected at most {MAX_KEYS} keys")),
            None => Ok(LabelKeys(keys)),
        }
    }
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0).ok_or("expected a number above 0")
}

/// An empty name is accepted: manifests use it to ask for the default.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if text.len() <= 63 && text.chars().all(allowed) && text.trim_matches('-') == text {
        Ok(text.into())
    } else {
        Err("expected one namespace: at most 63 lowercase letters, digits and inner dashes")
    }
}

/// An empty one is the default.
pub fn policy_namespace(text: &str) -> Result<String, &'static str> {
    namespace(if text.is_empty() { super::DEFAULT_NAMESPACE } else { text })
}

/// Only an empty text means all of them.
pub fn namespaces(text: &str) -> Result<Namespaces, String> {
    // Each takes nine connections to the API server.
    const MOST: usize = 50;
    if text.is_empty() {
        return Ok(Namespaces::ALL);
    }
    let names = Vec::from_iter(text.split(',').map(str::trim));
    if let Some(bad) = names.iter().find(|name| name.is_empty() || namespace(name).is_err()) {
        return Err(format!(
            "{bad:?} is no namespace: expected 1 to 63 lowercase letters, digits and inner dashes"
        ));
    }
    if names.len() > MOST {
        return Err(format!("at most {MOST} namespaces can be named. Leave the flag out to serve all"));
    }
    Ok(Namespaces::from_iter(names))
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let name = text.to_ascii_lowercase();
    Key::is_name(&name).then_some(name).ok_or("expected a name of lowercase letters, digits, `-` and `.`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_namespaces_never_means_all_by_accident() {
        assert_eq!(namespaces("b, a,b").unwrap().to_string(), "a,b");
        for bad in [",", "a,", " ", "a b", &["a"; 51].join(",")] {
            assert!(namespaces(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_policy_may_have_any_name_that_a_config_map_may() {
        assert!(object_name(&"a".repeat(253)).is_ok() && object_name(&"a".repeat(254)).is_err());
    }

    #[test]
    fn bind_addresses_take_the_forms_of_go() {
        let host = |host: &str, port| Ok(BindAddress::Host { host: host.into(), port });
        assert_eq!(":8080".parse(), Ok(BindAddress::EveryInterface { port: 8080 }));
        assert_eq!("127.0.0.1:0".parse(), host("127.0.0.1", 0));
        assert_eq!("[::1]:9".parse(), host("::1", 9));
        assert_eq!("localhost:9".parse(), host("localhost", 9));
        assert_eq!("0".parse(), Ok(BindAddress::Off));
        for bad in ["", "8080", "localhost", ":http", ":65536"] {
            assert!(bad.parse::<BindAddress>().is_err(), "{bad}");
        }
    }

    #[test]
    fn label_keys_are_listed_without_values() {
        let keys = |text: &str| text.parse().map(|LabelKeys(keys)| keys.join("|"));
        assert_eq!(keys("a.io/zone, gpu,"), Ok("a.io/zone|gpu".into()));
        assert_eq!([keys("none"), keys("")], [Ok(String::new()), Ok(String::new())]);
        assert!(keys("zone=a").unwrap_err().contains("zone=a"));
    }

    #[test]
    fn durations_take_the_forms_of_go() {
        for (text, millis) in
            [("0", 0), ("500ms", 500), ("1.5s", 1500), ("5m0s", 300_000), ("1h30m", 5_400_000)]
        {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        assert_eq!(duration("7d"), Ok(Duration::from_hours(7 * 24)));
        for bad in ["", "30", "-1s", "soon"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }
}
