//! JSON and NDJSON, streamed a record at a time.
//!
//! A file is an array of objects, objects one after another, or one object that wraps such an array.
//! Nested objects become columns such as `address.city`.

use std::fmt;
use std::io::{BufRead, BufReader, Cursor, Read};

use foldhash::HashMap;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Deserializer, Map, Value as Json};

use super::errors::unreadable;
use super::wrapper::{Position, Wrapping};
use crate::model::{Error, Result, limits};
use crate::source::Sink;
use crate::source::raw::{LIST_SEPARATOR, Native, SourceColumn, Spelling, not_utf8};

const BUFFER_BYTES: usize = 256 << 10;

pub(super) fn read_json(name: &str, mut text: impl Read, wrapping: Wrapping, sink: &mut Sink) -> Result<()> {
    let start = read_start(name, &mut text)?;
    if start.trim_ascii().is_empty() {
        bail!(SourceFailed, "{name} is empty; JSON with no rows is `[]`");
    }
    let text = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(text));
    read_documents(name, text, wrapping, sink)
}

/// A file that starts with an array, or whose lines are said to wrap their rows, is read as JSON.
pub(super) fn read_ndjson(name: &str, mut text: impl Read, wrapping: Wrapping, sink: &mut Sink) -> Result<()> {
    let start = read_start(name, &mut text)?;
    let first_character = start.trim_ascii_start().first().copied();
    let text = BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(text));
    match (first_character, wrapping) {
        (Some(b'['), _) | (Some(_), Wrapping::At(_)) => read_documents(name, text, wrapping, sink),
        _ => read_lines(name, text, sink),
    }
}

/// Reads up to and including the first byte that is not white space, and at most a buffer's worth.
fn read_start(name: &str, text: &mut impl Read) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    while start.len() < BUFFER_BYTES && start.last().is_none_or(u8::is_ascii_whitespace) {
        let length = text.by_ref().take(1).read_to_end(&mut start).map_err(|cause| unreadable(name, cause))?;
        if length == 0 {
            break;
        }
    }
    Ok(start)
}

/// Reads arrays or objects, one after another. Invalid JSON fails the file.
fn read_documents(name: &str, text: BufReader<impl Read>, wrapping: Wrapping, sink: &mut Sink) -> Result<()> {
    sink.begin(name, "record", Spelling::Program)?;
    let mut writer = RowWriter::new(sink);
    let mut parser = Deserializer::from_reader(text);
    loop {
        let document = match (&mut writer).deserialize(&mut parser) {
            Ok(document) => document,
            Err(cause) => return Err(writer.failure.unwrap_or_else(|| invalid_json(name, &cause))),
        };
        let is_last = parser.end().is_ok();
        if let Document::Object(object) = document {
            let position = match (writer.count, is_last) {
                (0, true) => Position::Only,
                (0, false) => Position::First,
                _ => Position::Later,
            };
            if let Some(doubt) = wrapping.doubt(&object, position) {
                writer.sink.note(doubt);
            }
            for record in wrapping.records(object, position).map_err(|error| error.at(name))? {
                writer.count += 1;
                writer.add(record)?;
            }
        }
        if is_last {
            return Ok(());
        }
    }
}

fn invalid_json(name: &str, cause: &serde_json::Error) -> Error {
    let message = cause.to_string();
    if message.starts_with("invalid unicode") {
        return not_utf8(format_args!("{name} line {}", cause.line()));
    }
    unreadable(name, format_args!("it is not valid JSON: {message}"))
}

/// Reads a record from each line. Invalid JSON rejects only its line.
fn read_lines(name: &str, mut text: impl BufRead, sink: &mut Sink) -> Result<()> {
    sink.begin(name, "line", Spelling::Program)?;
    let mut writer = RowWriter::new(sink);
    let limit = limits::RECORD_BYTES as u64;
    let mut line = Vec::new();
    loop {
        line.clear();
        writer.count += 1;
        let length = text.by_ref().take(limit).read_until(b'\n', &mut line).map_err(|cause| unreadable(name, cause))?;
        if length == 0 {
            return Ok(());
        }
        if length == limits::RECORD_BYTES {
            bail!(LimitExceeded, "{name} line {} is longer than the limit of {limit} bytes", writer.count);
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        let written = std::str::from_utf8(&line).map_err(|_| not_utf8(format_args!("{name} line {}", writer.count)))?;
        // There are several if the file's lines end in a carriage return alone.
        let parsed: Result<Vec<Json>, _> = Deserializer::from_str(written).into_iter().collect();
        match parsed {
            Ok(records) => {
                for record in records {
                    writer.add(record)?;
                }
            }
            Err(cause) => {
                let message = cause.to_string();
                let without_place = message.split(" at line").next().unwrap_or("");
                writer.sink.reject(writer.count, format_args!("it is not valid JSON: {without_place}"))?;
            }
        }
    }
}

/// Hands records to a sink as rows, and adds a column for each new name.
struct RowWriter<'a, 's> {
    sink: &'a mut Sink<'s>,
    /// The column of each name.
    positions: HashMap<String, usize>,
    /// The number of the current line or record.
    count: u64,
    /// The error that stopped the parser, which can only carry its own kind.
    failure: Option<Error>,
}

impl<'a, 's> RowWriter<'a, 's> {
    fn new(sink: &'a mut Sink<'s>) -> Self {
        Self { sink, positions: HashMap::default(), count: 0, failure: None }
    }

    fn add(&mut self, record: Json) -> Result<()> {
        let Json::Object(members) = record else {
            return self.sink.reject(self.count, "it is not an object of names and values");
        };
        let mut values = Vec::new();
        flatten(None, members, &mut values);
        if values.iter().any(|(name, _)| !self.positions.contains_key(name)) {
            let mut columns = self.sink.columns().to_vec();
            for (name, _) in &values {
                if !self.positions.contains_key(name) {
                    self.positions.insert(name.clone(), columns.len());
                    columns.push(SourceColumn::new(name, Native::Unknown));
                }
            }
            self.sink.set_columns(columns)?;
        }
        let mut cells = vec![None; self.positions.len()];
        for (name, value) in &values {
            let column = self.positions[name];
            if cells[column].is_some() {
                return self.sink.reject(self.count, format_args!("it has two values for `{name}`"));
            }
            cells[column] = Some(value);
        }
        if values.is_empty() {
            return Ok(());
        }
        for (column, cell) in cells.into_iter().enumerate() {
            add_cell(self.sink, column, cell);
        }
        self.sink.end_row(self.count)
    }

    fn add_next<E: de::Error>(&mut self, record: Json) -> Result<(), E> {
        self.count += 1;
        if let Err(failure) = self.add(record) {
            let parser_error = E::custom(&failure);
            self.failure = Some(failure);
            return Err(parser_error);
        }
        Ok(())
    }
}

/// Adds a JSON value as a cell, and notes what it shows of its column.
fn add_cell(sink: &mut Sink, column: usize, cell: Option<&Json>) {
    let mut quoted = false;
    match cell {
        None => sink.absent(),
        Some(Json::Null) => sink.null(),
        Some(Json::String(text)) => {
            quoted = !text.is_empty();
            sink.cell(text);
        }
        Some(Json::Number(number)) => sink.cell(number.as_str()),
        Some(Json::Array(items)) if items.iter().all(can_be_list_item) => {
            quoted = items.iter().any(Json::is_string);
            sink.columns()[column].list = true;
            let mut texts = Vec::new();
            for item in items {
                match item {
                    Json::Null => {}
                    Json::String(text) => texts.push(text.clone()),
                    other => texts.push(other.to_string()),
                }
            }
            sink.list(&texts);
        }
        Some(other) => sink.formatted(other),
    }
    if quoted && sink.columns()[column].native == Native::Unknown {
        sink.columns()[column].native = Native::Quoted;
    }
}

fn can_be_list_item(item: &Json) -> bool {
    match item {
        Json::Array(_) | Json::Object(_) => false,
        Json::String(text) => !text.contains(LIST_SEPARATOR),
        _ => true,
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

/// A value at the top of a file.
enum Document {
    /// Its records have been written as they were parsed.
    Array,
    Object(Map<String, Json>),
}

impl<'de> DeserializeSeed<'de> for &mut RowWriter<'_, '_> {
    type Value = Document;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Document, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut RowWriter<'_, '_> {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Document, A::Error> {
        while let Some(record) = items.next_element()? {
            self.add_next(record)?;
        }
        Ok(Document::Array)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Document, A::Error> {
        let mut members = Map::new();
        while let Some((name, value)) = entries.next_entry::<String, Json>()? {
            members.insert(name, value);
        }
        Ok(Document::Object(members))
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs_io::DecodeReaderBytes;

    use super::*;
    use crate::model::Cancel;
    use crate::source::RawBatch;

    /// The line or record number of each row. The decoder's first read gives only three bytes.
    fn numbers_of_rows(text: &str, read: impl Fn(&mut dyn Read, &mut Sink) -> Result<()>) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        let mut keep = |batch: RawBatch| {
            numbers.extend(batch.lines);
            Ok(())
        };
        let cancel = Cancel::default();
        let mut sink = Sink::new(&cancel, &mut keep);
        read(&mut DecodeReaderBytes::new(text.as_bytes()), &mut sink)?;
        sink.flush()?;
        Ok(numbers)
    }

    #[test]
    fn white_space_may_come_before_the_first_value() {
        let json = |text| numbers_of_rows(text, |text, sink| read_json("f", text, Wrapping::Usual, sink));
        let ndjson = |text| numbers_of_rows(text, |text, sink| read_ndjson("f", text, Wrapping::Usual, sink));
        let array = "\n    [{\"a\": 1}, {\"a\": 2}]";
        assert_eq!(json(array).unwrap(), [1, 2]);
        assert_eq!(ndjson(array).unwrap(), [1, 2]);
        assert_eq!(ndjson("\n\n\n\n{\"a\": 1}\n").unwrap(), [5]);
        assert!(json("\n    \n").unwrap_err().message.contains("is empty"));
    }
}
