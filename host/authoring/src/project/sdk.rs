//! The WIT and the SDKs. None is published, so the binary embeds them and copies them into each project.

use super::language::Language;

/// The directory of a project that they are copied to.
pub const SDK_DIR: &str = ".berm";

/// A path in [`SDK_DIR`], and its content.
type File = (&'static str, &'static str);

macro_rules! embed {
    ($from:literal => $to:literal: $($name:expr),* $(,)?) => {
        &[$((concat!($to, $name), include_str!(concat!("../../../../", $from, $name)))),*]
    };
}

const WIT: &[File] = embed!("wit/" => "wit/": "policy.wit", "1.1.0/policy.wit");

const RUST: &[File] = embed!("plugins/sdk/" => "sdk/":
    "Cargo.toml",
    "src/abi/convert.rs",
    "src/abi/logging.rs",
    "src/abi/mod.rs",
    "src/answer.rs",
    "src/facts.rs",
    "src/hook.rs",
    "src/lib.rs",
    "src/names.rs",
    "src/settings/error.rs",
    "src/settings/finding.rs",
    "src/settings/lenient.rs",
    "src/settings/mod.rs",
    "src/settings/tests.rs",
    "src/spelling.rs",
    "src/subject.rs",
);

/// The Rust SDK reads the WIT from its own directory.
const RUST_WIT: &[File] = embed!("wit/" => "sdk/wit/": "policy.wit", "1.1.0/policy.wit");

const PYTHON: &[File] = embed!("plugins/sdk-python/" => "":
    "berm/__init__.py",
    "berm/_abi.py",
    "berm/settings.py",
    "berm_entry.py",
);

const JS: &[File] = embed!("plugins/sdk-js/" => "":
    "abi.js",
    "componentize.mjs",
    "host.d.ts",
    "settings.js",
    "types.d.ts",
);

// Each SDK has one more file for each hook.
macro_rules! hook_files {
    ($($Hook:ident: $name:ident,)*) => {
        const RUST_HOOKS: &[File] = embed!("plugins/sdk/src/" => "sdk/src/": $(concat!(stringify!($name), ".rs")),*);
        const PYTHON_HOOKS: &[File] =
            embed!("plugins/sdk-python/berm/" => "berm/": $(concat!(stringify!($name), ".py")),*);
        const JS_HOOKS: &[File] = embed!("plugins/sdk-js/" => "": $(concat!(stringify!($name), ".js")),*);
    };
}

berm_core::with_hooks!(hook_files);

pub fn files(language: Language) -> impl Iterator<Item = File> {
    let groups: &[&[File]] = match language {
        Language::Rust => &[WIT, RUST, RUST_HOOKS, RUST_WIT],
        Language::Python => &[WIT, PYTHON, PYTHON_HOOKS],
        Language::Js => &[WIT, JS, JS_HOOKS],
    };
    groups.iter().copied().flatten().copied()
}
