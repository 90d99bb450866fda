//! Files of a generation that hold one value, as postcard compressed with LZ4.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder;
use super::manifest::FileEntry;
use crate::model::{AtPath, Result};

/// Writes and syncs `folder/name`. Gives its entry for the manifest.
pub(super) fn write(folder: &Path, name: String, value: &(impl Serialize + ?Sized)) -> Result<FileEntry> {
    let bytes = lz4_flex::compress_prepend_size(&postcard::to_stdvec(value).at_path(folder)?);
    folder::write_new(&folder.join(&name), &bytes)?;
    Ok(FileEntry::of(name, &bytes))
}

/// The caller has verified the file's checksum.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let compressed = std::fs::read(path).at_path(path)?;
    let bytes = lz4_flex::decompress_size_prepended(&compressed).at_path(path)?;
    postcard::from_bytes(&bytes).at_path(path)
}
