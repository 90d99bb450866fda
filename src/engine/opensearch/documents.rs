//! Rows as documents.
//!
//! A document groups its values by how they are stored, as in `{"text": {"city": "Oslo"}, "long": {"amount": 1250}}`.
//! So one mapping serves every schema, and a column can change type in a clone. Every type but text and float is
//! the whole number that the embedded engine stores, since the cluster's own decimal and date types lose digits.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::answers::{items, unreadable};
use super::summary::{Summary, TERM_BYTES};
use crate::engine::words;
use crate::model::{AttributeType, Batch, Cell, ColumnBuilder, Key, Name, Result, Shape, float_bits, float_from_bits};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_');

pub(super) fn mapping(mark: Json) -> Json {
    let groups = [("text", "keyword"), ("words", "keyword"), ("long", "long"), ("count", "long"), ("double", "double")];
    let mut properties = json!({
        "row": {"type": "long"},
        "key": {"type": "keyword"},
        "hash": {"type": "long", "index": false},
        "whole": {"type": "object", "enabled": false},
    });
    groups.iter().for_each(|(group, _)| properties[group] = json!({"type": "object"}));
    let templates =
        groups.map(|(group, kind)| json!({group: {"path_match": format!("{group}.*"), "mapping": {"type": kind}}}));
    json!({
        "_meta": mark,
        "_source": {"excludes": ["words", "count"]},
        "date_detection": false,
        "dynamic_templates": templates,
        "properties": properties,
    })
}

fn group_of(kind: AttributeType) -> &'static str {
    match kind {
        AttributeType::Float => "double",
        _ if kind.is_text() => "text",
        _ => "long",
    }
}

fn escaped(column: &str) -> String {
    utf8_percent_encode(column, ESCAPED).to_string()
}

pub(super) fn path_in(group: &str, column: &str) -> String {
    format!("{group}.{}", escaped(column))
}

pub(super) fn path(column: &str, kind: AttributeType) -> String {
    path_in(group_of(kind), column)
}

pub(super) fn to_json(cell: Cell, kind: AttributeType) -> Json {
    match cell {
        Cell::Null => Json::Null,
        Cell::Text(text) => text.into(),
        Cell::Number(bits) if kind == AttributeType::Float => float_from_bits(bits).into(),
        Cell::Number(number) => number.into(),
    }
}

pub(super) fn to_cell(json: &Json, kind: AttributeType) -> Result<Cell<'_>> {
    let cell = match json {
        Json::Null => Some(Cell::Null),
        Json::String(text) => Some(Cell::Text(text)).filter(|_| kind.is_text()),
        _ if kind == AttributeType::Float => json.as_f64().map(float_bits).map(Cell::Number),
        _ => json.as_i64().map(Cell::Number),
    };
    cell.ok_or_else(|| unreadable(&kind.with_article()))
}

/// Rows that are ready to be written.
pub(super) struct Rows {
    pub batch: Batch,
    pub first_number: u64,
    pub keys: Vec<Option<Key>>,
    pub hashes: Vec<i64>,
    pub columns: BTreeMap<Name, Summary>,
}

/// Each word of a text with the text's length, from which relevance is computed.
fn word_terms(text: &str) -> String {
    words(text).iter().map(|word| json!(format!("{word} {}", text.len())).to_string() + ",").collect()
}

/// Adds `"name":[values],` to a group's members, without the brackets for a single value.
fn add_member(group: &mut Vec<u8>, name: &str, is_list: bool, mut values: impl FnMut(&mut Vec<u8>)) {
    ["\"", name, if is_list { "\":[" } else { "\":" }].iter().for_each(|part| group.extend(part.as_bytes()));
    values(group);
    group.pop_if(|last| *last == b',');
    group.extend(if is_list { &b"],"[..] } else { b"," });
}

fn add_value(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *out, value).expect("writing to a Vec cannot fail");
    out.push(b',');
}

impl Rows {
    /// For each row, the two lines of a bulk request that index it.
    pub(super) fn actions(&self, rows: Range<usize>) -> impl Iterator<Item = Vec<u8>> {
        let stored =
            self.batch.columns.iter().filter_map(|(name, column)| Some((name, column, self.columns.get(name)?)));
        let columns: Vec<_> = stored.map(|(name, column, summary)| (escaped(name), column, summary)).collect();
        let mut terms = HashMap::<&str, String>::default();
        let mut groups = ["text", "long", "double", "words", "count", "whole"].map(|name| (name, Vec::new()));
        rows.map(move |row| {
            let [(_, texts), (_, longs), (_, doubles), (_, words), (_, counts), (_, whole)] = &mut groups;
            for (name, column, summary) in columns.iter().filter(|(_, column, _)| column.cell(row) != Cell::Null) {
                let Shape { kind, multi, searched } = summary.shape;
                let numbers = || column.cells(row).filter_map(Cell::number);
                let strings = || column.cells(row).filter_map(Cell::text);
                if kind == AttributeType::Float {
                    add_member(doubles, name, multi, |out| numbers().for_each(|n| add_value(out, &float_from_bits(n))));
                    continue;
                }
                if !kind.is_text() {
                    add_member(longs, name, multi, |out| numbers().for_each(|number| add_value(out, &number)));
                    continue;
                }
                add_member(texts, name, multi, |out| {
                    strings().for_each(|text| add_value(out, &&text[..text.floor_char_boundary(TERM_BYTES)]))
                });
                if strings().any(|text| text.len() > TERM_BYTES) {
                    add_member(whole, name, multi, |out| strings().for_each(|text| add_value(out, &text)));
                }
                if searched {
                    add_member(words, name, true, |out| {
                        strings()
                            .for_each(|text| out.extend(terms.entry(text).or_insert_with(|| word_terms(text)).bytes()))
                    });
                }
                // The cluster keeps a row's texts as a set, and so cannot count repeats.
                if multi {
                    add_member(counts, name, false, |out| add_value(out, &strings().count()));
                }
            }
            let (number, hash) = (self.first_number + row as u64, self.hashes[row]);
            let key = self.keys[row].map_or(String::new(), |key| key.to_string());
            let start = format!(r#"{{"row":{number},"key":"{key}","hash":{hash}"#);
            let mut action = format!("{{\"index\":{{\"_id\":\"{number}\"}}}}\n{start}").into_bytes();
            for (name, members) in groups.iter_mut().filter(|(_, members)| !members.is_empty()) {
                members.pop();
                [&b",\""[..], name.as_bytes(), b"\":{", members, b"}"].iter().for_each(|part| action.extend(*part));
                members.clear();
            }
            action.extend(b"}\n");
            action
        })
    }
}

/// The parts of a document's source that hold these columns.
pub(super) fn source_paths(columns: &[(&Name, &Summary)]) -> Json {
    let paths = columns.iter().flat_map(|(name, summary)| {
        [Some(path(name, summary.shape.kind)), summary.is_cut().then(|| path_in("whole", name))]
    });
    paths.flatten().chain(["row".to_owned()]).collect()
}

pub(super) fn to_batch(hits: &[&Json], columns: &[(&Name, &Summary)]) -> Result<Batch> {
    let mut batch = Batch::new(hits.len());
    for (name, Summary { shape, .. }) in columns {
        let (member, mut builder) = (escaped(name), ColumnBuilder::new(shape.kind, shape.multi));
        for source in hits.iter().map(|hit| &hit["_source"]) {
            let value = source["whole"].get(&member).unwrap_or(&source[group_of(shape.kind)][&member]);
            if value.is_array() {
                let cells: Vec<_> = items(value).iter().map(|item| to_cell(item, shape.kind)).collect::<Result<_>>()?;
                builder.push_all(cells.into_iter());
            } else {
                builder.push(to_cell(value, shape.kind)?);
            }
        }
        batch.set((*name).clone(), builder.finish());
    }
    Ok(batch)
}
