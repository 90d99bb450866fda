//! CSV and its relatives.

use std::io::Read;
use std::ops::Range;

use super::errors::unreadable;
use super::header::{Row, SAMPLE_ROWS, is_filled};
use super::records::Records;
use super::sums::Sums;
use super::table::{ShortRows, Table};
use crate::config::SourceDefinition;
use crate::model::Result;
use crate::source::Sink;
use crate::source::raw::Spelling;

const SAMPLE_BYTES: u64 = 128 << 10;

/// `usual` is the format's own delimiter, which the options or the file's contents may overrule. `text_again`
/// reads the file once more from its start, for the few files that have totals to check.
pub(super) fn read<T: Read>(
    name: &str,
    mut text: impl Read,
    text_again: impl Fn() -> T,
    options: &SourceDefinition,
    usual: u8,
    sink: &mut Sink,
) -> Result<()> {
    let mut sample = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(|cause| unreadable(name, cause))?;
    let declared = take_delimiter_line(&mut sample);
    let delimiter = match (options.delimiter, declared) {
        (Some(configured), _) => configured.0,
        (None, Some(declared)) => declared,
        (None, None) => likeliest_delimiter(&sample, usual),
    };
    let spelling = match delimiter {
        b';' => Spelling::PeopleWithSemicolons,
        b',' => Spelling::PeopleWithCommas,
        _ => Spelling::People,
    };
    sink.begin(name, "line", spelling)?;
    let mut records = Records::new(name, sample.chain(text), delimiter);
    let header_line = options.header_row.map_or(0, |line| line.get());
    let mut first_rows = Vec::new();
    while (first_rows.len() < SAMPLE_ROWS || records.line <= header_line) && records.advance()? {
        let row = Row { line: records.line, cells: records.cells().map(<[u8]>::to_vec).collect() };
        if row.filled() > 0 {
            first_rows.push(row);
        }
    }
    let catch_up = |lines: Range<u64>, sums: &mut Sums| add_up(text_again(), delimiter, lines, sums).is_ok();
    let (mut table, below) = Table::start(name, first_rows, options, ShortRows::Reject, Some(&catch_up), sink)?;
    for row in below {
        table.add(row, sink)?;
    }
    while records.advance()? {
        let (text, ends) = records.record();
        let cell = |at: usize| &text[if at == 0 { 0 } else { ends[at - 1] as usize + 1 }..ends[at] as usize];
        if table.lets_pass(ends.len(), cell) {
            sink.cells(text, ends);
            sink.end_row(records.line)?;
        } else {
            table.add(Row { line: records.line, cells: records.cells().map(<[u8]>::to_vec).collect() }, sink)?;
        }
    }
    table.finish(name, sink)
}

fn add_up(text: impl Read, delimiter: u8, lines: Range<u64>, sums: &mut Sums) -> Result<()> {
    let mut records = Records::new("", text, delimiter);
    while records.advance()? && records.line < lines.end {
        if lines.contains(&records.line) && records.cells().any(is_filled) {
            sums.add(&records.cells().collect::<Vec<_>>());
        }
    }
    Ok(())
}

/// Reads Excel's `sep=;` from the start of `sample`. The line stays, empty, so that the others keep their numbers.
fn take_delimiter_line(sample: &mut Vec<u8>) -> Option<u8> {
    let [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] = sample[..] else { return None };
    if !matches!(delimiter, b'\t' | b' ' | b'!' | b'#'..=b'~') {
        return None;
    }
    sample.drain(..5);
    Some(delimiter)
}

/// How well a delimiter splits a sample. The fields are compared in this order.
#[derive(PartialEq, PartialOrd)]
struct Score {
    /// How many rows have the commonest width.
    rows: usize,
    width: usize,
    is_usual: bool,
}

/// The delimiter that gives the most rows of one width. Of equals, the later in the list wins.
fn likeliest_delimiter(sample: &[u8], usual: u8) -> u8 {
    let mut likeliest = usual;
    let mut best_score = None;
    for delimiter in [b'|', b',', b';', b'\t'] {
        let score = score(sample, delimiter, usual);
        if score.is_some() && score >= best_score {
            likeliest = delimiter;
            best_score = score;
        }
    }
    likeliest
}

/// `None` unless a third of the rows split into the same number of cells, and that is more than one.
fn score(sample: &[u8], delimiter: u8, usual: u8) -> Option<Score> {
    let mut records = Records::new("", sample, delimiter);
    let mut widths = Vec::new();
    while widths.len() < SAMPLE_ROWS && records.advance().unwrap_or(false) {
        widths.push(records.cells().count());
    }
    let all_rows = widths.len();
    widths.retain(|width| *width > 1);
    widths.sort_unstable();
    // Of widths that are equally common, this is the last, and so the widest.
    let commonest = widths.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
    if commonest.len() * 3 < all_rows {
        return None;
    }
    Some(Score { rows: commonest.len(), width: commonest[0], is_usual: delimiter == usual })
}
