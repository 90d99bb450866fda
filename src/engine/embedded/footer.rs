//! The two ends of a segment file: the header that tells its format, and the footer that says where its parts are.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::bounds::Bounds;
use crate::model::{AttributeType, Name};

/// A magic number and the version. No file of format 1, which has no header, can start so.
pub(super) const HEADER: [u8; 8] = *b"LIVESEG\x02";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    One,
    Two,
}

impl Format {
    pub(super) fn of(first_bytes: [u8; 8]) -> Self {
        if first_bytes == HEADER { Self::Two } else { Self::One }
    }

    /// It differs by format, so a damaged header cannot have a footer read in the wrong one.
    pub(super) fn footer_checksum(self, footer: &[u8]) -> u64 {
        match self {
            Self::One => xxh3_64(footer),
            Self::Two => xxh3_64_with_seed(footer, 2),
        }
    }
}

/// A run of bytes in the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent {
    pub start: u64,
    pub length: usize,
    pub checksum: u64,
}

impl Extent {
    pub(super) fn append(file: &mut Vec<u8>, bytes: &[u8]) -> Self {
        let extent = Self { start: file.len() as u64, length: bytes.len(), checksum: xxh3_64(bytes) };
        file.extend_from_slice(bytes);
        extent
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ColumnEntry {
    pub kind: AttributeType,
    pub multi: bool,
    /// Its field in the text index, if it is searched.
    pub text_field: Option<u32>,
    pub extent: Extent,
    /// What it takes in memory. In format 1 this is a guess.
    pub decoded_bytes: usize,
    /// Format 1 has none.
    pub bounds: Option<Bounds>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Footer {
    pub rows: usize,
    /// Columns that are null in every row are left out.
    pub columns: HashMap<Name, ColumnEntry>,
    pub text: Option<Extent>,
}

impl Footer {
    pub(super) fn from_bytes(bytes: &[u8], format: Format) -> postcard::Result<Self> {
        if format == Format::Two {
            return postcard::from_bytes(bytes);
        }
        let FooterOfFormat1 { rows, columns: old_columns, text } = postcard::from_bytes(bytes)?;
        let mut columns = HashMap::default();
        for (name, EntryOfFormat1 { kind, multi, text_field, extent }) in old_columns {
            let decoded_bytes = 4 * (rows + extent.length);
            columns.insert(name, ColumnEntry { kind, multi, text_field, extent, decoded_bytes, bounds: None });
        }
        Ok(Self { rows, columns, text })
    }
}

#[derive(Deserialize)]
struct FooterOfFormat1 {
    rows: usize,
    columns: HashMap<Name, EntryOfFormat1>,
    text: Option<Extent>,
}

#[derive(Deserialize)]
struct EntryOfFormat1 {
    kind: AttributeType,
    multi: bool,
    text_field: Option<u32>,
    extent: Extent,
}
