//! Tells a report's totals, subtotals and footer from its data, which they would double.
//!
//! A row is a total if it is labelled as one and is the sum of the rows above it, back to the start or to an earlier
//! total. The label alone is not enough, since a customer may be named Total.

use super::header::{Row, has_digit};
use super::layout::Layout;
use super::sums::{Sums, is_number};
use super::total_labels::{ends_with_total, is_bare_label};
use crate::config::SourceDefinition;
use crate::model::Result;

const ALL_COLUMNS: std::ops::Range<usize> = 0..usize::MAX;
const MOST_FOOTER_ROWS: usize = 20;
/// How far back a total's rows may start, in totals of a lower level. One of all the rows is always found.
const MOST_SUBTOTALS: usize = 1_000;

/// Adds the data rows between two lines to the sums, by reading them again. It tells whether it could.
pub(super) type CatchUp<'a> = &'a dyn Fn(std::ops::Range<u64>, &mut Sums) -> bool;

pub(super) struct Totals<'a> {
    layout: Layout,
    /// Whether the last row is left out whatever it holds.
    drops_last_row: bool,
    detects: bool,
    /// Of the data rows before `summed_to`.
    sums: Sums,
    summed_to: u64,
    catch_up: Option<CatchUp<'a>>,
    /// Whether rows have passed without being added. Most files have no totals, and are not worth adding up.
    is_behind: bool,
    /// Whether the sums have ever been needed, so that all later rows are added.
    is_summing: bool,
    /// The sums at the start, and after each total that no later one has covered.
    starts: Vec<Sums>,
    /// A row that may be the totals if no data follows it.
    last: Option<Row>,
    /// Rows that are a footer if no data follows them. They follow `last`, or a total of all the rows.
    footer: Vec<Row>,
    follows_total_of_all: bool,
    /// The first row, if it is labelled: it may be the total of those below it.
    first: Option<Row>,
    left_out: Vec<u64>,
    /// Lines that were kept although they may be totals.
    doubtful: Vec<u64>,
}

/// What is left when a table has no more rows.
pub(super) struct Ending {
    /// The rows that were held back, and are data after all.
    pub data: Vec<Row>,
    /// What the job should say.
    pub notes: Vec<String>,
}

impl<'a> Totals<'a> {
    /// `rows` are the first ones below the header, which has `width` cells.
    pub(super) fn new(rows: &[Row], width: usize, options: &SourceDefinition, catch_up: Option<CatchUp<'a>>) -> Self {
        Self {
            layout: Layout::of(rows, width),
            drops_last_row: options.total_row == Some(true),
            detects: options.total_row != Some(false) && options.total_rows != Some(false),
            sums: Sums::default(),
            summed_to: rows.first().map_or(0, |row| row.line),
            catch_up,
            is_behind: false,
            is_summing: catch_up.is_none(),
            starts: vec![Sums::default()],
            last: None,
            footer: Vec::new(),
            follows_total_of_all: false,
            first: None,
            left_out: Vec::new(),
            doubtful: Vec::new(),
        }
    }

    /// Whether a row is plainly data, so that it need not go through `take`. `cell` gives its cell in a column.
    #[inline]
    pub(super) fn lets_pass<'c>(&mut self, first_filled: &[u8], cell: impl Fn(usize) -> &'c [u8]) -> bool {
        if self.drops_last_row || self.is_summing || self.last.is_some() {
            return false;
        }
        if self.detects && !self.layout.is_plainly_data(first_filled, cell) {
            return false;
        }
        self.is_behind = true;
        true
    }

    /// Takes a row that is not empty, and gives those that are now known to be data, in their order.
    pub(super) fn take(&mut self, row: Row) -> Vec<Row> {
        let is_labelled = self.detects && self.layout.is_labelled(&row);
        let may_end = self.follows_total_of_all || (self.last.is_some() && !self.drops_last_row);
        let is_figure_alone = row.filled() == 1 && row.first_filled().is_some_and(is_number);
        let is_footer_like = self.layout.could_be_footer(&row) && !is_figure_alone;
        if may_end && is_footer_like && self.footer.len() < MOST_FOOTER_ROWS {
            self.footer.push(row);
            return Vec::new();
        }
        let mut data = self.release();
        if is_labelled && self.take_as_total(&row) {
            return data;
        }
        let has_bare_label = is_labelled && row.first_filled().is_some_and(is_bare_label);
        if is_labelled && self.sums.rows == 0 && self.first.is_none() {
            self.first = Some(row.clone());
        }
        if self.drops_last_row || has_bare_label || (self.detects && self.layout.has_only_numbers(&row)) {
            self.last = Some(row);
        } else {
            self.keep(&row);
            data.push(row);
        }
        data
    }

    /// The rows that were held back, now that more data has come.
    fn release(&mut self) -> Vec<Row> {
        self.follows_total_of_all = false;
        let mut data = std::mem::take(&mut self.footer);
        if let Some(last) = self.last.take() {
            data.insert(0, last);
        }
        for row in &data {
            self.keep(row);
        }
        data
    }

    fn keep(&mut self, row: &Row) {
        if !self.detects {
            return;
        }
        let is_doubtful = self.may_be_total(row);
        if is_doubtful {
            self.doubtful.push(row.line);
        }
        if !self.is_behind {
            self.sums.add(&row.cells);
            self.summed_to = row.line + 1;
            // If it is a total, the next group starts after it.
            if is_doubtful {
                self.starts.push(self.sums.clone());
            }
        }
    }

    fn may_be_total(&self, row: &Row) -> bool {
        if self.layout.is_labelled(row) {
            let has_figure = row.cells.iter().any(|cell| is_number(cell));
            return has_figure && (!self.layout.looks_like_data(row) || self.agrees_in_part(row));
        }
        let adds_up = || self.starts.last().is_some_and(|start| self.is_total_since(start, row));
        !self.is_behind && self.layout.has_only_numbers(row) && adds_up()
    }

    fn agrees_in_part(&self, row: &Row) -> bool {
        let agrees = |start: &Sums| self.sums.compare(start, &row.cells, ALL_COLUMNS).agreeing > 0;
        !self.is_behind && self.starts.last().is_some_and(agrees)
    }

    /// Brings the sums up to the row on this line, if the file can be read again.
    fn sum_up_to(&mut self, line: u64) -> bool {
        if self.is_behind
            && let Some(catch_up) = self.catch_up.take()
            && catch_up(self.summed_to..line, &mut self.sums)
        {
            self.is_behind = false;
        }
        self.is_summing = !self.is_behind;
        self.is_summing
    }

    /// Leaves the row out if it is the sum of the rows since one of the `starts`.
    fn take_as_total(&mut self, row: &Row) -> bool {
        if !self.sum_up_to(row.line) {
            return false;
        }
        let recent = self.starts.len().saturating_sub(MOST_SUBTOTALS).max(1)..self.starts.len();
        let mut candidates = std::iter::once(0).chain(recent.rev());
        let Some(start) = candidates.find(|start| self.is_total_since(&self.starts[*start], row)) else { return false };
        self.starts.truncate(start + 1);
        self.starts.push(self.sums.clone());
        self.follows_total_of_all = start == 0;
        self.left_out.push(row.line);
        true
    }

    fn is_total_since(&self, start: &Sums, row: &Row) -> bool {
        let first_total = self.layout.start_of_totals(row);
        // A figure of its own before that is a number such as an id, which only data has.
        if self.sums.compare(start, &row.cells, 0..first_total).unlike_average > 0 {
            return false;
        }
        let rows = self.sums.rows - start.rows;
        let agreement = self.sums.compare(start, &row.cells, first_total..usize::MAX);
        let has_totals = !self.left_out.is_empty();
        if agreement.agreeing == 0 {
            // A group may add up to nothing.
            return has_totals && rows > 0 && agreement.differing == 0 && row.cells.iter().any(|cell| is_number(cell));
        }
        let Some(label) = self.layout.label_column(row).map(|column| &row.cells[column]) else {
            return rows > 1 && agreement.differing == 0;
        };
        if !self.layout.looks_like_data(row) {
            // Its other figures may be shares or rates.
            return true;
        }
        let may_be_name = is_bare_label(label) || !ends_with_total(label);
        let repeats_one_row = rows == 1 && !has_totals && may_be_name;
        agreement.agreeing > agreement.differing && !repeats_one_row
    }

    /// `name` is the file's.
    pub(super) fn finish(mut self, name: &str) -> Result<Ending> {
        if let Some(last) = self.last.take() {
            let is_left_out = self.drops_last_row || self.take_last_as_total(&last, name)?;
            if !is_left_out {
                self.last = Some(last);
            }
        }
        let mut notes = Vec::new();
        if !self.left_out.is_empty() {
            notes.push(format!(
                "{} taken for totals and left out; `total_rows = false` keeps such rows",
                lines_were(&self.left_out)
            ));
        }
        if self.last.is_none() && !self.footer.is_empty() {
            notes.push(format!(
                "line {} and any after it were taken for a footer and left out; `total_rows = false` keeps them",
                self.footer[0].line
            ));
            self.footer.clear();
        }
        let data = self.release();
        if let Some(first) = &self.first
            && self.may_be_total_of_later_rows(first)
            && !self.doubtful.contains(&first.line)
        {
            self.doubtful.insert(0, first.line);
        }
        if !self.doubtful.is_empty() {
            notes.push(format!(
                "{} like totals but kept as data, since the file does not prove it; remove such rows if they are \
                 totals, or set `total_rows = false` if not",
                lines_were(&self.doubtful)
            ));
        }
        Ok(Ending { data, notes })
    }

    fn may_be_total_of_later_rows(&self, first: &Row) -> bool {
        if self.is_behind || self.sums.rows <= 2 {
            return false;
        }
        let mut itself = Sums::default();
        itself.add(&first.cells);
        self.sums.compare(&itself, &first.cells, ALL_COLUMNS).agreeing > 0
    }

    fn take_last_as_total(&mut self, row: &Row, name: &str) -> Result<bool> {
        if !self.layout.is_labelled(row) {
            return Ok(self.take_as_total(row));
        }
        // Totals are figures beside one label.
        let cells_with_digits = row.cells.iter().filter(|cell| has_digit(cell)).count();
        if cells_with_digits == 0 || cells_with_digits + 1 < row.filled() {
            return Ok(false);
        }
        if !self.layout.fills_every_column(row) {
            let is_the_end = self.footer.is_empty();
            if is_the_end {
                self.left_out.push(row.line);
            }
            return Ok(is_the_end);
        }
        if self.is_behind || self.agrees_in_part(row) {
            bail!(
                AmbiguousValue,
                "{name} line {} may be a row of totals; set `total_row` under [source] to true to leave it out, or to false",
                row.line
            );
        }
        self.doubtful.push(row.line);
        Ok(false)
    }
}

/// Such as "line 4 was" or "lines 4, 7, 8 and 2 more were".
fn lines_were(lines: &[u64]) -> String {
    const LISTED: usize = 5;
    let listed = lines.iter().take(LISTED).map(u64::to_string).collect::<Vec<_>>().join(", ");
    match lines.len() {
        1 => format!("line {listed} was"),
        2..=LISTED => format!("lines {listed} were"),
        count => format!("lines {listed} and {} more were", count - LISTED),
    }
}
