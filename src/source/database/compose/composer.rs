//! One statement as it is written, and the source that it wraps.

use jiff::tz::TimeZone;

use super::nesting::Nested;
use crate::config::{Definition, SourceDefinition};
use crate::model::{Result, find_name, suggest};
use crate::source::database::dialect::Dialect;
use crate::source::database::parameters::{Bound, Statement};
use crate::source::database::session::Session;
use crate::source::raw::SourceColumn;

/// Writes one statement. The dataset's rows have the alias `t`, a second copy of them `c`, and the journal `j`.
pub(crate) struct Composer<'a> {
    pub(super) session: &'a mut Session,
    pub(super) definition: &'a Definition,
    pub(super) source: &'a SourceDefinition,
    pub(super) zone: &'a TimeZone,
    /// Gives the value of a parameter of hand-written SQL.
    parameter_value: &'a dyn Fn(&str) -> Result<Bound>,
    pub(super) dialect: Dialect,
    pub(super) statement: Statement,
    /// Whether the outer query has its `WHERE` yet.
    pub(super) has_condition: bool,
}

impl<'a> Composer<'a> {
    pub(crate) fn new(
        session: &'a mut Session,
        definition: &'a Definition,
        source: &'a SourceDefinition,
        zone: &'a TimeZone,
        parameter_value: &'a dyn Fn(&str) -> Result<Bound>,
    ) -> Self {
        Self {
            dialect: session.dialect(),
            session,
            definition,
            source,
            zone,
            parameter_value,
            statement: Statement::default(),
            has_condition: false,
        }
    }

    pub(crate) fn rule(mut self, sql: &str) -> Result<Statement> {
        self.push_written(sql)?;
        Ok(self.statement)
    }

    pub(super) fn push(&mut self, sql: impl AsRef<str>) {
        self.statement.push(sql.as_ref());
    }

    fn push_written(&mut self, sql: &str) -> Result<()> {
        self.statement.push_written(sql, self.dialect, self.parameter_value)
    }

    pub(super) fn bind(&mut self, value: Bound) {
        self.statement.bind(value, self.dialect);
    }

    /// The dataset's own query or table, under an alias.
    pub(super) fn push_source(&mut self, alias: &str) -> Result<()> {
        match (&self.source.sql, &self.source.table) {
            (Some(sql), _) => {
                self.push("(");
                self.push_written(Nested::of(sql, self.dialect.syntax()).select)?;
                self.push(")");
            }
            (_, Some(table)) => self.push(self.dialect.table(table)),
            _ => bail!(InvalidConfig, "this load needs `sql` or `table` under [source], or a rule of its own"),
        }
        self.push(format!(" {alias}"));
        Ok(())
    }

    pub(super) fn describe_source(&mut self) -> Result<Vec<SourceColumn>> {
        self.begin_query("SELECT * FROM ")?;
        self.push_source("t")?;
        self.push(" WHERE 1 = 0");
        let statement = self.end_query()?;
        self.session.describe(&statement)
    }

    fn nested(&self) -> Nested<'a> {
        Nested::of(self.source.sql.as_deref().unwrap_or_default(), self.dialect.syntax())
    }

    /// Starts a query that will hold the source.
    pub(super) fn begin_query(&mut self, start: &str) -> Result<()> {
        let with = self.nested().with;
        if !with.is_empty() {
            self.push_written(with)?;
            self.push(" ");
        }
        self.push(start);
        Ok(())
    }

    pub(super) fn end_query(&mut self) -> Result<Statement> {
        let option = self.nested().option;
        if !option.is_empty() {
            self.push(" ");
            self.push_written(option)?;
        }
        Ok(std::mem::take(&mut self.statement))
    }

    /// The column as text, where the server would not compare it with any text as it is, as with an enum.
    pub(super) fn as_text(&self, alias: &str, column: &SourceColumn) -> String {
        let name = self.column(alias, column);
        if column.opaque { format!("CAST({name} AS text)") } else { name }
    }

    pub(super) fn column(&self, alias: &str, column: &SourceColumn) -> String {
        format!("{alias}.{}", self.dialect.quote(&column.name))
    }
}

pub(super) fn find<'c>(columns: &'c [SourceColumn], name: &str, place: &str) -> Result<&'c SourceColumn> {
    let names = columns.iter().map(|column| column.name.as_str());
    match find_name(name, names.clone()) {
        Some(position) => Ok(&columns[position]),
        None => bail!(SchemaChanged, "{place} has no column `{name}`{}", suggest(name, names)),
    }
}
