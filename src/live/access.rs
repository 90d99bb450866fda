//! Who is asking, and which rows they may see.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::Result;
use crate::model::query::Filter;

#[derive(Clone)]
pub(crate) enum Caller {
    /// With the name that jobs record.
    Admin(Arc<str>),
    Reader,
    /// A row filter for each dataset that may be read.
    Limited(Arc<BTreeMap<String, Filter>>),
}

impl Caller {
    pub(crate) fn is_admin(&self) -> bool {
        matches!(self, Self::Admin(_))
    }

    /// The filter that holds on every way to the dataset's rows. The refusal is the same whether or not it exists.
    pub(crate) fn row_filter(&self, dataset: &str) -> Result<Option<&Filter>> {
        match self {
            Self::Admin(_) | Self::Reader => Ok(None),
            Self::Limited(grants) => match grants.get(dataset) {
                Some(filter) if filter.is_empty() => Ok(None),
                Some(filter) => Ok(Some(filter)),
                None => bail!(Forbidden, "this token does not grant the dataset `{dataset}`"),
            },
        }
    }
}
