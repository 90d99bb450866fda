//! The one place that turns a caller's row filter into a predicate.

use super::context::{Context, Names};
use crate::live::access::UNRESTRICTED;
use crate::live::pinning::Pinned;
use crate::model::filter::Condition;
use crate::model::scan::{Predicate, Scan};
use crate::model::{Code, Error, Result};

impl Names<'_> {
    /// The rows of this dataset that the caller may see. It is refused if the dataset is not granted at all.
    pub(in crate::live) fn granted(&self) -> Result<Predicate> {
        self.check_key_is_visible()?;
        let Some(filter) = self.context.caller.row_filter(self.dataset().as_str())? else {
            return Ok(Predicate::ALWAYS);
        };
        let condition = Condition::parse(filter).map_err(as_refusal)?;
        let pinned = self.context.pinned;
        let as_pinned =
            Pinned { own: self.generation.clone(), others: pinned.all().cloned().collect(), ..pinned.clone() };
        let context = self.context_of_grant(&as_pinned);
        let mut predicates = vec![self.resolve_grant(&condition, &context)?];
        for read in &context.reads().generations {
            self.context.note_generation(read);
        }
        if self.context.is_later_page {
            // What the filter reads in other datasets may have withdrawn rows since the first page. The cursor does
            // not keep these generations.
            let as_now = Pinned::among_live(self.generation.clone(), &pinned.snapshot);
            predicates.push(self.resolve_grant(&condition, &self.context_of_grant(&as_now))?);
        }
        Ok(Predicate::All(predicates))
    }

    /// The same, resolved once for the query, since each attribute behind a relation asks for it.
    pub(super) fn granted_once(&self) -> Result<Predicate> {
        if let Some(known) = self.context.grants.borrow().get(self.dataset()) {
            return Ok(known.clone());
        }
        let granted = self.granted()?;
        self.context.grants.borrow_mut().insert(self.dataset().clone(), granted.clone());
        Ok(granted)
    }

    /// Nothing in the query changes what a grant means: not its language, zone, clock or computed attributes. The
    /// filter is the issuer's, so it may follow relations that the caller may not.
    fn context_of_grant<'g>(&'g self, pinned: &'g Pinned) -> Context<'g> {
        let mut context = Context::new(pinned, &UNRESTRICTED, self.context.budget, self.context.real_time);
        context.wide = self.context.wide;
        context
    }

    fn resolve_grant(&self, condition: &Condition, context: &Context) -> Result<Predicate> {
        let predicate = condition.resolve(&context.names()).map_err(as_refusal)?;
        if predicate.fields().iter().any(|field| field.can_fail) {
            // It is tried on every row, or its error would tell which hidden rows pass the caller's own filter.
            let scan = Scan::of_tallies(predicate.clone(), Vec::new(), context.budget.clone());
            match self.generation.scan(&scan) {
                Err(error) if error.code == Code::OutOfRange && !context.wide => return Err(error),
                tried => tried.map_err(as_refusal)?,
            };
        }
        self.context.depend_on(&context.clock);
        Ok(predicate)
    }
}

/// A filter that cannot be applied grants nothing. Damage, or a lack of time or memory, is no fault of the token's.
fn as_refusal(error: Error) -> Error {
    match error.code {
        Code::Damaged | Code::QueryTimeout | Code::TooManyRequests | Code::EngineUnavailable | Code::DatasetOffline => {
            error
        }
        _ => error.without_path().at("the token's row filter").coded(Code::Forbidden),
    }
}
