//! Finds a policy's cases.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use berm_policy::CaseFile;

use crate::policy_dir::{PolicyDir, shown};
use crate::text_file;

const EXTENSIONS: [&str; 4] = ["yaml", "yml", "json", "jsonl"];

/// All the cases in `chosen`, or else in the policy's `cases.*` and `cases/`.
pub fn read(policy: &PolicyDir, chosen: &[PathBuf]) -> Result<CaseFile> {
    let mut places = chosen.to_vec();
    if chosen.is_empty() {
        let stem = policy.directory.join("cases");
        places.extend(EXTENSIONS.map(|extension| stem.with_extension(extension)));
        places.push(stem);
        places.retain(|place| place.exists());
    }

    let mut all = CaseFile::default();
    for place in &places {
        for path in files_at(place).with_context(|| format!("cannot read {}", place.display()))? {
            let name = shown(&path);
            let CaseFile { cases, skipped, warnings } =
                CaseFile::parse(&name, &text_file::read(&path)?, &policy.revision)?;
            all.cases.extend(cases);
            all.warnings.extend(warnings);
            all.skipped += skipped;
        }
    }
    // A case file with no case for this hook is a mistake, and must not pass.
    ensure!(
        places.is_empty() || !all.cases.is_empty(),
        "there is no case for the {} hook in {}",
        policy.revision.hook(),
        Vec::from_iter(places.iter().map(|place| place.display().to_string())).join(" or "),
    );
    Ok(all)
}

fn files_at(place: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(vec![place.to_owned()]);
    }
    let mut files = place.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // Editors and archivers leave hidden files with the same extension.
    let is_hidden =
        |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| {
        !is_hidden(file) && file.extension().is_some_and(|found| EXTENSIONS.iter().any(|it| found == *it))
    });
    files.sort();
    Ok(files)
}
