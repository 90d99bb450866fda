//! Selects a journal's entries.

use super::composer::{Composer, find};
use crate::config::Journal;
use crate::model::{JournalPosition, Name, Result};
use crate::source::database::parameters::Statement;
use crate::source::raw::SourceColumn;

/// A journal with more gaps than this is read from its first gap on.
const LISTED_GAPS: usize = 200;

impl Composer<'_> {
    pub(super) fn describe_journal(&mut self, journal: &Journal) -> Result<Vec<SourceColumn>> {
        self.push(format!("SELECT * FROM {} WHERE 1 = 0", self.dialect.table(&journal.table)));
        self.session.describe(&std::mem::take(&mut self.statement))
    }

    /// The position and the `on` columns of the entries that `position` awaits.
    pub(crate) fn journal_entries(
        mut self,
        journal: &Journal,
        on: &[(Name, String)],
        position: &JournalPosition,
    ) -> Result<Statement> {
        let columns = self.describe_journal(journal)?;
        if let Some(flag) = &journal.flag {
            find(&columns, flag, &journal.table)?;
        }
        let position_column = self.journal_column(journal, &columns, &journal.position)?;
        self.push(format!("SELECT {position_column} AS liveset_position"));
        for (attribute, column) in on {
            let column = self.journal_column(journal, &columns, column)?;
            self.push(format!(", {column} AS {}", self.dialect.quote(attribute)));
        }
        self.push(" FROM ");
        self.push_entries(journal, &columns, position)?;
        Ok(self.statement)
    }

    /// The lowest and the highest position that the journal holds.
    pub(crate) fn journal_span(mut self, journal: &Journal) -> Result<Statement> {
        let columns = self.describe_journal(journal)?;
        let position = self.journal_column(journal, &columns, &journal.position)?;
        let table = self.dialect.table(&journal.table);
        self.push(format!(
            "SELECT MIN({position}) AS liveset_position FROM {table} j UNION ALL SELECT MAX({position}) FROM {table} j"
        ));
        Ok(self.statement)
    }

    pub(super) fn journal_column(&self, journal: &Journal, columns: &[SourceColumn], name: &str) -> Result<String> {
        Ok(self.column("j", find(columns, name, &journal.table)?))
    }

    /// The journal's table, and the condition for the entries that `position` awaits.
    pub(super) fn push_entries(
        &mut self,
        journal: &Journal,
        columns: &[SourceColumn],
        position: &JournalPosition,
    ) -> Result<()> {
        let column = self.journal_column(journal, columns, &journal.position)?;
        let gaps = if position.gaps.len() > LISTED_GAPS { &[] } else { &position.gaps[..] };
        // These are Liveset's own numbers, and a literal fits a column of any width.
        let after = if gaps.is_empty() { position.settled() } else { position.highest };
        self.push(format!("{} j WHERE ({column} > {after}", self.dialect.table(&journal.table)));
        for gap in gaps {
            self.push(format!(" OR {column} BETWEEN {} AND {}", gap.first, gap.last));
        }
        self.push(")");
        Ok(())
    }
}
