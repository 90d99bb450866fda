//! Searches a column whose words were indexed in format 1. Its distinct texts are read, and tested here.

use std::sync::Arc;

use super::index::Index;
use super::summary::Summary;
use crate::engine::words::has_term;
use crate::model::scan::{Field, Predicate, Scan, Term};
use crate::model::{Budget, Code, Result, limits};

impl Index {
    /// `None` if the index's own terms are to be searched: they are the present ones, or the texts cannot be listed.
    pub(super) fn old_texts_with(&self, field: &Field, summary: &Summary, term: &Term) -> Result<Option<Vec<String>>> {
        if summary.has_present_terms || summary.is_cut() {
            return Ok(None);
        }
        let known = self.old_texts.lock().get(&field.id).cloned();
        let texts = match known {
            Some(texts) => texts,
            None => {
                let texts = self.distinct_texts(field)?;
                self.old_texts.lock().insert(field.id.clone(), texts.clone());
                texts
            }
        };
        Ok(texts.map(|texts| texts.iter().filter(|text| has_term(text, term)).cloned().collect()))
    }

    fn distinct_texts(&self, field: &Field) -> Result<Option<Arc<[String]>>> {
        let scan = Scan::of_distinct_values(Predicate::ALWAYS, field, Budget::default());
        let table = match self.scan(&scan) {
            Err(error) if error.code == Code::LimitExceeded => return Ok(None),
            found => found?.tables.remove(0),
        };
        Ok((table.total <= limits::LISTED_KEYS).then(|| table.rows.iter().map(|row| row[0].to_string()).collect()))
    }
}
