//! Where a reader puts its cells.

use super::raw::{ABSENT, LIST_SEPARATOR, NULL, OFFSET, RawBatch, SourceColumn, Spelling, TOO_LARGE, not_utf8};
use crate::model::{Cancel, Error, Rejection, Result, Schema, limits};

/// Several batches are in flight at once, so smaller ones lower a load's peak memory. They fill a segment exactly.
const BATCH_ROWS: usize = limits::SEGMENT_ROWS / 4;
/// Text and cells after which a batch is full, however few its rows.
const BATCH_BYTES: usize = 24 << 20;
const BATCH_CELLS: usize = 4 << 20;

/// Collects a reader's cells, and hands them on in batches. Handing on may block, which slows the reader down.
pub(crate) struct Sink<'a> {
    batch: RawBatch,
    bytes: Vec<u8>,
    /// Whether the current columns have been handed on; a source with no rows still has to show them.
    columns_sent: bool,
    /// Bytes that may still be handed on.
    bytes_left: u64,
    pub(super) cancel: &'a Cancel,
    emit: &'a mut (dyn FnMut(RawBatch) -> Result<()> + Send),
}

impl<'a> Sink<'a> {
    pub(crate) fn new(cancel: &'a Cancel, emit: &'a mut (dyn FnMut(RawBatch) -> Result<()> + Send)) -> Self {
        Self { batch: RawBatch::default(), bytes: Vec::new(), columns_sent: true, bytes_left: u64::MAX, cancel, emit }
    }

    /// Bounds what a format with compression of its own may unpack to.
    pub(super) fn limit_to(&mut self, bytes: u64) {
        self.bytes_left = bytes;
    }

    /// Starts a file or a result.
    pub(super) fn begin(&mut self, source: &str, unit: &str, spelling: Spelling) -> Result<()> {
        self.flush()?;
        self.batch = RawBatch { source: source.to_owned(), unit: unit.to_owned(), spelling, ..RawBatch::default() };
        Ok(())
    }

    /// Sets the columns of the rows that follow.
    pub(super) fn set_columns(&mut self, columns: Vec<SourceColumn>) -> Result<()> {
        let source = &self.batch.source;
        if columns.len() > limits::COLUMNS {
            bail!(LimitExceeded, "{source} has {} columns; the limit is {}", columns.len(), limits::COLUMNS);
        }
        let mut names = foldhash::HashSet::default();
        for SourceColumn { name, .. } in &columns {
            if name.contains('\0') {
                bail!(
                    SourceFailed,
                    "{source} has a NUL character in a column's name; if it is UTF-16, set `encoding = \"utf-16le\"`"
                );
            }
            if Schema::is_reserved(name) {
                bail!(SourceFailed, "{source} has a column `{name}`, a name that Liveset uses itself; rename it");
            }
            if !names.insert(name) {
                bail!(SourceFailed, "{source} has two columns named `{name}`; rename one");
            }
        }
        if !self.batch.lines.is_empty() {
            self.flush()?;
        }
        self.batch.columns = columns;
        self.columns_sent = false;
        Ok(())
    }

    pub(super) fn columns(&mut self) -> &mut [SourceColumn] {
        &mut self.batch.columns
    }

    #[inline]
    pub(super) fn cell(&mut self, text: impl AsRef<[u8]>) {
        self.bytes.extend_from_slice(text.as_ref());
        self.end_cell(0);
    }

    #[inline]
    fn end_cell(&mut self, flags: u32) {
        self.batch.ends.push(self.bytes.len().min(OFFSET as usize) as u32 | flags);
        self.bytes.push(b',');
    }

    #[inline]
    pub(super) fn integer(&mut self, number: impl itoa::Integer) {
        self.cell(itoa::Buffer::new().format(number));
    }

    pub(super) fn formatted(&mut self, value: impl std::fmt::Display) {
        self.append(format_args!("{value}"));
        self.end_cell(0);
    }

    /// Adds to the current cell without ending it.
    fn append(&mut self, text: std::fmt::Arguments) {
        // Writing to a `Vec` cannot fail.
        let _ = std::io::Write::write_fmt(&mut self.bytes, text);
    }

    /// Binary data, in PostgreSQL's spelling.
    pub(super) fn binary(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(b"\\x");
        for byte in bytes {
            self.append(format_args!("{byte:02x}"));
        }
        self.end_cell(0);
    }

    pub(super) fn list(&mut self, items: &[String]) {
        self.cell(items.join(LIST_SEPARATOR));
    }

    /// A whole row whose cells end at `ends` within `text`, each followed by one ASCII character.
    #[inline]
    pub(super) fn cells(&mut self, text: &[u8], ends: &[u32]) {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(text);
        self.batch.ends.extend(ends.iter().map(|end| start + end));
    }

    #[inline]
    pub(super) fn null(&mut self) {
        self.end_cell(NULL);
    }

    pub(super) fn absent(&mut self) {
        self.end_cell(NULL | ABSENT);
    }

    #[inline]
    pub(super) fn end_row(&mut self, line: u64) -> Result<()> {
        self.batch.lines.push(line);
        if self.bytes.len() >= OFFSET as usize {
            bail!(LimitExceeded, "{} {} {line} holds more than 1 GB", self.batch.source, self.batch.unit);
        }
        let full = self.batch.lines.len() == BATCH_ROWS
            || self.bytes.len() > BATCH_BYTES
            || self.batch.ends.len() > BATCH_CELLS;
        if full {
            self.flush()?;
        }
        Ok(())
    }

    pub(super) fn reject(&mut self, line: u64, problem: impl std::fmt::Display) -> Result<()> {
        let source = self.batch.source.clone();
        let unit = &self.batch.unit;
        let message = format!("{source} {unit} {line}: {problem}");
        self.batch.rejected.push(Rejection { source, line, column: None, value: None, message });
        if self.batch.rejected.len() >= limits::LISTED_REJECTIONS {
            self.flush()?;
        }
        Ok(())
    }

    /// Something that the job should say about how the source was read.
    pub(super) fn note(&mut self, note: String) {
        self.batch.notes.push(format!("{}: {note}", self.batch.source));
    }

    /// Hands on a batch that was read earlier.
    pub(crate) fn replay(&mut self, batch: RawBatch) -> Result<()> {
        self.cancel.check()?;
        (self.emit)(batch)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.cancel.check()?;
        let RawBatch { lines, rejected, notes, .. } = &self.batch;
        if self.columns_sent && lines.is_empty() && rejected.is_empty() && notes.is_empty() {
            return Ok(());
        }
        self.columns_sent = true;
        let RawBatch { source, unit, columns, spelling, .. } = &self.batch;
        let next = RawBatch {
            source: source.clone(),
            unit: unit.clone(),
            columns: columns.clone(),
            spelling: *spelling,
            ..RawBatch::default()
        };
        let mut batch = std::mem::replace(&mut self.batch, next);
        let byte_count = self.bytes.len();
        let cell_count = batch.ends.len();
        if byte_count as u64 > self.bytes_left {
            bail!(LimitExceeded, "{}: {TOO_LARGE}", batch.source);
        }
        self.bytes_left -= byte_count as u64;
        match String::from_utf8(std::mem::take(&mut self.bytes)) {
            Ok(text) => batch.text = text,
            Err(error) => return Err(cell_not_utf8(&batch, error.utf8_error().valid_up_to())),
        }
        (self.emit)(batch)?;
        // The next batch is likely to be as large.
        self.bytes.reserve(byte_count + byte_count / 16);
        self.batch.ends.reserve(cell_count);
        Ok(())
    }
}

/// Names the cell that holds the byte at `offset` in the batch's text.
fn cell_not_utf8(batch: &RawBatch, offset: usize) -> Error {
    let cell = batch.ends.partition_point(|end| (end & OFFSET) as usize <= offset);
    let line = batch.lines[cell / batch.columns.len()];
    let column = &batch.columns[cell % batch.columns.len()].name;
    not_utf8(format_args!("{} {} {line}, column `{column}`", batch.source, batch.unit))
}
