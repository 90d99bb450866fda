//! Tells whether a change to a dataset's file would have the server read something else.

use std::path::Path;

use super::rewriting::Members;
use super::{Definition, toml_file};

/// The files, connections, tables and SQL of one source.
#[derive(PartialEq)]
struct Reach<'a> {
    file: Option<&'a str>,
    connection: Option<&'a str>,
    table: Option<&'a str>,
    journal: Option<&'a str>,
    sql: Option<&'a str>,
    rules: Vec<&'a str>,
}

impl Definition {
    /// Without the sources that only take uploads.
    fn reach(&self) -> Vec<Reach<'_>> {
        let mut all = Vec::new();
        for source in self.sources.iter().filter(|source| source.can_be_read()) {
            all.push(Reach {
                file: source.file.as_deref(),
                connection: source.connection.as_deref(),
                table: source.table.as_deref(),
                journal: source.journal.as_ref().map(|journal| journal.table.as_str()),
                sql: source.sql.as_deref(),
                rules: source.rules.iter().map(|rule| rule.sql.as_str()).collect(),
            });
        }
        all
    }

    /// Whether it reads just what `other` does. `None` reads nothing.
    pub(crate) fn reads_the_same_as(&self, other: Option<&Self>) -> bool {
        self.reach() == other.map(Self::reach).unwrap_or_default()
    }

    /// Only the sources of a text, which may have mistakes elsewhere.
    pub(crate) fn sources_in(text: &str) -> Option<Self> {
        let mut members: Members = toml_file::parse(Path::new(""), text).ok()?;
        members.retain(|name, _| ["source", "sources", "journal", "rules"].contains(&name.as_str()));
        crate::model::from_json(members.into()).ok()
    }
}
