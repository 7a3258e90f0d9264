//! The unit tests of the Python and JavaScript SDKs, which need no component.

use anyhow::Result;

use crate::workdir::Workdir;

#[test]
fn python() -> Result<()> {
    let script = r#"componentize-py --quiet --wit-path "$ROOT/wit" --wit-path "$ROOT/wit/1.1.0" \
            --world berm:policy/scale-policy@1.0.0 --world berm:policy/admit-policy@1.1.0 bindings .
        PYTHONPATH=.:$ROOT/plugins/sdk-python python -B "$ROOT/tests/authoring/sdk_test.py""#;
    Workdir::new()?.run(script).map(drop)
}

#[test]
fn javascript() -> Result<()> {
    Workdir::new()?.run(r#"node --test "$ROOT/tests/authoring/sdk.test.mjs""#).map(drop)
}
