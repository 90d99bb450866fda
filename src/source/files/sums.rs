//! The running sums of a table's columns, against which a row of totals is checked.

use std::ops::Range;

use crate::source::typing::{DecimalMark, plain_number};

/// Which of them a file uses is not known yet, so its cells are added up under both.
const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

#[derive(Clone, Copy, Default)]
struct Figure {
    value: f64,
    /// Half a unit of its last digit, by which it may have been rounded.
    rounding: f64,
}

fn figure(cell: &[u8], mark: DecimalMark) -> Option<Figure> {
    let plain = plain_number(std::str::from_utf8(cell).ok()?.trim(), mark)?;
    let decimals = plain.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Some(Figure { value: plain.parse().ok()?, rounding: 0.5 / 10f64.powi(decimals as i32) })
}

pub(super) fn is_number(cell: &[u8]) -> bool {
    MARKS.into_iter().any(|mark| figure(cell, mark).is_some())
}

/// Of all the rows up to some line.
#[derive(Clone, Default)]
pub(super) struct Sums {
    pub rows: u64,
    /// For each column and each of `MARKS`. The rounding is that of its finest figure.
    columns: Vec<[Option<Figure>; 2]>,
}

/// How a row's figures stand to the sums of some rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Agreement {
    /// Figures that are their column's sum, other than zero.
    pub agreeing: usize,
    /// Figures that are neither the sum nor the average. A year or a code that all the rows share is their average.
    pub differing: usize,
    /// Figures that are not the average.
    pub unlike_average: usize,
}

impl Sums {
    pub(super) fn add(&mut self, cells: &[impl AsRef<[u8]>]) {
        self.rows += 1;
        if self.columns.len() < cells.len() {
            self.columns.resize(cells.len(), [None; 2]);
        }
        for (cell, sums) in cells.iter().zip(&mut self.columns) {
            for (mark, sum) in MARKS.into_iter().zip(sums) {
                let Some(added) = figure(cell.as_ref(), mark) else { continue };
                let sum = sum.get_or_insert(Figure { value: 0.0, ..added });
                sum.value += added.value;
                sum.rounding = sum.rounding.min(added.rounding);
            }
        }
    }

    /// Compares some of a row's `columns` with the sums of the rows that were added after the `earlier` ones.
    pub(super) fn compare(&self, earlier: &Self, cells: &[Vec<u8>], columns: Range<usize>) -> Agreement {
        let rows = (self.rows - earlier.rows) as f64;
        // Errors of rounding mostly cancel each other.
        let rounded_rows = rows.min(4.0 * rows.sqrt());
        let mut agreement = Agreement::default();
        for (column, cell) in cells.iter().enumerate().take(columns.end).skip(columns.start) {
            let mut agrees = false;
            let mut differs = false;
            let mut is_average = false;
            for (at, mark) in MARKS.into_iter().enumerate() {
                let (Some(total), Some(all)) = (figure(cell, mark), self.sum(column, at)) else { continue };
                let sum = all.value - earlier.sum(column, at).map_or(0.0, |before| before.value);
                // Among small whole numbers, a difference of one is no rounding.
                let rounding = (total.rounding + all.rounding * rounded_rows).min(total.value.abs() / 50.0);
                let is_equal = (total.value - sum).abs() <= rounding + all.value.abs() * 1e-12;
                agrees |= is_equal && total.value != 0.0;
                differs |= !is_equal;
                is_average |= (total.value - sum / rows).abs() < total.rounding;
            }
            agreement.agreeing += usize::from(agrees);
            agreement.differing += usize::from(differs && !agrees && !is_average);
            agreement.unlike_average += usize::from((differs || agrees) && !is_average);
        }
        agreement
    }

    fn sum(&self, column: usize, mark: usize) -> Option<Figure> {
        self.columns.get(column)?[mark]
    }
}
