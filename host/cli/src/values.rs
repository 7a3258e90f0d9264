//! Flag values, in the forms that upstream's Go flags take.

use std::str::FromStr;
use std::time::Duration;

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

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let signed: jiff::SignedDuration =
        text.parse().map_err(|_| "expected a duration such as 500ms, 30s or 1h30m")?;
    signed.try_into().map_err(|_| "it must not be negative")
}

pub fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|duration| !duration.is_zero()).ok_or("it must be longer than zero")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate > 0.0).ok_or("expected a number above 0")
}

/// An empty name passes: manifests use it to ask for the default.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if text.len() <= 63 && text.chars().all(allowed) && text.trim_matches('-') == text {
        Ok(text.into())
    } else {
        Err("expected one namespace: at most 63 lowercase letters, digits and inner dashes")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn durations_take_the_forms_of_go() {
        for (text, millis) in
            [("0", 0), ("500ms", 500), ("1.5s", 1500), ("5m0s", 300_000), ("1h30m", 5_400_000)]
        {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for bad in ["", "30", "-1s", "soon"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }
}
