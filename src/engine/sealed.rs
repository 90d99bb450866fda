//! JSON that carries the format's version and its own checksum.

use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::folder::read_failure;
use crate::model::{AtPath, Result};

/// The version of everything that Liveset stores: catalog, indexes and backups.
pub(crate) const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Sealed<'a> {
    format: u32,
    checksum: u64,
    #[serde(borrow)]
    contents: &'a RawValue,
}

pub(crate) fn to_bytes(contents: &impl Serialize) -> Vec<u8> {
    let contents = serde_json::value::to_raw_value(contents).expect("manifests always serialize");
    let sealed = Sealed { format: FORMAT, checksum: xxh3_64(contents.get().as_bytes()), contents: &contents };
    serde_json::to_vec(&sealed).expect("manifests always serialize")
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|cause| read_failure(path, cause))?;
    let sealed: Sealed =
        serde_json::from_slice(&bytes).map_err(|cause| fault!(Damaged, "{}: {cause}", path.display()))?;
    if sealed.format != FORMAT {
        bail!(
            Damaged,
            "{} has format {}, and this Liveset reads format {FORMAT}; upgrade Liveset",
            path.display(),
            sealed.format
        );
    }
    if xxh3_64(sealed.contents.get().as_bytes()) != sealed.checksum {
        bail!(Damaged, "{} does not match its checksum", path.display());
    }
    serde_json::from_str(sealed.contents.get()).at_path(path)
}
