//! Encodes answers as JSON. Writing to a `Vec` cannot fail, so those results are ignored.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use utoipa::ToSchema;

use super::answer::{Answer, Basis, Column, NamedTable, Table};
use crate::model::query::Numbers;
use crate::model::{AttributeType, Budget, Charged, Format, JsonNames, Meter, Result, Value};

/// Where an answer came from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Cache,
    Scan,
}

/// An answer's JSON, without the members that differ from one request to the next and without its closing brace.
#[derive(Clone)]
pub(super) struct EncodedAnswer {
    opening: Arc<[u8]>,
    pub has_cursor: bool,
    pub basis: Arc<Basis>,
}

/// It counts against the pool until the client has taken it.
pub(crate) type AnswerJson = Charged<Vec<u8>>;

/// The JSON of one request's answer. It shares its opening with the cache, and counts against the pool all the same.
pub(crate) struct CompleteAnswer {
    pub opening: Charged<Arc<[u8]>>,
    pub ending: String,
}

impl CompleteAnswer {
    pub(crate) fn write_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.opening);
        out.extend_from_slice(self.ending.as_bytes());
    }
}

impl EncodedAnswer {
    pub(super) fn new(answer: &Answer, numbers: Numbers, budget: &Budget) -> Result<Self> {
        let mut encoder = Encoder::new(numbers, budget);
        let _ = write!(encoder.out, r#"{{"generation":"{}","#, answer.generation);
        encoder.page(&answer.page, answer.cursor.as_deref())?;
        encoder.out.extend(br#","facets":"#);
        encoder.named_tables(&answer.facets, "values")?;
        encoder.out.extend(br#","metrics":"#);
        match &answer.metrics {
            Some(metrics) => encoder.row(&column_names(metrics), &metrics.rows[0])?,
            None => encoder.out.extend(b"{}"),
        }
        encoder.out.extend(br#","groups":"#);
        encoder.named_tables(&answer.groups, "rows")?;
        encoder.all_columns(answer)?;
        if answer.restricted {
            encoder.out.extend(br#","restricted":true"#);
        }
        if let Some(search) = &answer.did_you_mean {
            encoder.out.extend(br#","did_you_mean":"#);
            let _ = serde_json::to_writer(&mut encoder.out, search);
        }
        budget.keep(budget.reserve(encoder.out.len())?);
        Ok(Self {
            opening: encoder.out.into(),
            has_cursor: answer.cursor.is_some(),
            basis: Arc::new(answer.basis.clone()),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.opening.len()
    }

    /// The whole JSON for one request.
    pub(super) fn complete(&self, origin: Origin, took: Duration, budget: &Budget) -> Result<CompleteAnswer> {
        let cached = origin == Origin::Cache;
        let bytes = self.opening.len();
        let memory = if cached { budget.reserve_at_once(bytes)? } else { budget.reserve(bytes)? };
        let ending =
            format!(r#","cached":{cached},"took_ms":{}.{:03}}}"#, took.as_millis(), took.subsec_micros() % 1_000);
        Ok(CompleteAnswer { opening: Charged::new(self.opening.clone(), memory), ending })
    }
}

/// An object of `total`, `rows`, `cursor` and perhaps `previous`.
pub(super) fn encode_changes(
    page: &Table,
    previous: Option<&Table>,
    cursor: Option<&str>,
    budget: &Budget,
) -> Result<AnswerJson> {
    let mut encoder = Encoder::new(Numbers::Number, budget);
    encoder.out.push(b'{');
    encoder.page(page, cursor)?;
    if let Some(previous) = previous {
        encoder.out.extend(br#","previous":"#);
        encoder.rows(previous)?;
    }
    encoder.out.push(b'}');
    Ok(Charged::new(encoder.out, encoder.meter.into_reservation()))
}

struct Encoder<'a> {
    out: Vec<u8>,
    quotes_numbers: bool,
    meter: Meter<'a>,
}

impl<'a> Encoder<'a> {
    fn new(numbers: Numbers, budget: &'a Budget) -> Self {
        let quotes_numbers = numbers == Numbers::String;
        Self { out: Vec::with_capacity(16 << 10), quotes_numbers, meter: Meter::new(budget) }
    }

    fn page(&mut self, page: &Table, cursor: Option<&str>) -> Result<()> {
        let _ = write!(self.out, r#""total":{},"rows":"#, page.total);
        self.rows(page)?;
        self.out.extend(br#","cursor":"#);
        let _ = serde_json::to_writer(&mut self.out, &cursor);
        Ok(())
    }

    fn named_tables(&mut self, tables: &[NamedTable], rows_member: &str) -> Result<()> {
        self.out.push(b'{');
        for (position, NamedTable { name, table }) in tables.iter().enumerate() {
            if position > 0 {
                self.out.push(b',');
            }
            let _ = serde_json::to_writer(&mut self.out, name);
            let _ = write!(self.out, r#":{{"total":{},"{rows_member}":"#, table.total);
            self.rows(table)?;
            if let Some(others) = &table.others {
                let figures = &table.columns[table.columns.len() - others.len()..];
                self.out.extend(br#","others":"#);
                self.row(&JsonNames::new(figures.iter().map(|column| column.name.as_str())), others)?;
            }
            self.out.push(b'}');
        }
        self.out.push(b'}');
        Ok(())
    }

    fn all_columns(&mut self, answer: &Answer) -> Result<()> {
        let before = self.out.len();
        let columns = Columns {
            rows: described(&answer.page.columns),
            metrics: answer.metrics.as_ref().map_or_else(Vec::new, |metrics| described(&metrics.columns)),
            groups: answer.groups.iter().map(|group| (group.name.as_str(), described(&group.table.columns))).collect(),
        };
        self.out.extend(br#","columns":"#);
        let _ = serde_json::to_writer(&mut self.out, &columns);
        self.meter.add(self.out.len() - before)
    }

    fn rows(&mut self, table: &Table) -> Result<()> {
        let names = column_names(table);
        self.out.push(b'[');
        for (position, row) in table.rows.iter().enumerate() {
            if position > 0 {
                self.out.push(b',');
            }
            self.row(&names, row)?;
        }
        self.out.push(b']');
        Ok(())
    }

    /// Names repeat in every row, so the JSON can be far larger than the values.
    fn row(&mut self, names: &JsonNames, row: &[Value]) -> Result<()> {
        let before = self.out.len();
        names.write_object(row, &mut self.out, self.quotes_numbers);
        self.meter.add(self.out.len() - before)
    }
}

fn column_names(table: &Table) -> JsonNames {
    JsonNames::new(table.columns.iter().map(|column| column.name.as_str()))
}

/// The columns of an answer's tables.
#[derive(Serialize, ToSchema)]
pub(crate) struct Columns<'a> {
    rows: Vec<DescribedColumn<'a>>,
    metrics: Vec<DescribedColumn<'a>>,
    groups: BTreeMap<&'a str, Vec<DescribedColumn<'a>>>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct DescribedColumn<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    #[schema(value_type = String)]
    kind: AttributeType,
    /// Its name, unless the config gives it another.
    label: &'a str,
    format: Option<Format>,
}

fn described(columns: &[Column]) -> Vec<DescribedColumn<'_>> {
    let mut described = Vec::with_capacity(columns.len());
    for Column { name, kind, label, format, .. } in columns {
        described.push(DescribedColumn { name, kind: *kind, label: label.as_ref().unwrap_or(name), format: *format });
    }
    described
}
