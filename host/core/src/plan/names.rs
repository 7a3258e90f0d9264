//! Names for Sandboxes that have a Service, whose own name must be a DNS label that starts with a letter.

use smol_str::format_smolstr;

use crate::Text;
use crate::report::Launch;
use crate::util::name_hash;

const MAX_LABEL: usize = 63;

/// The name itself if a Service can have it, or else one that follows from it and is as good as unique.
pub(super) fn fit_for_service(name: &Text) -> Text {
    if service_prefix(name, MAX_LABEL) == *name {
        return name.clone();
    }
    let hash = name_hash(name);
    format_smolstr!("{}-{hash}", service_prefix(name, MAX_LABEL - 1 - hash.len()))
}

/// A cold start is named after its claim, and a member after its pool.
pub(crate) fn launch_by_name(claim: &Text, sandbox: &Text) -> Launch {
    if sandbox == claim || *sandbox == fit_for_service(claim) { Launch::Cold } else { Launch::Warm }
}

/// A start for a Service's name, of at most this length, from the name of another object.
pub(super) fn service_prefix(name: &str, length: usize) -> Text {
    let letter = if name.starts_with(|first: char| first.is_ascii_digit()) { "s-" } else { "" };
    letter.chars().chain(name.chars().map(|it| if it == '.' { '-' } else { it })).take(length).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_no_service_can_have_is_changed() {
        let fitted = |name: &str| fit_for_service(&name.into()).to_string();
        for name in ["ada", "a-3", &"a".repeat(63)] {
            assert_eq!(fitted(name), name);
        }
        assert_eq!(fitted("3f2a"), format!("s-3f2a-{}", name_hash("3f2a")));
        assert_eq!(fitted("ada.l"), format!("ada-l-{}", name_hash("ada.l")));
        let long = ["a".repeat(64), "a".repeat(65)].map(|name| fitted(&name));
        assert!(long[0] != long[1] && long.iter().all(|name| name.len() == 63), "{long:?}");
    }
}
