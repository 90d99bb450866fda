//! What a generation's manifest holds of its index.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::summary::Summary;
use crate::model::{KeySecret, Name};

/// Where an index is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::engine) struct Address {
    /// Its section in liveset.toml.
    pub engine: String,
    pub index: String,
    /// The engine's when the index was made. A copy of a home that has its own prefix removes nothing of the original's.
    pub(super) prefix: String,
}

/// What a generation's manifest says of its index.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::engine) struct Description {
    pub address: Address,
    pub(super) bytes: u64,
    pub(super) rows: u64,
    /// Each row has a number below this. A fork goes on counting, so a number never means two rows.
    pub(super) next_row: u64,
    /// The attributes from which each document's `key` was made, and the secret that hashed long ones.
    pub(super) key: (Vec<Name>, KeySecret),
    /// Columns that are null in every row are left out.
    pub(super) columns: BTreeMap<Name, Summary>,
    /// The index that this one was cloned from, if the folder holds the changes made since.
    pub(super) changed_from: Option<String>,
}
