//! Writes the queries that wrap a dataset's own.

use jiff::tz::TimeZone;

use super::dialect::{Dialect, Product};
use super::parameters::{Bound, Statement, clock_text};
use super::session::Session;
use crate::config::{Definition, Journal};
use crate::model::time::{self, DAY};
use crate::model::{AttributeType, JournalPosition, Name, Result, Scope, Time, find_name, suggest};
use crate::source::raw::{Native, SourceColumn};

/// Which of the source's rows and columns to read. It may give more rows than asked, never fewer.
#[derive(Clone, Default)]
pub(crate) struct Selection<'a> {
    pub scope: Option<&'a Scope>,
    pub languages: Option<&'a [String]>,
    /// Rows whose `changed` columns are at or after this, or all null.
    pub since: Option<Time>,
    /// Rows that the journal names past this position, by these `(attribute, journal column)` pairs.
    pub journal: Option<(&'a JournalPosition, &'a [(Name, String)])>,
    /// The dataset's key.
    pub key: &'a [Name],
    /// Only these columns, each combination once.
    pub distinct: &'a [Name],
    /// Only these columns.
    pub only: &'a [Name],
}

/// A journal with more gaps than this is read from its first gap on.
const LISTED_GAPS: usize = 200;

pub(crate) struct Composer<'a> {
    session: &'a mut Session,
    definition: &'a Definition,
    zone: &'a TimeZone,
    value: &'a dyn Fn(&str) -> Result<Bound>,
    dialect: Dialect,
    statement: Statement,
}

impl<'a> Composer<'a> {
    /// `value` gives the parameters of hand-written SQL.
    pub(crate) fn new(
        session: &'a mut Session,
        definition: &'a Definition,
        zone: &'a TimeZone,
        value: &'a dyn Fn(&str) -> Result<Bound>,
    ) -> Self {
        Self { dialect: session.database.dialect(), session, definition, zone, value, statement: Statement::default() }
    }

    pub(crate) fn rule(mut self, sql: &str) -> Result<Statement> {
        self.statement.push_written(sql, self.dialect, self.value)?;
        Ok(self.statement)
    }

    fn push(&mut self, sql: impl AsRef<str>) {
        self.statement.push(sql.as_ref());
    }

    fn bind(&mut self, value: Bound) {
        self.statement.bind(value, self.dialect);
    }

    /// The dataset's own query or table, under an alias.
    fn push_source(&mut self, alias: &str) -> Result<()> {
        match (&self.definition.source.sql, &self.definition.source.table) {
            (Some(sql), _) => {
                self.push("(");
                self.statement.push_written(sql, self.dialect, self.value)?;
                self.push(")");
            }
            (_, Some(table)) => self.push(self.dialect.table(table)),
            _ => bail!(InvalidConfig, "this load needs `sql` or `table` under [source], or a rule of its own"),
        }
        self.push(format!(" {alias}"));
        Ok(())
    }

    fn describe(&mut self, table: Option<&str>) -> Result<Vec<SourceColumn>> {
        self.push("SELECT * FROM ");
        match table {
            Some(table) => self.push(self.dialect.table(table)),
            None => self.push_source("t")?,
        }
        self.push(" WHERE 1 = 0");
        self.session.describe(&std::mem::take(&mut self.statement))
    }

    pub(crate) fn select(mut self, selection: &Selection) -> Result<Statement> {
        let Selection { scope, languages, since, journal, distinct, only, .. } = *selection;
        if scope.is_none()
            && languages.is_none()
            && since.is_none()
            && journal.is_none()
            && distinct.is_empty()
            && only.is_empty()
        {
            if let Some(sql) = &self.definition.source.sql {
                return self.rule(sql);
            }
            self.push("SELECT * FROM ");
            self.push_source("t")?;
            return Ok(self.statement);
        }
        let columns = self.describe(None)?;
        let journal_columns = self
            .definition
            .journal
            .as_ref()
            .filter(|_| journal.is_some())
            .map(|journal| self.describe(Some(&journal.table)))
            .transpose()?;
        let mut listed = Vec::new();
        for name in distinct.iter().chain(only) {
            listed.push(self.column("t", find(&columns, name, "the source")?));
        }
        let exact = (listed.iter().take(distinct.len()).enumerate())
            .filter_map(|(at, column)| Some(format!("{} AS liveset_{at}", self.dialect.exact_form(column)?)));
        listed.extend(exact.collect::<Vec<_>>());
        let list = if listed.is_empty() { "*".to_owned() } else { listed.join(", ") };
        self.push(format!("SELECT {}{list} FROM ", if distinct.is_empty() { "" } else { "DISTINCT " }));
        self.push_source("t")?;
        let mut joiner = " WHERE ";
        let mut and = |composer: &mut Self| composer.push(std::mem::replace(&mut joiner, " AND "));
        let parts = scope.iter().flat_map(|scope| scope.identifier.0.iter().zip(&scope.given));
        for (controller, (part, _)) in self.definition.controllers().iter().zip(parts).filter(|(_, (_, given))| **given)
        {
            and(&mut self);
            self.push_equals(find(&columns, controller, "the source")?, part.as_deref());
        }
        if let Some((languages, definition)) = languages.zip(self.definition.languages.as_ref()) {
            and(&mut self);
            // A row with no language has no translation, and is wanted whichever are read.
            let column = self.column("t", find(&columns, &definition.attribute, "the source")?);
            self.push(format!("({column} IS NULL"));
            for language in languages {
                self.push(format!(" OR UPPER({column}) = "));
                self.bind(Bound::Text(language.to_uppercase()));
            }
            self.push(")");
        }
        if let Some(since) = since {
            and(&mut self);
            self.push_changed_keys(&columns, since, selection.key)?;
        }
        if let (Some((position, on)), Some(journal), Some(journal_columns)) =
            (journal, &self.definition.journal, &journal_columns)
        {
            and(&mut self);
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            for (attribute, column) in on {
                ours.push(self.column("t", find(&columns, attribute, "the source")?));
                theirs.push(self.column("j", find(journal_columns, column, &journal.table)?));
            }
            self.push_among(&ours, &theirs, |composer| composer.push_entries(journal, journal_columns, position))?;
        }
        Ok(self.statement)
    }

    /// The source's columns, without reading a row.
    pub(crate) fn columns(mut self) -> Result<Vec<String>> {
        Ok(self.describe(None)?.into_iter().map(|column| column.name).collect())
    }

    /// The position and the `on` columns of the entries that `position` awaits.
    pub(crate) fn journal_entries(
        mut self,
        journal: &Journal,
        on: &[(Name, String)],
        position: &JournalPosition,
    ) -> Result<Statement> {
        let columns = self.describe(Some(&journal.table))?;
        journal.flag.iter().try_for_each(|flag| find(&columns, flag, &journal.table).map(drop))?;
        self.push(format!(
            "SELECT {} AS liveset_position",
            self.column("j", find(&columns, &journal.position, &journal.table)?)
        ));
        for (attribute, column) in on {
            self.push(format!(
                ", {} AS {}",
                self.column("j", find(&columns, column, &journal.table)?),
                self.dialect.quote(attribute)
            ));
        }
        self.push(" FROM ");
        self.push_entries(journal, &columns, position)?;
        Ok(self.statement)
    }

    /// The lowest position that the journal still holds.
    pub(crate) fn journal_span(mut self, journal: &Journal) -> Result<Statement> {
        let columns = self.describe(Some(&journal.table))?;
        let position = self.column("j", find(&columns, &journal.position, &journal.table)?);
        let table = self.dialect.table(&journal.table);
        self.push(format!(
            "SELECT MIN({position}) AS liveset_position FROM {table} j UNION ALL SELECT MAX({position}) FROM {table} j"
        ));
        Ok(self.statement)
    }

    fn column(&self, alias: &str, column: &SourceColumn) -> String {
        format!("{alias}.{}", self.dialect.quote(&column.name))
    }

    fn push_entries(&mut self, journal: &Journal, columns: &[SourceColumn], position: &JournalPosition) -> Result<()> {
        let column = self.column("j", find(columns, &journal.position, &journal.table)?);
        let gaps = if position.gaps.len() > LISTED_GAPS { &[] } else { &position.gaps[..] };
        // These are Liveset's own numbers, and a literal fits a column of any width.
        let after = if gaps.is_empty() { position.settled() } else { position.highest };
        self.push(format!("{} j WHERE ({column} > {after}", self.dialect.table(&journal.table)));
        gaps.iter().for_each(|gap| self.push(format!(" OR {column} BETWEEN {} AND {}", gap.first, gap.last)));
        self.push(")");
        Ok(())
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
            ours.iter().zip(theirs).for_each(|(ours, theirs)| self.push(format!(" AND {ours} = {theirs}")));
        } else {
            self.push(format!("({}) IN (SELECT {} FROM ", ours.join(", "), theirs.join(", ")));
            from(self)?;
        }
        self.push(")");
        Ok(())
    }

    fn push_equals(&mut self, column: &SourceColumn, part: Option<&str>) {
        let name = self.column("t", column);
        let kind = column.kind();
        let is_text = kind.is_none_or(AttributeType::is_text);
        // An enum or a UUID would refuse a value that is not one of its own.
        let compared = if is_text && column.opaque { format!("CAST({name} AS text)") } else { name.clone() };
        match part {
            None if is_text => self.push(format!("({name} IS NULL OR {compared} = '')")),
            None => self.push(format!("{name} IS NULL")),
            Some(part) if kind.is_some_and(|kind| !kind.is_text() && kind.span(part, self.zone).is_none()) => {
                self.push("1 = 0")
            }
            // SQLite compares a number with text only where a column's declaration says how.
            Some(part) if self.dialect.server == Product::Sqlite => {
                self.push(format!("({name} = "));
                self.bind(Bound::Text(part.to_owned()));
                let boolean = AttributeType::Boolean
                    .read(part)
                    .and_then(|cell| cell.number())
                    .filter(|_| kind == Some(AttributeType::Boolean));
                if let Some(number) = part.parse().ok().or(boolean) {
                    self.push(format!(" OR {name} = {number}"));
                }
                if time::Written::iso(part).is_some() {
                    self.push(format!(" OR julianday({name}) = julianday("));
                    self.bind(Bound::Text(part.to_owned()));
                    self.push(")");
                }
                self.push(")");
            }
            Some(part) => {
                let number = kind
                    .filter(|kind| matches!(kind, AttributeType::Integer | AttributeType::Boolean))
                    .and_then(|kind| kind.read(part)?.number());
                let wide = self.dialect.server == Product::Postgres && kind.is_some_and(AttributeType::is_exact_number);
                self.push(format!("{compared} = {}", if wide { "CAST(" } else { "" }));
                self.bind(number.map_or_else(|| Bound::Text(part.to_owned()), Bound::Integer));
                self.push(if !wide {
                    ""
                } else if number.is_some() {
                    " AS bigint)"
                } else {
                    " AS numeric)"
                });
            }
        }
    }

    /// With languages, a key is read in all of them when any one has changed.
    fn push_changed_keys(&mut self, columns: &[SourceColumn], since: Time, key: &[Name]) -> Result<()> {
        if self.definition.languages.is_none() {
            return self.push_changed("t", columns, since);
        }
        let key: Vec<_> = key.iter().map(|part| find(columns, part, "the source")).collect::<Result<_>>()?;
        let [ours, theirs] =
            ["t", "c"].map(|alias| key.iter().map(|part| self.column(alias, part)).collect::<Vec<_>>());
        self.push_among(&ours, &theirs, |composer| {
            composer.push_source("c")?;
            composer.push(" WHERE ");
            composer.push_changed("c", columns, since)
        })
    }

    fn push_changed(&mut self, alias: &str, columns: &[SourceColumn], since: Time) -> Result<()> {
        let local = since.lowest_local_from(self.zone);
        let day = |micros: i64| Bound::Text(clock_text(micros)[..10].to_owned());
        let mut all_null = Vec::new();
        self.push("(");
        for changed in &self.definition.incremental.changed.0 {
            let column = find(columns, changed, "the source")?;
            let name = self.column(alias, column);
            all_null.push(format!("{name} IS NULL"));
            self.push(format!("({name} >= "));
            match (self.dialect.server, column.native) {
                // Text in many spellings: the first test can use an index, and the second is exact.
                (Product::Sqlite, _) => {
                    self.bind(day(local - DAY));
                    self.push(format!(" AND COALESCE(julianday({name}) + (length({name}) <= 10) >= julianday(CASE WHEN substr({name}, 11) GLOB '*[Z+-]*' THEN "));
                    self.bind(Bound::Text(clock_text(since.0)));
                    self.push(" ELSE ");
                    self.bind(Bound::Text(clock_text(local)));
                    self.push(" END), 1)");
                }
                (Product::Oracle | Product::SqlServer, Native::Typed(AttributeType::Date)) => {
                    self.bind(Bound::Since(since.minus(std::time::Duration::from_secs(86_400))))
                }
                (_, Native::Typed(AttributeType::Date)) => self.bind(day(local)),
                (Product::Oracle | Product::SqlServer, _) => self.bind(Bound::Since(since)),
                (Product::Postgres, _) if column.zoned => self.bind(Bound::Since(since)),
                _ => self.bind(Bound::Text(clock_text(if column.zoned { since.0 } else { local }))),
            }
            self.push(") OR ");
        }
        self.push(format!("({}))", all_null.join(" AND ")));
        Ok(())
    }
}

fn find<'c>(columns: &'c [SourceColumn], name: &str, place: &str) -> Result<&'c SourceColumn> {
    let names = columns.iter().map(|column| column.name.as_str());
    let position = find_name(name, names.clone());
    position
        .map(|at| &columns[at])
        .ok_or_else(|| fault!(SchemaChanged, "{place} has no column `{name}`{}", suggest(name, names)))
}
