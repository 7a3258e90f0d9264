//! The plugins in examples/plugins build from a copy, and pass their cases.

use anyhow::Result;

use crate::desk::{Desk, assert_mentions};

fn try_out(example: &str) -> Result<(Desk, String)> {
    let desk = Desk::new()?;
    desk.run(&format!(
        r#"(cd "$ROOT/examples/plugins" && git ls-files --cached --others --exclude-standard {example} |
            tar -cf - -T -) | tar -xf -"#
    ))?;
    let report = desk.build_and_test(example)?;
    Ok((desk, report))
}

#[test]
fn office_hours_in_rust_fits_a_config_map() -> Result<()> {
    let (desk, _) = try_out("office-hours")?;
    desk.run("berm policy apply office-hours --print").map(drop)
}

#[test]
fn listed_nodes_in_python_prints_to_the_log() -> Result<()> {
    assert_mentions(&try_out("listed-nodes")?.1, &["regulated/sample runs on gpu-12"]);
    Ok(())
}

#[test]
fn retry_budget_in_javascript_has_the_log_as_its_console() -> Result<()> {
    assert_mentions(&try_out("retry-budget")?.1, &["sample/sample has used its retries"]);
    Ok(())
}
