//! Sends one query to the database, with its parameters bound, and hands its rows to the merge.

use std::collections::BTreeSet;

use super::fetch::{Handling, Producer};
use super::languages::Translations;
use super::reading::Reading;
use super::scopes::Coverage;
use super::spool::{Spool, SpoolWriter};
use super::units::Unit;
use crate::config::Operation;
use crate::load::merge::Rank;
use crate::model::{
    AttributeType, Identifier, JournalPosition, Mark, Name, QueryReport, Result, Scope, Time, find_name, limits,
    suggest,
};
use crate::source::database::{Bound, Composer, Selection, Session, Statement, parameter_names};
use crate::source::{RawBatch, Sink};

/// An open database, and what has been learnt from it.
pub(super) struct Source {
    pub session: Session,
    pub spool: Spool,
    pub mark: Mark,
    /// The languages that the source has, once asked.
    pub languages: Option<Vec<String>>,
    /// For an incremental load: the position to read on from, and the journal's column for each attribute.
    pub journal: Option<(JournalPosition, Vec<(Name, String)>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Text<'a> {
    Rule(&'a str),
    /// Composed: the unit's rows, or those changed since its date.
    Rows,
    /// Composed: the rows that the journal names.
    Journaled,
    Keys,
}

#[derive(Clone, Copy)]
pub(super) struct Query<'a> {
    pub operation: Operation,
    /// Its rank among the load's queries; for a rule, its number.
    pub rule: usize,
    pub text: Text<'a>,
}

pub(super) enum Spooling {
    Off,
    Write(SpoolWriter),
    /// The rows were read by an earlier attempt.
    Replay {
        attempt: u32,
    },
}

impl Reading<'_> {
    /// The value of `:name` in hand-written SQL.
    fn parameter(&self, name: &str, unit: &Unit, language: Option<&str>) -> Result<Bound> {
        let definition = &self.intent.definition;
        let text = |text: Option<String>| text.map_or(Bound::Null, Bound::Text);
        if let Some(at) = find_name(name, definition.controllers().iter().map(String::as_str)) {
            let Some(identifier) = &unit.identifier else {
                bail!(
                    InvalidConfig,
                    "`:{name}` is a controller, which only a rule may name; [source]'s query is filtered by Liveset"
                );
            };
            return Ok(match (&identifier.0[at], self.controller_kinds()[at]) {
                // A value that the column cannot hold matches no row.
                (Some(part), Some(kind)) if kind.read(part).is_none() => Bound::Null,
                (Some(part), Some(AttributeType::Integer)) => part.parse().map_or(Bound::Null, Bound::Integer),
                (part, _) => text(part.clone()),
            });
        }
        for params in [&unit.options.params, &definition.source.params] {
            if let Some(value) =
                find_name(name, params.keys().map(String::as_str)).and_then(|at| params.values().nth(at))
            {
                return Ok(value
                    .0
                    .as_i64()
                    .or(value.0.as_bool().map(i64::from))
                    .map_or_else(|| text(value.text()), Bound::Integer));
            }
        }
        Ok(match name.to_lowercase().as_str() {
            // With no last run everything has changed since; every database can hold this year.
            "last_run" => Bound::Since(unit.since.unwrap_or(Time::try_from("1753-01-02".to_owned())?)),
            "identifier" => text(unit.identifier.as_ref().map(Identifier::to_string)),
            "language" => text(language.map(str::to_owned)),
            _ => {
                let known = definition.source.params.keys().chain(definition.controllers()).map(String::as_str);
                bail!(
                    InvalidConfig,
                    "the SQL names `:{name}`, which has no value in `params`{}",
                    suggest(name, known.chain(["last_run", "identifier", "language"]))
                )
            }
        })
    }

    pub(super) fn compose(
        &self,
        source: &mut Source,
        unit: &Unit,
        language: Option<&str>,
        write: impl FnOnce(Composer) -> Result<Statement>,
    ) -> Result<Statement> {
        let value = |name: &str| self.parameter(name, unit, language);
        write(Composer::new(&mut source.session, &self.intent.definition, self.typer.zone(), &value))
    }

    /// Runs a query whose few rows are read as text.
    pub(super) fn read_text(
        &mut self,
        source: &mut Source,
        operation: &str,
        statement: &Statement,
    ) -> Result<Vec<RawBatch>> {
        let report =
            QueryReport { operation: operation.to_owned(), sql: statement.sql.clone(), ..QueryReport::default() };
        let mut batches = Vec::new();
        self.timed(Some(report), |reading| {
            let mut keep = |batch: RawBatch| {
                batches.push(batch);
                Ok(())
            };
            source.session.query("the query", statement, &mut Sink::new(&reading.task.cancel, &mut keep))?;
            Ok((batches.iter().map(|batch| batch.rows() as u64).sum(), None))
        })?;
        Ok(batches)
    }

    pub(super) fn discover_identifiers(
        &mut self,
        source: &mut Source,
        scope: Option<&Scope>,
    ) -> Result<BTreeSet<Identifier>> {
        let (definition, mut found) = (&self.intent.definition, BTreeSet::new());
        if definition.source.sql.is_none() && definition.source.table.is_none() {
            return Ok(found);
        }
        let controllers: Vec<Name> = definition.controllers().iter().map(|name| name.as_str().into()).collect();
        let selection = Selection { scope, distinct: &controllers, ..Selection::default() };
        let statement = self.compose(source, &self.intent.unit(None), None, |composer| composer.select(&selection))?;
        for batch in self.read_text(source, "identifiers", &statement)? {
            let kinds: Vec<_> = self
                .controller_kinds()
                .into_iter()
                .zip(&batch.columns)
                .map(|(known, column)| known.or(column.kind()))
                .collect();
            for row in 0..batch.rows() {
                let parts = (0..controllers.len())
                    .map(|column| batch.cell(row, column).filter(|part| !part.is_empty()).map(str::to_owned));
                let identifier = Identifier(parts.collect()).canonical(&kinds);
                identifier.check_length()?;
                found.insert(identifier);
            }
            if found.len() > limits::IDENTIFIERS {
                bail!(
                    LimitExceeded,
                    "the source has more than the limit of {} identifiers; choose coarser controllers",
                    limits::IDENTIFIERS
                );
            }
        }
        Ok(found)
    }

    /// The languages to read one at a time: those asked for, else all that the source has.
    fn languages_of(&mut self, source: &mut Source, unit: &Unit) -> Result<Vec<String>> {
        let definition = &self.intent.definition;
        let Some(languages) = &definition.languages else { return Ok(Vec::new()) };
        if let Some(known) = unit.options.languages.as_ref().or(source.languages.as_ref()) {
            return Ok(known
                .iter()
                .map(|language| language.trim().to_owned())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect());
        }
        let mut found: Vec<String> = vec![languages.default.clone()];
        let names_language = definition.source.sql.as_ref().is_some_and(|sql| names_language(sql));
        if (definition.source.sql.is_some() || definition.source.table.is_some()) && !names_language {
            let selection = Selection { distinct: &[languages.attribute.as_str().into()], ..Selection::default() };
            let statement = self.compose(source, unit, None, |composer| composer.select(&selection))?;
            let batches = self.read_text(source, "languages", &statement)?;
            found.splice(
                ..0,
                batches
                    .iter()
                    .flat_map(|batch| (0..batch.rows()).filter_map(|row| batch.cell(row, 0)).map(str::to_owned)),
            );
        } else {
            found.extend(self.schema.languages.iter().flat_map(|known| known.all.clone()));
        }
        let mut listed = BTreeSet::new();
        found.retain(|language| listed.insert(language.to_uppercase()));
        Ok(source.languages.insert(found).clone())
    }

    pub(super) fn run(
        &mut self,
        source: &mut Source,
        query: &Query,
        unit: &Unit,
        coverage: &Coverage,
        spooling: &mut Spooling,
    ) -> Result<()> {
        let (intent, operation) = (self.intent, query.operation);
        let by_language = match query.text {
            Text::Rule(sql) => names_language(sql),
            _ if intent.definition.source.sql.as_ref().is_some_and(|sql| names_language(sql)) => true,
            Text::Rows => self.config.settings.sequential_load.by_language.contains(intent.dataset),
            Text::Journaled | Text::Keys => false,
        };
        let languages = if by_language { self.languages_of(source, unit)? } else { Vec::new() };
        let attempt = if let Spooling::Replay { attempt } = spooling { *attempt } else { Rank::THIS_ATTEMPT };
        let rank = Rank { attempt, rule: query.rule };
        let handling =
            Handling { operation, rank, coverage, languages: unit.options.languages.as_deref(), on_batch: &|_, _| {} };
        let mut translations = Translations::default();
        for language in languages.iter().map(Some).chain(languages.is_empty().then_some(None)) {
            let label = format!("{} {language:?}", query.rule);
            let rule = matches!(query.text, Text::Rule(_)).then_some(query.rule);
            let name = rule.map_or_else(|| "query result".to_owned(), |rule| format!("rule {rule}'s result"));
            let statement = if matches!(spooling, Spooling::Replay { .. }) {
                None
            } else {
                Some(self.statement(source, query, unit, language)?)
            };
            let report = statement.as_ref().map(|statement| QueryReport {
                operation: operation.name().to_owned(),
                rule,
                sql: statement.sql.clone(),
                identifier: unit.identifier.as_ref().map(Identifier::to_string),
                language: language.cloned(),
                ..QueryReport::default()
            });
            let Source { session, spool, .. } = source;
            let produce: Producer = match (&statement, &unit.identifier) {
                (Some(statement), _) => Box::new(|sink| session.query(&name, statement, sink)),
                (None, identifier) => {
                    Box::new(|sink| identifier.iter().try_for_each(|identifier| spool.replay(identifier, &label, sink)))
                }
            };
            let mut tap = |batch: &RawBatch| {
                if let Spooling::Write(writer) = spooling { writer.add(&label, batch) } else { Ok(()) }
            };
            match operation {
                Operation::DeleteByQuery => self.delete_by_query(produce, &mut tap, coverage, report)?,
                _ => self.apply(&handling, produce, &mut tap, &mut translations, report)?,
            }
        }
        translations.merge(self, operation, rank)
    }

    fn statement(
        &self,
        source: &mut Source,
        query: &Query,
        unit: &Unit,
        language: Option<&String>,
    ) -> Result<Statement> {
        let (scope, journal) = (unit.identifier.clone().map(Scope::from), source.journal.clone());
        let languages = language.map(std::slice::from_ref).or(unit.options.languages.as_deref());
        let mut selection =
            Selection { scope: scope.as_ref(), languages, key: &self.schema.key, ..Selection::default() };
        let controllers =
            if unit.coverage().is_whole() { Vec::new() } else { self.resolve(self.intent.definition.controllers()) };
        let identifying: Vec<Name> = self
            .schema
            .key
            .iter()
            .chain(controllers.iter().filter(|name| !self.schema.key.contains(name)))
            .cloned()
            .collect();
        match query.text {
            Text::Rule(sql) => {
                return self.compose(source, unit, language.map(String::as_str), |composer| composer.rule(sql));
            }
            Text::Rows => {
                selection.since = unit.since.filter(|_| !self.intent.definition.incremental.changed.0.is_empty())
            }
            Text::Journaled => selection.journal = journal.as_ref().map(|(position, on)| (position, &on[..])),
            Text::Keys => selection.only = &identifying,
        }
        if selection.since.is_some() || matches!(query.text, Text::Keys) {
            self.require_key("a load that does not replace the rows")?;
        }
        self.compose(source, unit, language.map(String::as_str), |composer| composer.select(&selection))
    }
}

fn names_language(sql: &str) -> bool {
    parameter_names(sql).any(|name| name.eq_ignore_ascii_case("language"))
}
