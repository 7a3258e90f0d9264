//! What `berm policy new` writes works as it is.

use anyhow::Result;

use crate::workdir::{Workdir, assert_mentions};

fn try_out(language: &str, hook: &str) -> Result<()> {
    let workdir = Workdir::new()?;
    let project = format!("{language}-{hook}");
    workdir.run(&format!("berm policy new {project} --hook {hook} --lang {language}"))?;
    assert_mentions(&workdir.build_and_test(&project)?, &[&format!(" {hook} plugin")]);
    assert_mentions(&workdir.run(&format!("cat {project}/README.md"))?, &[&format!("# {project}\n"), hook]);
    Ok(())
}

/// The tutorial covers `rollback`.
#[test]
fn rust() -> Result<()> {
    ["snapshot", "scale", "admit", "lifetime"].into_iter().try_for_each(|hook| try_out("rust", hook))
}

#[test]
#[ignore = "compiles ten large components; run it after changing a template or an SDK"]
fn python_and_javascript() -> Result<()> {
    for language in ["python", "js"] {
        for hook in ["rollback", "snapshot", "scale", "admit", "lifetime"] {
            try_out(language, hook)?;
        }
    }
    Ok(())
}

#[test]
fn a_project_gets_every_file_of_its_sdk() -> Result<()> {
    Workdir::new()?
        .run(
            r#"for language in rust python js; do
                 berm policy new $language --hook scale --lang $language
                 diff -r "$ROOT/wit" $language/.berm/wit
               done
               diff -r -x target -x Cargo.lock "$ROOT/plugins/sdk" rust/.berm/sdk
               diff -r -x wit -x __pycache__ "$ROOT/plugins/sdk-python" python/.berm
               diff -r -x wit "$ROOT/plugins/sdk-js" js/.berm"#,
        )
        .map(drop)
}

#[test]
fn authors_are_told_to_install_the_versions_that_are_tested() -> Result<()> {
    Workdir::new()?
        .run(
            r#"pin=$(grep '^componentize-py==' "$ROOT/tests/sdk/requirements.txt")
               berm policy new python --hook scale --lang python | grep -F "$pin"
               grep -F "$pin" "$ROOT/docs/writing-plugins.md"
               pin=$(grep -o '"@bytecodealliance/componentize-js": "[^"]*"' "$ROOT/tests/authoring/package.json")
               berm policy new js --hook scale --lang js
               grep -F "$pin" js/package.json
               grep -F "$pin" "$ROOT/examples/plugins/retry-budget/package.json""#,
        )
        .map(drop)
}
