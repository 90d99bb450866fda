//! Selects a source's rows.

use super::composer::{Composer, find};
use crate::model::{JournalPosition, Name, Result, Scope, Time};
use crate::source::database::dialect::Product;
use crate::source::database::parameters::{Bound, Statement};
use crate::source::raw::SourceColumn;

/// Which of the source's rows and columns to read. It may give more rows than asked, never fewer.
#[derive(Clone, Default)]
pub(crate) struct Selection<'a> {
    pub scope: Option<&'a Scope>,
    pub languages: Option<&'a [String]>,
    /// Rows whose `changed` columns are at or after this, or all null.
    pub since: Option<Time>,
    /// Rows that the journal names past this position, by these `(attribute, journal column)` pairs.
    pub journal: Option<(&'a JournalPosition, &'a [(Name, String)])>,
    /// The dataset's key, without `_source`.
    pub key: &'a [Name],
    /// Only these columns, each combination once.
    pub distinct: &'a [Name],
    /// Only these columns.
    pub only: &'a [Name],
}

impl Selection<'_> {
    fn is_everything(&self) -> bool {
        self.scope.is_none()
            && self.languages.is_none()
            && self.since.is_none()
            && self.journal.is_none()
            && self.distinct.is_empty()
            && self.only.is_empty()
    }
}

/// A controller's value in an identifier.
struct ControllerValue<'a> {
    /// `None` if the source lacks it.
    column: Option<&'a SourceColumn>,
    value: Option<&'a str>,
}

/// The columns by which a source's changes are asked for.
#[derive(Default)]
struct Changed<'a> {
    /// Empty if the source must be read whole.
    columns: Vec<&'a SourceColumn>,
    note: Option<String>,
}

impl Composer<'_> {
    pub(crate) fn select(mut self, selection: &Selection) -> Result<Statement> {
        let definition = self.definition;
        let source = self.source;
        if selection.is_everything() {
            if let Some(sql) = &source.sql {
                return self.rule(sql);
            }
            self.push("SELECT * FROM ");
            self.push_source("t")?;
            return Ok(self.statement);
        }
        // Asking about the source uses the statement, so it comes before anything is written.
        let columns = self.describe_source()?;
        let journal_columns = match &source.journal {
            Some(journal) if selection.journal.is_some() => self.describe_journal(journal)?,
            _ => Vec::new(),
        };
        let changed = match selection.since {
            Some(_) => self.changed_columns(&columns)?,
            None => Changed::default(),
        };
        let controller_values = match selection.scope {
            Some(scope) => self.controller_values(&columns, scope)?,
            None => Vec::new(),
        };
        self.begin_query("SELECT ")?;
        if let Some(note) = changed.note {
            self.statement.notes.push(note);
        }
        self.push_select_list(&columns, selection)?;
        self.push(" FROM ");
        self.push_source("t")?;
        for ControllerValue { column, value } in controller_values {
            self.start_condition();
            match column {
                Some(column) => self.push_equals(column, value),
                None => self.push(if value.is_none() { "1 = 1" } else { "1 = 0" }),
            }
        }
        if let (Some(wanted), Some(languages)) = (selection.languages, &definition.languages)
            && let Some(column) = self.find_if_there(&columns, &languages.attribute)?
        {
            self.start_condition();
            self.push_languages(column, wanted);
        }
        if let Some(since) = selection.since
            && !changed.columns.is_empty()
        {
            self.start_condition();
            self.push_changed_keys(&columns, &changed.columns, since, selection.key)?;
        }
        if let (Some((position, on)), Some(journal)) = (selection.journal, &source.journal) {
            self.start_condition();
            let mut ours = Vec::new();
            let mut theirs = Vec::new();
            for (attribute, column) in on {
                ours.push(self.column("t", find(&columns, attribute, "the source")?));
                theirs.push(self.journal_column(journal, &journal_columns, column)?);
            }
            self.push_among(&ours, &theirs, |composer| composer.push_entries(journal, &journal_columns, position))?;
        }
        self.end_query()
    }

    fn push_select_list(&mut self, columns: &[SourceColumn], selection: &Selection) -> Result<()> {
        let mut listed = Vec::new();
        // Without these, `DISTINCT` would merge values that differ only in what the collation ignores.
        let mut exact_forms = Vec::new();
        for (at, name) in selection.distinct.iter().enumerate() {
            let Some(column) = self.find_if_there(columns, name)? else {
                listed.push(format!("NULL AS liveset_{at}"));
                continue;
            };
            let column = self.column("t", column);
            if let Some(exact) = self.dialect.exact_form(&column) {
                exact_forms.push(format!("{exact} AS liveset_{at}"));
            }
            listed.push(column);
        }
        listed.append(&mut exact_forms);
        for name in selection.only {
            if selection.key.contains(name) {
                listed.push(self.column("t", find(columns, name, "the source")?));
            } else if let Some(column) = self.find_if_there(columns, name)? {
                listed.push(self.column("t", column));
            }
        }
        if !selection.distinct.is_empty() {
            self.push("DISTINCT ");
        }
        if listed.is_empty() {
            self.push("*");
        } else {
            self.push(listed.join(", "));
        }
        Ok(())
    }

    /// For a column that the definition names. `None` if one of several sources lacks it, so that it is null.
    fn find_if_there<'c>(&self, columns: &'c [SourceColumn], name: &str) -> Result<Option<&'c SourceColumn>> {
        match find(columns, name, "the source") {
            Err(_) if self.source.is_named() => Ok(None),
            found => found.map(Some),
        }
    }

    fn start_condition(&mut self) {
        self.push(if self.has_condition { " AND " } else { " WHERE " });
        self.has_condition = true;
    }

    /// The parts of the identifier that were given, and that the source can be asked for.
    fn controller_values<'c>(
        &mut self,
        columns: &'c [SourceColumn],
        scope: &'c Scope,
    ) -> Result<Vec<ControllerValue<'c>>> {
        let mut values = Vec::new();
        let parts = scope.identifier.0.iter().zip(&scope.given);
        for (controller, (value, is_given)) in self.definition.controllers().iter().zip(parts) {
            if !*is_given {
                continue;
            }
            let column = self.find_if_there(columns, controller)?;
            if let Some(column) = column
                && self.is_declared_a_time(column)
                && !self.compares_times(column)?
            {
                continue;
            }
            values.push(ControllerValue { column, value: value.as_deref() });
        }
        Ok(values)
    }

    fn changed_columns<'c>(&mut self, columns: &'c [SourceColumn]) -> Result<Changed<'c>> {
        let mut changed = Changed::default();
        for name in &self.definition.incremental.changed.0 {
            let Some(column) = self.find_if_there(columns, name)? else { continue };
            if !self.compares_times(column)? {
                let note = format!(
                    "every row was read, since the source cannot compare `{name}` as a time; cast it to one in the SQL"
                );
                return Ok(Changed { columns: Vec::new(), note: Some(note) });
            }
            changed.columns.push(column);
        }
        Ok(changed)
    }

    /// A row with no language has no translation, and is wanted whichever are read.
    fn push_languages(&mut self, column: &SourceColumn, languages: &[String]) {
        let name = self.as_text("t", column);
        self.push(format!("({name} IS NULL"));
        for language in languages {
            self.push(format!(" OR UPPER({name}) = "));
            self.bind(Bound::Text(language.to_uppercase()));
        }
        self.push(")");
    }

    /// The source's columns, without reading a row.
    pub(crate) fn columns(mut self) -> Result<Vec<String>> {
        Ok(self.describe_source()?.into_iter().map(|column| column.name).collect())
    }

    /// `ours` equal `theirs` in some row of what `from` writes, which ends in a condition.
    fn push_among(
        &mut self,
        ours: &[String],
        theirs: &[String],
        from: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.dialect.server == Product::SqlServer {
            self.push("EXISTS (SELECT 1 FROM ");
            from(self)?;
            for (ours, theirs) in ours.iter().zip(theirs) {
                self.push(format!(" AND {ours} = {theirs}"));
            }
        } else {
            self.push(format!("({}) IN (SELECT {} FROM ", ours.join(", "), theirs.join(", ")));
            from(self)?;
        }
        self.push(")");
        Ok(())
    }

    /// With languages, a key is read in all of them when any one has changed.
    fn push_changed_keys(
        &mut self,
        columns: &[SourceColumn],
        changed: &[&SourceColumn],
        since: Time,
        key: &[Name],
    ) -> Result<()> {
        if self.definition.languages.is_none() {
            self.push_changed("t", changed, since);
            return Ok(());
        }
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for part in key {
            let column = find(columns, part, "the source")?;
            ours.push(self.column("t", column));
            theirs.push(self.column("c", column));
        }
        self.push_among(&ours, &theirs, |composer| {
            composer.push_source("c")?;
            composer.push(" WHERE ");
            composer.push_changed("c", changed, since);
            Ok(())
        })
    }
}
