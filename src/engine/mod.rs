//! Writes, forks, backs up, opens and queries a generation, in the embedded engine or in OpenSearch.
//!
//! Every generation has a folder with a manifest, which says what engine keeps its rows. Nothing outside this module
//! can tell the engines apart.

mod allocator;
mod backup;
mod bucket;
mod cache;
mod compressed;
mod copies;
mod crash;
mod destination;
mod draft;
mod embedded;
mod engines;
mod fetching;
mod figures;
pub(crate) mod folder;
mod generation;
mod key_index;
mod key_lists;
mod locations;
mod manifest;
mod mask;
mod mending;
mod opensearch;
mod relation;
mod rows;
pub(crate) mod sealed;
mod side;
mod sizes;
mod sorting;
mod threads;
mod transfers;
pub(crate) mod words;

pub(crate) use backup::BackupOnDisk;
pub(crate) use cache::{Cached, Hold};
pub(crate) use copies::{Role, SoundFiles, StoredCopy};
pub(crate) use crash::crash_point;
pub(crate) use draft::Draft;
pub(crate) use engines::Engines;
pub(crate) use generation::Generation;
pub(crate) use key_index::{KeyIndex, Scratch};
pub(crate) use relation::Relation;
pub(crate) use rows::{RowId, RowSet, Stored};
pub(crate) use side::Side;
pub(crate) use sizes::most_bytes_verified_first;
