//! The stored forms of a session's record and of its index entry. `docs/sessions.md` describes both.

use berm_core::Digest;
use berm_core::session::{Entry, Record, Revision};
use berm_core::view::{Key, Kind, Uid, Version};
use serde_json::{Value, json};

const IDLE_TIMEOUT: &str = "15m0s";

pub(super) fn record(id: &Uid, claim: &Key, record: &Record) -> Value {
    let entry_point = |endpoint| json!({"path": "/", "protocol": "HTTP", "endpoint": endpoint});
    let entry_points =
        record.sandbox.as_ref().map(|_| Vec::from_iter(record.endpoints.iter().map(entry_point)));
    json!({
        "kind": Kind::Claim.name(),
        "name": claim.name,
        "sandboxNamespace": claim.namespace,
        "sandboxId": record.sandbox.as_ref().map_or("", |uid| &uid.0),
        "sessionId": id.0,
        "entryPoints": entry_points,
        "createdAt": record.created.timestamp(),
        "expiresAt": record.expires.timestamp(),
        "idleTimeout": IDLE_TIMEOUT,
        "status": record.state.name(),
    })
}

/// The numbers are of fixed width, since the script compares them as text. Lua's would lose digits.
/// The script adds the record's SHA-1. 0.1.0 skips what lies between the content and that.
pub(super) fn entry(claim: &Key, at: Revision, content: Digest, cluster: Digest) -> String {
    let (Revision { restores, claim: Version(version), serial }, Key { namespace, name }) = (at, claim);
    format!("1 {version:020}.{serial:010} {namespace} {name} {content} {restores:010} {cluster}")
}

pub(super) fn read_entry(text: &str, is_intact: bool) -> Option<Entry> {
    let ["1", revision, namespace, name, content, ref rest @ ..] = Vec::from_iter(text.split(' '))[..] else {
        return None;
    };
    let (version, serial) = revision.split_once('.')?;
    let restores = if let [restores, _, ..] = rest { restores.parse().ok()? } else { 0 };
    Some(Entry {
        claim: Key { namespace: namespace.into(), name: name.into() },
        revision: Revision { restores, claim: Version(version.parse().ok()?), serial: serial.parse().ok()? },
        content: Digest::parse(content).filter(|_| is_intact),
    })
}

/// The cluster that an entry belongs to. One that 0.1.0 wrote does not say.
pub(super) fn cluster_of(text: &str) -> Option<Digest> {
    Digest::parse(text.split(' ').nth(6)?)
}

/// The same entry, as this cluster's.
pub(super) fn adopted(text: &str, cluster: Digest) -> Option<String> {
    let (Entry { claim, revision, content }, (_, sha1)) = (read_entry(text, true)?, text.rsplit_once(' ')?);
    Some(format!("{} {sha1}", entry(&claim, revision, content?, cluster)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "1 00000000000000000907.0000000002 team-a agent 00000000000000ff";

    #[test]
    fn the_stored_form_of_an_entry_reads_and_writes_back() {
        let written = format!("{HEAD} 0000000003 00000000000000aa");
        let stored = format!("{written} da39a3ee");
        let read = read_entry(&stored, true).unwrap();
        assert_eq!(read.revision, Revision { restores: 3, claim: Version(907), serial: 2 });
        assert_eq!(
            entry(&read.claim, read.revision, read.content.unwrap(), cluster_of(&stored).unwrap()),
            written
        );
        assert_eq!(read_entry(&stored, false).unwrap().content, None);
    }

    #[test]
    fn adopting_an_entry_of_the_first_release_keeps_both_its_ends() {
        let (old, cluster) = (format!("{HEAD} 12345678"), Digest::parse("aa").unwrap());
        let new = adopted(&old, cluster).unwrap();
        assert_eq!(new, format!("{HEAD} 0000000000 00000000000000aa 12345678"));
        assert_eq!((cluster_of(&old), cluster_of(&new)), (None, Some(cluster)));
        assert_eq!(read_entry(&old, true), read_entry(&new, true));
    }

    #[test]
    fn revisions_keep_their_order_as_text() {
        let text = |(version, serial)| {
            let at = Revision { restores: 0, claim: Version(version), serial };
            entry(&Key::default(), at, Digest::EMPTY, Digest::EMPTY)
        };
        assert!([(9, 9), (9, 10), (10, 0), (u64::MAX, 0)].map(text).is_sorted());
    }
}
