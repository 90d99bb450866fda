//! Turns one row for each key and language into one row for each key.
//!
//! A key's rows may come in any order and from different queries, so a unit's rows wait in memory until all are read.

use std::collections::BTreeSet;

use super::rejections::Rejections;
use crate::config::Operation;
use crate::load::merge::{duplicate, missing_key};
use crate::load::planner::SourcePlan;
use crate::model::{
    Attribute, Batch, Code, Key, KeyTable, Languages, Name, PushOperation, Reservation, Result, Schema, find_name,
    limits,
};
use crate::source::Typed;

/// A batch, and a row in it, as `Batch::gather_column` takes them.
type Place = (u32, u32);
/// Gathering it gives a null.
const NOWHERE: Place = (u32::MAX, 0);

/// One key's row in one language.
#[derive(Clone, Copy)]
struct Row {
    /// A place in [`Translations::languages`].
    language: u16,
    place: Place,
}

pub(super) struct Translations<'a> {
    plan: &'a SourcePlan,
    /// Only these languages, if the request names any.
    wanted: Option<&'a [String]>,
    batches: Vec<Typed>,
    keys: KeyTable,
    /// In the order met; `None` for rows with no language.
    languages: Vec<Option<String>>,
    /// By the key's number.
    rows: Vec<Vec<Row>>,
    pub memory: Reservation,
}

impl<'a> Translations<'a> {
    pub(super) fn new(plan: &'a SourcePlan, wanted: Option<&'a [String]>) -> Self {
        Self {
            plan,
            wanted,
            batches: Vec::new(),
            keys: KeyTable::default(),
            languages: Vec::new(),
            rows: Vec::new(),
            memory: Reservation::default(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn languages_met(&self) -> impl Iterator<Item = String> {
        self.languages.iter().flatten().cloned()
    }

    fn is_wanted(&self, language: &str) -> bool {
        self.wanted.is_none_or(|wanted| wanted.iter().any(|one| one.trim().eq_ignore_ascii_case(language)))
    }

    /// `attribute` is the one that names the language.
    fn number_of(&mut self, language: &Option<String>, attribute: &str) -> Result<u16> {
        if let Some(number) = self.languages.iter().position(|known| known == language) {
            return Ok(number as u16);
        }
        if self.languages.len() >= limits::LIST_ITEMS {
            bail!(LimitExceeded, "`{attribute}` holds more than the limit of {} languages", limits::LIST_ITEMS);
        }
        self.languages.push(language.clone());
        Ok(self.languages.len() as u16 - 1)
    }

    pub(super) fn add(&mut self, typed: Typed, schema: &Schema, rejections: &mut Rejections) -> Result<()> {
        let plan = self.plan;
        let Some(definition) = &plan.step.definition.languages else { return Ok(()) };
        let (attribute, columns) = (&definition.attribute, &typed.batch.columns);
        let column = find_name(attribute, columns.iter().map(|(name, _)| &**name)).map(|at| &columns[at].1);
        // Pushed rows and updates may leave it out, and are then in the default language.
        let should_have_it = plan.step.push.is_none() && typed.absent.is_empty();
        if column.is_none() && typed.batch.rows > 0 && should_have_it && !plan.source.is_named() {
            bail!(
                SchemaChanged,
                "`languages.attribute` names the column `{attribute}`, which {} does not have",
                typed.source
            );
        }
        for (row, key) in Key::of_rows(&typed.batch, &schema.key).into_iter().enumerate() {
            let written = match column {
                Some(column) => column.value(row).to_string(),
                None if should_have_it => String::new(),
                None => definition.default.clone(),
            };
            let language = Some(written.trim().to_uppercase()).filter(|language| !language.is_empty());
            if language.as_ref().is_some_and(|language| !self.is_wanted(language)) {
                continue;
            }
            let Some(key) = key else {
                rejections.add(Code::MissingKey, missing_key(&typed, row, schema))?;
                continue;
            };
            let number = self.number_of(&language, attribute)?;
            let (key, _) = self.keys.add(key);
            self.rows.resize(self.keys.len(), Vec::new());
            match self.rows[key].iter().find(|known| known.language == number) {
                None => self.rows[key].push(Row { language: number, place: (self.batches.len() as u32, row as u32) }),
                // Each language's query brings the rows that have none.
                Some(_) if language.is_none() => {}
                Some(Row { place: (batch, earlier), .. }) => {
                    let first = self.batches.get(*batch as usize).unwrap_or(&typed);
                    let place = format!("{} {}, in the same language", first.unit, first.lines[*earlier as usize]);
                    rejections.add(Code::DuplicateKey, duplicate(&typed, row, schema, &place))?;
                }
            }
        }
        self.batches.push(typed);
        Ok(())
    }

    /// Of some rows of one key, the default language's, else the first by its language's name.
    fn preferred<'r>(&self, rows: impl Iterator<Item = &'r Row>, default: &str) -> Place {
        let preference = |row: &&Row| {
            let language = self.languages[usize::from(row.language)].as_deref();
            (language != Some(default), language)
        };
        rows.min_by_key(preference).map_or(NOWHERE, |row| row.place)
    }

    /// For each key, its row in `language`. A row with no language counts as the default's.
    fn places_in(&self, keys: &[Vec<Row>], language: &str, default: &str) -> Vec<Place> {
        let is_in_it = |row: &&Row| self.languages[usize::from(row.language)].as_deref().unwrap_or(default) == language;
        keys.iter().map(|rows| self.preferred(rows.iter().filter(is_in_it), default)).collect()
    }

    /// Whether the row at `place` says nothing of the attribute, so that the stored value stays.
    fn leaves_out(&self, (batch, row): Place, attribute: &Attribute, operation: Operation) -> bool {
        let Some(typed) = self.batches.get(batch as usize) else { return true };
        let absent = typed.absent.iter().find(|(name, _)| *name == attribute.name);
        operation == Operation::Update && absent.is_none_or(|(_, rows)| rows[row as usize])
    }

    /// One row for each key, in batches. What is not translated comes from the key's preferred row.
    pub(super) fn combined(&self, schema: &Schema, operation: Operation) -> impl Iterator<Item = Result<Typed>> {
        self.rows.chunks(limits::SEGMENT_ROWS).map(move |keys| self.combine(keys, schema, operation))
    }

    fn combine(&self, keys: &[Vec<Row>], schema: &Schema, operation: Operation) -> Result<Typed> {
        let Some(Languages { default, all }) = &schema.languages else {
            bail!(Internal, "the schema has no languages")
        };
        let preferred: Vec<Place> = keys.iter().map(|rows| self.preferred(rows.iter(), default)).collect();
        let mut typed = Typed {
            batch: Batch::new(keys.len()),
            source: self.batches[0].source.clone(),
            unit: self.batches[0].unit.clone(),
            lines: preferred.iter().map(|(batch, row)| self.batches[*batch as usize].lines[*row as usize]).collect(),
            absent: Vec::new(),
            rejected: Vec::new(),
            unreadable: Batch::default(),
        };
        // A push in one language leaves the others as they are.
        let keeps_others = operation == Operation::Update || self.plan.step.push == Some(PushOperation::Upsert);
        let sources: Vec<&Batch> = self.batches.iter().map(|typed| &typed.batch).collect();
        let mut add_column = |name: Name, attribute: &Attribute, places: &[Place]| -> Result<()> {
            typed.batch.set(name.clone(), Batch::gather_column(&sources, &attribute.name, places)?);
            if keeps_others {
                let left_out = places.iter().map(|place| self.leaves_out(*place, attribute, operation)).collect();
                typed.absent.push((name, left_out));
            }
            Ok(())
        };
        let names: BTreeSet<&Name> = sources.iter().flat_map(|batch| &batch.columns).map(|(name, _)| name).collect();
        for attribute in names.into_iter().filter_map(|name| schema.exact(name)) {
            if !attribute.translated {
                add_column(attribute.name.clone(), attribute, &preferred)?;
                continue;
            }
            for language in all {
                let places = self.places_in(keys, language, default);
                add_column(Schema::translation(&attribute.name, language), attribute, &places)?;
            }
        }
        Ok(typed)
    }
}
