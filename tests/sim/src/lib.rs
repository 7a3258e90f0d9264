//! A deterministic simulator of the core.
