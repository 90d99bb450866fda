//! CSV and its relatives.

use std::io::Read;

use super::errors::unreadable;
use super::header::{Row, SAMPLE_ROWS};
use super::records::Records;
use super::table::{Table, is_total_label};
use crate::config::SourceDefinition;
use crate::model::Result;
use crate::source::Sink;
use crate::source::raw::Spelling;

const SAMPLE_BYTES: u64 = 128 << 10;

pub(super) fn read(
    name: &str,
    mut text: impl Read,
    options: &SourceDefinition,
    usual: u8,
    sink: &mut Sink,
) -> Result<()> {
    let mut sample = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(|cause| unreadable(name, cause))?;
    let mut delimiter = options.delimiter.map(|delimiter| delimiter.0);
    // Excel's way to name the delimiter. The line stays, empty, so that the others keep their numbers.
    if let [b's', b'e', b'p', b'=', named @ (b'\t' | b' ' | b'!' | b'#'..=b'~'), b'\r' | b'\n', ..] = sample[..] {
        delimiter = delimiter.or(Some(named));
        sample.drain(..5);
    }
    let delimiter = delimiter.unwrap_or_else(|| likeliest_delimiter(&sample, usual));
    sink.begin(name, "line", if delimiter == b';' { Spelling::PeopleWithSemicolons } else { Spelling::People })?;
    let mut records = Records::new(name, sample.chain(text), delimiter);
    let last_wanted = options.header_row.map_or(0, |line| line.get());
    let mut rows = Vec::new();
    while (rows.len() < SAMPLE_ROWS || records.line <= last_wanted) && records.advance()? {
        let row = Row { line: records.line, cells: records.cells().map(<[u8]>::to_vec).collect() };
        rows.extend((row.filled() > 0).then_some(row));
    }
    let mut table = Table::start(name, rows, options, false, sink)?;
    let mut plain_width = table.plain_width();
    while records.advance()? {
        let (text, ends) = records.record();
        let first = records.cells().find(|cell| !cell.is_empty()).unwrap_or_default();
        if Some(ends.len()) == plain_width && !first.trim_ascii_start().is_empty() && !is_total_label(first) {
            sink.cells(text, ends);
            sink.end_row(records.line)?;
        } else {
            table.add(records.line, &records.cells().collect::<Vec<_>>(), sink)?;
            plain_width = table.plain_width();
        }
    }
    table.finish(name, sink)
}

/// The delimiter that gives the most rows of one width.
fn likeliest_delimiter(sample: &[u8], usual: u8) -> u8 {
    let score = |delimiter: u8| {
        let (mut records, mut widths) = (Records::new("", sample, delimiter), Vec::new());
        while widths.len() < SAMPLE_ROWS && records.advance().unwrap_or(false) {
            widths.push(records.cells().count());
        }
        let rows = widths.len();
        widths.retain(|width| *width > 1);
        widths.sort_unstable();
        let commonest = widths.chunk_by(|a, b| a == b).map(|same| (same.len(), same[0])).max();
        commonest.filter(|(same, _)| same * 3 >= rows).map(|(same, width)| (same, width, delimiter == usual))
    };
    let scored = [b'|', b',', b';', b'\t'].into_iter().filter_map(|delimiter| Some((score(delimiter)?, delimiter)));
    scored.max_by_key(|(score, _)| *score).map_or(usual, |(_, delimiter)| delimiter)
}
