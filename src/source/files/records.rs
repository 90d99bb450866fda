//! Splits delimited text into records and cells.
//!
//! `split_plain` takes the usual line 32 bytes at a time, and `csv_core` takes any other. On the benchmarks' flights
//! (33 MB, no quotes) the `csv` crate needs 2.6 times the CPU time, as the median of five interleaved runs. With every
//! cell quoted it needs 0.7 to 0.9 times, so the gain is for files that quote few cells. The tests below hold the
//! records to that crate's.

use std::io::{BufRead, BufReader, Read};

use csv_core::ReadRecordResult;
use wide::u8x32;

use super::errors::unreadable;
use crate::model::{Result, limits};

/// Records with their line numbers. The parser accepts any quoting, so a record of several lines is checked
/// here: a stray quote must not swallow the rows below it.
pub(super) struct Records<'a, R> {
    name: &'a str,
    /// Ends with an added line break, so that only an open quote leaves a record unfinished.
    input: BufReader<std::io::Chain<R, &'static [u8]>>,
    parser: csv_core::Reader,
    delimiter: u8,
    /// The current record's cells, each followed by one ASCII character, and where each ends.
    text: Vec<u8>,
    ends: Vec<u32>,
    /// Room for the parser's output: cells end to end, and where each ends.
    parsed_text: Vec<u8>,
    parsed_ends: Vec<usize>,
    /// The record that the parser read, as it was written.
    written: Vec<u8>,
    /// The line on which the current record starts.
    pub line: u64,
    next_line: u64,
    /// Whether the last byte read was a carriage return, so that a line feed now starts no new line.
    after_return: bool,
}

impl<'a, R: Read> Records<'a, R> {
    pub(super) fn new(name: &'a str, input: R, delimiter: u8) -> Self {
        let mut parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        // It drops a byte-order mark from the first input that it sees, which may be any line here.
        parser.read_record(b"\n", &mut [0], &mut [0]);
        Self {
            name,
            input: BufReader::with_capacity(256 << 10, input.chain(&b"\n"[..])),
            parser,
            delimiter,
            text: Vec::new(),
            ends: Vec::new(),
            parsed_text: vec![0; 4_096],
            parsed_ends: vec![0; 64],
            written: Vec::new(),
            line: 0,
            next_line: 1,
            after_return: false,
        }
    }

    /// Passes over line breaks, counting them. False at the end of the input.
    fn skip_breaks(&mut self) -> Result<bool> {
        loop {
            let buffer = self.input.fill_buf();
            let buffer =
                buffer.map_err(|cause| unreadable(self.name, format_args!("after line {}: {cause}", self.line)))?;
            let Some(&byte) = buffer.first() else { return Ok(false) };
            if byte != b'\r' && byte != b'\n' {
                return Ok(true);
            }
            if byte == b'\r' || !self.after_return {
                self.next_line += 1;
            }
            self.after_return = byte == b'\r';
            self.input.consume(1);
        }
    }

    /// Moves to the next record. False at the end of the input.
    pub(super) fn advance(&mut self) -> Result<bool> {
        if !self.skip_breaks()? {
            return Ok(false);
        }
        self.line = self.next_line;
        match split_plain(self.input.buffer(), self.delimiter, &mut self.text, &mut self.ends) {
            Some(line_break) => {
                self.after_return = self.input.buffer()[line_break] == b'\r';
                self.input.consume(line_break + 1);
                self.next_line += 1;
            }
            None => self.parse()?,
        }
        Ok(true)
    }

    /// Reads a record of any form.
    fn parse(&mut self) -> Result<()> {
        let name = self.name;
        let line = self.line;
        let open_quote =
            || fault!(SourceFailed, "{name} line {line}: a quote opens here and is not closed where its cell ends");
        self.written.clear();
        let mut text_length = 0;
        let mut cell_count = 0;
        loop {
            let input =
                self.input.fill_buf().map_err(|cause| unreadable(name, format_args!("at line {line}: {cause}")))?;
            if input.is_empty() {
                return Err(open_quote());
            }
            let (result, read, new_text, new_cells) = self.parser.read_record(
                input,
                &mut self.parsed_text[text_length..],
                &mut self.parsed_ends[cell_count..],
            );
            text_length += new_text;
            cell_count += new_cells;
            self.written.extend(&input[..read]);
            self.after_return = read > 0 && input[read - 1] == b'\r';
            self.input.consume(read);
            match result {
                ReadRecordResult::Record => break,
                _ if self.written.len() > limits::RECORD_BYTES => {
                    bail!(
                        LimitExceeded,
                        "{name} line {line} is longer than the limit of {} bytes; is a quote left open?",
                        limits::RECORD_BYTES
                    )
                }
                ReadRecordResult::OutputFull => self.parsed_text.resize(self.parsed_text.len() * 2, 0),
                ReadRecordResult::OutputEndsFull => self.parsed_ends.resize(self.parsed_ends.len() * 2, 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => {}
            }
        }
        let breaks =
            self.written.windows(2).filter(|pair| pair[0] == b'\n' || (pair[0] == b'\r' && pair[1] != b'\n')).count();
        self.next_line += 1 + breaks as u64;
        if breaks > 0 && !quotes_close_at_cell_ends(&self.written, self.delimiter) {
            return Err(open_quote());
        }
        let has_backslash_quote = self.written.windows(2).any(|pair| pair == b"\\\"");
        if has_backslash_quote && !quotes_close_at_cell_ends(&self.written, self.delimiter) {
            bail!(
                SourceFailed,
                "{name} line {line}: a quote inside a cell is written `\\\"`; write it as two quotes, `\"\"`"
            );
        }
        self.text.clear();
        self.ends.clear();
        let mut start = 0;
        for &end in &self.parsed_ends[..cell_count] {
            self.text.extend(&self.parsed_text[start..end]);
            start = end;
            self.ends.push(self.text.len() as u32);
            self.text.push(self.delimiter);
        }
        Ok(())
    }

    /// As [`Sink::cells`](crate::source::Sink::cells) takes it.
    pub(super) fn record(&self) -> (&[u8], &[u32]) {
        (&self.text, &self.ends)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| {
            let cell = &self.text[start..end as usize];
            start = end as usize + 1;
            cell
        })
    }
}

/// Splits the record at the start of `input`, and gives the place of its line break. Gives `None` unless the record
/// is one line whose quotes only enclose whole cells.
fn split_plain(input: &[u8], delimiter: u8, text: &mut Vec<u8>, ends: &mut Vec<u32>) -> Option<usize> {
    text.clear();
    ends.clear();
    // `input[..copied]` is in `text`, but for its quotes.
    let mut copied = 0;
    let mut quoted = false;
    for (block, start) in input.as_chunks::<32>().0.iter().zip((0..).step_by(32)) {
        let places_of = |byte| u8x32::from(*block).simd_eq(u8x32::splat(byte));
        // One bit for each byte of the block. A mark is a quote or a line break.
        let mut delimiters = places_of(delimiter).to_bitmask();
        let mut marks = (places_of(b'"') | places_of(b'\r') | places_of(b'\n')).to_bitmask();
        loop {
            // The bits below the next mark, or all of them if there is none.
            let before_mark = !marks & marks.wrapping_sub(1);
            let mut cell_ends = if quoted { 0 } else { delimiters & before_mark };
            // Where the block's first byte falls in `text`. Dropped quotes can put that before the start.
            let offset = (start + text.len()).wrapping_sub(copied) as u32;
            while cell_ends != 0 {
                ends.push(offset.wrapping_add(cell_ends.trailing_zeros()));
                cell_ends &= cell_ends - 1;
            }
            if marks == 0 {
                break;
            }
            let at = start + marks.trailing_zeros() as usize;
            delimiters &= !before_mark;
            marks &= marks - 1;
            text.extend_from_slice(&input[copied..at]);
            copied = at + 1;
            match (input[at], quoted) {
                (b'"', false) if at == 0 || input[at - 1] == delimiter => quoted = true,
                (b'"', true) if [delimiter, b'\r', b'\n'].contains(input.get(copied)?) => quoted = false,
                (b'\r' | b'\n', false) => {
                    ends.push(text.len() as u32);
                    text.push(delimiter);
                    return Some(at);
                }
                _ => return None,
            }
        }
    }
    None
}

/// Whether each quote that closes a cell is followed by a delimiter or a line break.
fn quotes_close_at_cell_ends(record: &[u8], delimiter: u8) -> bool {
    let mut quoted = false;
    let mut at_cell_start = true;
    let mut bytes = record.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if byte == b'"' && quoted {
            match bytes.peek() {
                // A doubled quote stands for itself.
                Some(b'"') => {
                    bytes.next();
                }
                Some(next) if ![delimiter, b'\r', b'\n'].contains(next) => return false,
                _ => quoted = false,
            }
        } else if byte == b'"' && at_cell_start {
            quoted = true;
        }
        at_cell_start = !quoted && byte == delimiter;
    }
    true
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::model::Error;

    /// Hands out one byte at a time, so that no record is ever whole in the buffer.
    struct Trickle<'a>(&'a [u8]);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }

    type Cells = Vec<Vec<u8>>;

    #[derive(Debug, PartialEq)]
    struct Split {
        records: Vec<Cells>,
        lines: Vec<u64>,
        /// What stopped it before the end.
        error: Option<Error>,
    }

    fn split(input: impl Read, delimiter: u8) -> Split {
        let mut records = Records::new("", input, delimiter);
        let mut split = Split { records: Vec::new(), lines: Vec::new(), error: None };
        loop {
            match records.advance() {
                Ok(true) => {
                    split.records.push(records.cells().map(<[u8]>::to_vec).collect());
                    split.lines.push(records.line);
                }
                Ok(false) => return split,
                Err(error) => return Split { error: Some(error), ..split },
            }
        }
    }

    fn split_by_csv_crate(text: &[u8], delimiter: u8) -> Vec<Cells> {
        // The first line break keeps a byte-order mark from being dropped. `Records` adds the last one too.
        let text = [b"\n", text, b"\n"].concat();
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(&text[..]);
        reader.byte_records().map(|record| record.unwrap().iter().map(<[u8]>::to_vec).collect()).collect()
    }

    /// Mostly lines that `split_plain` takes, with some that it must leave to the parser.
    const NEARLY_PLAIN: &str =
        r#"((([a é\x{feff}]{0,9}|"[a;]{0,40}"|"[a;]{0,5}"|[a"]{2}|"a\n?""");){0,6}(a|"a;")?(\n|\r\n|\r|\n\n)){1,8}"#;
    const NOISE: &str = r#"[abcdef;;;,"\r\né]{0,150}"#;

    #[test]
    fn a_plain_line_needs_no_parser() {
        let input = b"one;\"two;2\";;a cell that crosses into the next block\r\nand more, to fill that block";
        let mut text = Vec::new();
        let mut ends = Vec::new();
        assert_eq!(split_plain(input, b';', &mut text, &mut ends), Some(52));
        assert_eq!(text, b"one;two;2;;a cell that crosses into the next block;");
        assert_eq!(ends, [3, 9, 10, 50]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2_000, ..crate::model::seeded() })]

        #[test]
        fn plain_lines_split_as_the_parser_splits_them(text in NEARLY_PLAIN) {
            prop_assert_eq!(split(text.as_bytes(), b';'), split(Trickle(text.as_bytes()), b';'));
        }

        #[test]
        fn any_text_splits_as_the_csv_crate_splits_it(text in prop_oneof![NEARLY_PLAIN, NOISE]) {
            let ours = split(text.as_bytes(), b';');
            let theirs = split_by_csv_crate(text.as_bytes(), b';');
            if ours.error.is_none() {
                prop_assert_eq!(ours.records, theirs);
            } else {
                // The crate accepts any quoting. Only a record of several lines may be refused here.
                prop_assert!(theirs.starts_with(&ours.records));
                let refused = theirs[ours.records.len()].concat();
                prop_assert!(refused.contains(&b'\n') || refused.contains(&b'\r'));
            }
        }

        #[test]
        fn what_the_csv_crate_writes_is_read_back(
            rows in vec(vec(prop_oneof![8 => "[a-z é]{0,12}", 1 => "[a,;|\t\"\r\n]{0,6}"], 1..8), 0..12),
            delimiter in select(&b",;|\t"[..]),
            quotes in select(vec![csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]),
            ending in select(vec![csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')]),
        ) {
            let mut builder = csv::WriterBuilder::new();
            builder.flexible(true).delimiter(delimiter).quote_style(quotes).terminator(ending);
            let mut writer = builder.from_writer(Vec::new());
            let mut expected = Split { records: Vec::new(), lines: Vec::new(), error: None };
            let mut line = 1;
            for row in rows {
                writer.write_record(&row).unwrap();
                expected.lines.push(line);
                line += 1 + row.join(" ").replace("\r\n", "\n").matches(['\r', '\n']).count() as u64;
                expected.records.push(row.into_iter().map(String::into_bytes).collect());
            }
            let text = writer.into_inner().unwrap();
            prop_assert_eq!(split(&text[..], delimiter), expected);
        }
    }
}
