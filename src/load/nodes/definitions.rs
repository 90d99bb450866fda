//! Makes the published dataset, plan and dashboard files a home's own.

use std::path::Path;

use crate::catalog::State;
use crate::config::ConfigFiles;
use crate::engine::folder;
use crate::load::config_edit::write_file;
use crate::model::Result;

/// The home's files that differ are kept in a folder beside the others. Gives a line for each thing done.
pub(in crate::load) fn write_published_files(state: &State, home: &Path) -> Result<Vec<String>> {
    let (own, published) = (ConfigFiles::read(home)?.texts, state.definitions()?.texts);
    let mut report = Vec::new();
    for (name, text) in own.iter().filter(|(name, text)| published.get(name) != Some(text)) {
        let aside = name.usual_path(&home.join(format!("replaced-at-{}", state.number())));
        folder::ensure(aside.parent().unwrap_or(home))?;
        folder::replace(&aside, text.as_bytes())?;
        write_file(name, home, None)?;
        report.push(format!("{name} is not the published file, and was moved to {}", aside.display()));
    }
    let mut written = 0;
    for (name, text) in published.iter().filter(|(name, text)| own.get(name) != Some(text)) {
        write_file(name, home, Some(text))?;
        written += 1;
    }
    if written > 0 {
        report.push(format!("wrote {written} published file(s) into config/"));
    }
    Ok(report)
}
