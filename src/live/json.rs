//! Encodes answers as JSON. Writing to a `Vec` cannot fail, so those results are ignored.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use super::answer::{Answer, NamedTable, Table};
use crate::model::JsonNames;
use crate::model::query::Numbers;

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
}

impl EncodedAnswer {
    pub(super) fn new(answer: &Answer, numbers: Numbers) -> Self {
        let mut out = Vec::with_capacity(16 << 10);
        let _ = write!(out, r#"{{"generation":"{}","#, answer.generation);
        write_page(&answer.page, answer.cursor.as_deref(), numbers, &mut out);
        out.extend(br#","facets":"#);
        write_named_tables(&answer.facets, "values", numbers, &mut out);
        out.extend(br#","metrics":"#);
        match &answer.metrics {
            Some(metrics) => column_names(metrics).write_object(&metrics.rows[0], &mut out, numbers == Numbers::String),
            None => out.extend(b"{}"),
        }
        out.extend(br#","groups":"#);
        write_named_tables(&answer.groups, "rows", numbers, &mut out);
        Self { opening: out.into(), has_cursor: answer.cursor.is_some() }
    }

    pub(super) fn bytes(&self) -> usize {
        self.opening.len()
    }

    /// The whole JSON for one request.
    pub(super) fn complete(&self, origin: Origin, took: Duration) -> Vec<u8> {
        let cached = origin == Origin::Cache;
        let mut out = Vec::with_capacity(self.opening.len() + 48);
        out.extend_from_slice(&self.opening);
        let _ =
            write!(out, r#","cached":{cached},"took_ms":{}.{:03}}}"#, took.as_millis(), took.subsec_micros() % 1_000);
        out
    }
}

/// An object of `total`, `rows` and `cursor` alone.
pub(super) fn encode_page(page: &Table, cursor: Option<&str>) -> Vec<u8> {
    let mut out = vec![b'{'];
    write_page(page, cursor, Numbers::Number, &mut out);
    out.push(b'}');
    out
}

fn write_page(page: &Table, cursor: Option<&str>, numbers: Numbers, out: &mut Vec<u8>) {
    let _ = write!(out, r#""total":{},"rows":"#, page.total);
    write_rows(page, numbers, out);
    out.extend(br#","cursor":"#);
    let _ = serde_json::to_writer(out, &cursor);
}

fn write_named_tables(tables: &[NamedTable], rows_member: &str, numbers: Numbers, out: &mut Vec<u8>) {
    out.push(b'{');
    for (position, NamedTable { name, table }) in tables.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        let _ = serde_json::to_writer(&mut *out, name);
        let _ = write!(out, r#":{{"total":{},"{rows_member}":"#, table.total);
        write_rows(table, numbers, out);
        out.push(b'}');
    }
    out.push(b'}');
}

fn write_rows(table: &Table, numbers: Numbers, out: &mut Vec<u8>) {
    let names = column_names(table);
    out.push(b'[');
    for (position, row) in table.rows.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        names.write_object(row, out, numbers == Numbers::String);
    }
    out.push(b']');
}

fn column_names(table: &Table) -> JsonNames {
    JsonNames::new(table.columns.iter().map(|column| column.name.as_str()))
}
