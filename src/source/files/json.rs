//! JSON and NDJSON, streamed a record at a time.
//!
//! A file is an array of objects, objects one after another, or one object that wraps such an array.
//! Nested objects become columns such as `address.city`.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use foldhash::HashMap;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Map, Value as Json};

use super::errors::unreadable;
use crate::model::{Error, Result, limits};
use crate::source::Sink;
use crate::source::raw::{Native, SourceColumn, Spelling, not_utf8};

pub(super) fn read(name: &str, text: impl Read, by_line: bool, sink: &mut Sink) -> Result<()> {
    let mut text = BufReader::with_capacity(256 << 10, text);
    let start = text.fill_buf().map_err(|cause| unreadable(name, cause))?.trim_ascii_start();
    if start.is_empty() && !by_line {
        bail!(SourceFailed, "{name} is empty; JSON with no rows is `[]`");
    }
    let by_line = by_line && !start.starts_with(b"[");
    sink.begin(name, if by_line { "line" } else { "record" }, Spelling::Program)?;
    let mut records = RowWriter { sink, positions: HashMap::default(), count: 0, failure: None };
    if by_line {
        return lines(name, text, &mut records);
    }
    let mut parser = Deserializer::from_reader(text);
    loop {
        if let Err(cause) = (&mut records).deserialize(&mut parser) {
            return Err(records.failure.take().unwrap_or_else(|| match cause.to_string() {
                text if text.starts_with("invalid unicode") => not_utf8(format_args!("{name} line {}", cause.line())),
                text => unreadable(name, format_args!("it is not valid JSON: {text}")),
            }));
        }
        if parser.end().is_ok() {
            return Ok(());
        }
    }
}

fn lines(name: &str, mut text: impl BufRead, records: &mut RowWriter) -> Result<()> {
    let mut line = Vec::new();
    loop {
        line.clear();
        records.count += 1;
        let limit = limits::RECORD_BYTES as u64;
        match text.by_ref().take(limit).read_until(b'\n', &mut line).map_err(|cause| unreadable(name, cause))? {
            0 => return Ok(()),
            limits::RECORD_BYTES => {
                bail!(LimitExceeded, "{name} line {} is longer than the limit of {limit} bytes", records.count)
            }
            _ if line.trim_ascii().is_empty() => continue,
            _ => {}
        }
        let written =
            std::str::from_utf8(&line).map_err(|_| not_utf8(format_args!("{name} line {}", records.count)))?;
        // Several, if the file's lines end in a carriage return alone.
        match Deserializer::from_str(written).into_iter().collect::<Result<Vec<Json>, _>>() {
            Ok(found) => found.into_iter().try_for_each(|record| records.add(record))?,
            Err(cause) => {
                let cause = cause.to_string();
                records.sink.reject(
                    records.count,
                    format_args!("it is not valid JSON: {}", cause.split(" at line").next().unwrap_or("")),
                )?;
            }
        }
    }
}

struct RowWriter<'a, 's> {
    sink: &'a mut Sink<'s>,
    positions: HashMap<String, usize>,
    count: u64,
    /// Ours, where the parser can only carry its own kind of error.
    failure: Option<Error>,
}

impl RowWriter<'_, '_> {
    fn add(&mut self, record: Json) -> Result<()> {
        let Json::Object(members) = record else {
            return self.sink.reject(self.count, "it is not an object of names and values");
        };
        let mut values = Vec::new();
        flatten(None, members, &mut values);
        if values.iter().any(|(name, _)| !self.positions.contains_key(name)) {
            let mut columns = self.sink.columns().to_vec();
            for (name, _) in &values {
                self.positions.entry(name.clone()).or_insert_with(|| {
                    columns.push(SourceColumn::new(name, Native::Unknown));
                    columns.len() - 1
                });
            }
            self.sink.set_columns(columns)?;
        }
        let mut cells = vec![None; self.positions.len()];
        for (name, value) in &values {
            if cells[self.positions[name]].replace(value).is_some() {
                return self.sink.reject(self.count, format_args!("it has two values for `{name}`"));
            }
        }
        if values.is_empty() {
            return Ok(());
        }
        cells.into_iter().enumerate().for_each(|(column, cell)| add_cell(self.sink, column, cell));
        self.sink.end_row(self.count)
    }

    fn add_next<E: de::Error>(&mut self, record: Json) -> Result<(), E> {
        self.count += 1;
        self.add(record).map_err(|error| E::custom(self.failure.insert(error)))
    }
}

/// Adds a JSON value as a cell, and notes what it shows of its column.
fn add_cell(sink: &mut Sink, column: usize, cell: Option<&Json>) {
    let is_scalar =
        |item: &Json| !item.is_array() && !item.is_object() && !item.as_str().is_some_and(|text| text.contains('\0'));
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut quoted = false;
    match cell {
        None => sink.absent(),
        Some(Json::Null) => sink.null(),
        Some(Json::String(text)) => {
            quoted = !text.is_empty();
            sink.cell(text);
        }
        Some(Json::Number(number)) => sink.cell(number.as_str()),
        Some(Json::Array(items)) if items.iter().all(is_scalar) => {
            quoted = items.iter().any(Json::is_string);
            sink.columns()[column].list = true;
            sink.list(&items.iter().filter(|item| !item.is_null()).map(text).collect::<Vec<_>>());
        }
        Some(other) => sink.formatted(other),
    }
    if quoted && sink.columns()[column].native == Native::Unknown {
        sink.columns()[column].native = Native::Quoted;
    }
}

fn flatten(prefix: Option<&str>, members: Map<String, Json>, values: &mut Vec<(String, Json)>) {
    for (name, value) in members {
        let name = match prefix {
            None if name.trim().len() == name.len() => name,
            None => name.trim().to_owned(),
            Some(prefix) => format!("{prefix}.{}", name.trim()),
        };
        match value {
            Json::Object(nested) => flatten(Some(&name), nested, values),
            value => values.push((name, value)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut RowWriter<'_, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut RowWriter<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(record) = items.next_element()? {
            self.add_next(record)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        const WRAPPERS: [&str; 7] = ["data", "rows", "items", "records", "results", "result", "value"];
        let mut members = Map::new();
        while let Some((name, value)) = entries.next_entry::<String, Json>()? {
            members.insert(name, value);
        }
        let wraps = |(name, value): &(&String, &Json)| {
            let usual = WRAPPERS.contains(&name.to_lowercase().as_str());
            value.as_array().is_some_and(|items| items.iter().all(Json::is_object) && (usual || members.len() == 1))
        };
        let wrapper = members.iter().find(wraps).map(|(name, _)| name.clone()).filter(|_| self.count == 0);
        match wrapper.and_then(|name| members.remove(&name)) {
            Some(Json::Array(records)) => records.into_iter().try_for_each(|record| self.add_next(record)),
            _ => self.add_next(Json::Object(members)),
        }
    }
}
