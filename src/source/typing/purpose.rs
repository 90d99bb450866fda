//! What a load wants of the rows that it reads.

use crate::model::Name;

/// Why rows are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose<'a> {
    /// As whole rows: these columns are what the source has.
    Rows,
    /// As changes to some columns.
    Patches,
    /// For these attributes only.
    Only(&'a [Name]),
}
