//! Finds settings that cannot mean what they say, or probably do not.

use berm_sdk::Finding;

use crate::Gate;
use crate::sizes::{Amounts, Sizes};

/// Beyond these, the unit is more likely wrong than the number.
const MOST_CORES: f64 = 256.0;
const FEWEST_BYTES: f64 = 1e6;

pub fn findings(gate: &Gate) -> Result<Vec<Finding>, Finding> {
    if let Some(label) = &gate.group_by {
        check_label("/groupBy", label)?;
    }
    let never_queues = gate.cold_start && gate.max_claims.is_none();
    let possible = [
        (
            gate.group_by.is_some() && gate.max_claims.is_none(),
            "/groupBy",
            "`groupBy` does nothing without `maxClaims`",
        ),
        (gate.max_claims == Some(0), "/maxClaims", "with `maxClaims: 0`, no new claim is served"),
        (
            gate.max_wait.is_some() && never_queues,
            "/maxWait",
            "this policy queues no claim, so `maxWait` needs `maxClaims` or `coldStart: false`",
        ),
    ];
    let possible = possible.into_iter().filter(|(applies, ..)| *applies);
    let mut warnings = Vec::from_iter(possible.map(|(_, path, message)| Finding::new(path, message)));
    if let Some(sizes) = &gate.sizes {
        warnings.extend(check_sizes(sizes)?);
    }
    Ok(warnings)
}

fn check_sizes(sizes: &Sizes) -> Result<Vec<Finding>, Finding> {
    check_label("/sizes/label", &sizes.label)?;
    if sizes.values.is_empty() {
        return Err(Finding::new("/sizes/values", "`values` must list at least one size"));
    }
    if let Some(name) = sizes.default.as_ref().filter(|name| !sizes.values.contains_key(*name)) {
        let message = format!("unknown size `{name}`: expected one of {}", sizes.names());
        return Err(Finding::new("/sizes/default", message));
    }
    let mut warnings = Vec::new();
    for (name, Amounts { cpu, memory }) in &sizes.values {
        if !is_label_name(name) {
            return Err(Finding::new("/sizes/values", format!("no label can have the value `{name}`")));
        }
        if let Some(cpu) = cpu.as_ref().filter(|it| it.amount > MOST_CORES) {
            let message =
                format!("`{}` is over {MOST_CORES} cores: thousandths are written `500m`", cpu.text);
            warnings.push(Finding::new(format!("/sizes/values/{name}/cpu"), message));
        }
        if let Some(memory) = memory.as_ref().filter(|it| it.amount < FEWEST_BYTES) {
            let message = format!("`{}` is under a megabyte: mebibytes are written `512Mi`", memory.text);
            warnings.push(Finding::new(format!("/sizes/values/{name}/memory"), message));
        }
    }
    Ok(warnings)
}

/// No claim could carry any other, so all would silently count as lacking it.
fn check_label(path: &str, key: &str) -> Result<(), Finding> {
    let is_in_domain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    let is_key = match key.split_once('/') {
        Some((domain, name)) => {
            (1..=253).contains(&domain.len()) && domain.bytes().all(is_in_domain) && is_label_name(name)
        }
        None => is_label_name(key),
    };
    if is_key {
        return Ok(());
    }
    Err(Finding::new(path, format!("expected a label's key such as `example.com/team`, found `{key}`")))
}

fn is_label_name(name: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric();
    name.len() <= 63
        && name.starts_with(is_plain)
        && name.ends_with(is_plain)
        && name.chars().all(|it| is_plain(it) || "-_.".contains(it))
}
