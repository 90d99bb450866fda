//! Scores a segment's rows against a search, as a column that sorts like any other.

use super::codes::{Code, Codes, with_codes};
use super::encoded::{Domain, EncodedColumn};
use super::view::SegmentView;
use crate::model::scan::Relevance;
use crate::model::{AttributeType, Result};

/// A score depends on its row alone, so the order is the same however the rows are spread over segments.
pub(super) fn scores(view: &SegmentView, relevance: &Relevance, rows: &[u16]) -> Result<EncodedColumn> {
    // Code 1 is a score of 0.
    let mut codes = vec![1u16; view.rows()];
    for term in &relevance.terms {
        let mut best = vec![0u16; rows.len()];
        for field in &relevance.columns {
            let hits = view.masked.segment.search(&field.id, term, view.budget)?;
            if !hits.is_empty() {
                let column = view.column(field)?;
                raise_best(&mut best, rows, &column, &scores_by_code(&column, &hits, &term.text));
            }
        }
        for (row, score) in rows.iter().zip(best) {
            codes[usize::from(*row)] += score;
        }
    }
    let highest = (relevance.terms.len() * Relevance::WHOLE_VALUE) as u32 + 1;
    let domain = Domain::Spaced { first: 0, step: 1 };
    Ok(EncodedColumn::from_codes(AttributeType::Integer, Codes::Short(codes), highest, domain))
}

/// For each code among `hits`, the share of its text that the word makes up; 0 for the others.
fn scores_by_code(column: &EncodedColumn, hits: &[u32], word: &str) -> Vec<u16> {
    let mut scores = vec![0; column.highest as usize + 1];
    for &code in hits {
        let length = column.cell(code).text().map_or(0, str::len);
        scores[code as usize] = (Relevance::WHOLE_VALUE * word.len() / length.max(word.len())) as u16;
    }
    scores
}

/// Raises the `best` score of each of `rows` to that of its values in the column.
fn raise_best(best: &mut [u16], rows: &[u16], column: &EncodedColumn, scores_by_code: &[u16]) {
    if column.offsets.is_some() {
        for (best, row) in best.iter_mut().zip(rows) {
            for code in column.codes_of(usize::from(*row)) {
                *best = scores_by_code[code as usize].max(*best);
            }
        }
        return;
    }
    with_codes!(column, |codes| {
        for (best, row) in best.iter_mut().zip(rows) {
            *best = scores_by_code[codes[usize::from(*row)].wide() as usize].max(*best);
        }
    });
}
