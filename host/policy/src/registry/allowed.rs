//! The registries that a controller may pull from.

use std::str::FromStr;

use super::Address;
use super::address::is_registry;
use crate::LoadError;

/// Each is `REGISTRY`, or `REGISTRY/PATH` for the repositories at and below that path. The default
/// is none.
#[derive(Clone, Debug, Default)]
pub struct Registries(Vec<String>);

impl Registries {
    pub fn admit(&self, address: &Address) -> Result<(), LoadError> {
        let repository = format!("{}/{}", address.registry(), address.0.repository());
        let covers = |allowed: &String| format!("{repository}/").starts_with(&format!("{allowed}/"));
        if self.0.iter().any(covers) {
            return Ok(());
        }
        let allowed = if self.0.is_empty() { "none".into() } else { self.0.join(", ") };
        Err(LoadError::invalid(format!(
            "{repository} is not in the controller's --plugin-registries, which allows {allowed}"
        )))
    }
}

/// With commas or white space between them.
impl FromStr for Registries {
    type Err = String;

    fn from_str(text: &str) -> Result<Registries, String> {
        let read = |entry: &str| {
            let path = entry.strip_prefix(Address::SCHEME).unwrap_or(entry).trim_end_matches('/');
            let is_valid = path.split('/').next().is_some_and(is_registry)
                && format!("{path}/plugin").parse::<Address>().is_ok();
            is_valid.then(|| path.to_owned()).ok_or_else(|| {
                format!("expected REGISTRY or REGISTRY/PATH, such as ghcr.io/my-team, not `{entry}`")
            })
        };
        text.split(',').flat_map(str::split_whitespace).map(read).collect::<Result<_, _>>().map(Registries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_whole_parts_of_a_path() {
        let registries: Registries = "example.com/team, oci://localhost:5000/".parse().unwrap();
        let admits = |address: &str| registries.admit(&address.parse().unwrap()).is_ok();
        assert_eq!(["example.com/team", "example.com/team/p", "localhost:5000/p"].map(admits), [true; 3]);
        assert_eq!(
            ["example.com/team2/p", "example.com.example.org/team", "localhost:50001/p", "localhost/p"]
                .map(admits),
            [false; 4]
        );
    }

    #[test]
    fn an_entry_that_could_match_nothing_is_refused() {
        for bad in ["*", "team", "https://example.com", "example.com/p:1", "example.com/*"] {
            assert!(bad.parse::<Registries>().is_err(), "{bad}");
        }
    }
}
