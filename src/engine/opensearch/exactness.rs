//! What a cluster can compute exactly. The rest is refused.

use crate::model::Error;

/// Whole numbers below this are exact as doubles, which the cluster's sums and scripted sorts are.
pub(super) const EXACT_IN_DOUBLES: u128 = 1 << 53;

pub(in crate::engine) fn inexact(what: impl std::fmt::Display) -> Error {
    fault!(InvalidQuery, "OpenSearch cannot {what} exactly, so this is refused; the embedded engine can")
}
