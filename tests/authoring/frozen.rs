//! Plugins that were compiled against a released WIT still run.

use anyhow::Result;

use crate::desk::{Desk, assert_mentions};

/// If this fails, mend the host: the fixtures stand for plugins that users cannot rebuild.
#[test]
fn plugins_for_wit_1_0_0_pass_their_cases() -> Result<()> {
    let desk = Desk::new()?;
    desk.run(r#"cp -R "$ROOT/tests/authoring/frozen/1.0.0/." .; sha256sum --check --strict SHA256SUMS"#)?;
    for (hook, reason) in
        [("rollback", "cannot be pulled"), ("snapshot", "agent keeps restarting"), ("scale", "2 spare")]
    {
        assert_mentions(&desk.run(&format!("berm policy test {hook} --hook {hook}"))?, &[reason]);
    }
    Ok(())
}
