//! A plugin as it is shipped, before compilation.

use std::fmt;
use std::sync::Arc;

use berm_core::hook::Hook;
use sha2::{Digest as _, Sha256};

use crate::registry::Remote;

/// A plugin's component, plain or gzipped, or where to get it.
#[derive(Clone)]
pub struct Code {
    pub(crate) source: Source,
    digest: Digest,
}

#[derive(Clone)]
pub(crate) enum Source {
    Builtin(&'static Builtin),
    File { name: String, bytes: Arc<[u8]> },
    Remote(Arc<Remote>),
}

pub(crate) struct Builtin {
    pub name: &'static str,
    /// `None` serves every hook.
    pub hook: Option<Hook>,
    /// Its `policy.yaml`, if it is the hook's default.
    pub as_default: Option<&'static str>,
    pub component: &'static [u8],
}

pub(crate) const CEL: &str = "cel";

pub(crate) static BUILTINS: [Builtin; 8] = [
    Builtin {
        name: "rules",
        hook: Some(Hook::Rollback),
        as_default: Some("{plugin: builtin:rules, settings: {standard: true}}"),
        component: include_bytes!("../../../plugins/dist/rules.wasm"),
    },
    Builtin {
        name: "settle",
        hook: Some(Hook::Snapshot),
        as_default: Some("{plugin: builtin:settle}"),
        component: include_bytes!("../../../plugins/dist/settle.wasm"),
    },
    Builtin {
        name: "fixed",
        hook: Some(Hook::Scale),
        as_default: Some("{plugin: builtin:fixed}"),
        component: include_bytes!("../../../plugins/dist/fixed.wasm"),
    },
    Builtin {
        name: "demand",
        hook: Some(Hook::Scale),
        as_default: None,
        component: include_bytes!("../../../plugins/dist/demand.wasm"),
    },
    Builtin {
        name: "schedule",
        hook: Some(Hook::Scale),
        as_default: None,
        component: include_bytes!("../../../plugins/dist/schedule.wasm"),
    },
    Builtin {
        name: "gate",
        hook: Some(Hook::Admit),
        as_default: None,
        component: include_bytes!("../../../plugins/dist/gate.wasm"),
    },
    Builtin {
        name: "idle",
        hook: Some(Hook::Lifetime),
        as_default: None,
        component: include_bytes!("../../../plugins/dist/idle.wasm"),
    },
    Builtin {
        name: CEL,
        hook: None,
        as_default: None,
        component: include_bytes!("../../../plugins/dist/cel_rules.wasm"),
    },
];

impl Code {
    pub(crate) fn builtin(builtin: &'static Builtin) -> Code {
        // By name, so that upgrading Berm changes no revision.
        Code { source: Source::Builtin(builtin), digest: Digest::of(&[b"builtin:", builtin.name.as_bytes()]) }
    }

    pub(crate) fn from_file(name: &str, bytes: &[u8]) -> Code {
        Code {
            source: Source::File { name: name.to_owned(), bytes: bytes.into() },
            digest: Digest::of(&[b"file:", bytes]),
        }
    }

    pub(crate) fn from_registry(remote: Remote) -> Code {
        // With the Secret's name, so that a stored revision never keeps one that was replaced.
        let secret = remote.pull_secret.as_deref().unwrap_or_default();
        let digest = Digest::of(&[remote.address.to_string().as_bytes(), b" ", secret.as_bytes()]);
        Code { source: Source::Remote(remote.into()), digest }
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The name and content of the file that holds it, unless it is built in or in a registry.
    pub fn file(&self) -> Option<(&str, &[u8])> {
        match &self.source {
            Source::Builtin(_) | Source::Remote(_) => None,
            Source::File { name, bytes } => Some((name, bytes)),
        }
    }

    pub fn is_builtin(&self) -> bool {
        matches!(self.source, Source::Builtin(_))
    }

    pub fn remote(&self) -> Option<&Remote> {
        match &self.source {
            Source::Remote(remote) => Some(remote),
            Source::Builtin(_) | Source::File { .. } => None,
        }
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.source {
            Source::Builtin(builtin) => write!(f, "builtin:{}", builtin.name),
            Source::File { name, bytes } => write!(f, "{name} ({} bytes)", bytes.len()),
            Source::Remote(remote) => write!(f, "{}", remote.address),
        }
    }
}

/// A SHA-256 digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(parts: &[&[u8]]) -> Digest {
        Digest(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
