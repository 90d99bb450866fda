//! JSON that carries the format's version and its own checksum.

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::folder::read_failure;
use crate::model::Result;

/// The version of everything that Liveset stores: catalog, publications, indexes and backups.
pub(crate) const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
struct Sealed<'a> {
    format: u32,
    checksum: u64,
    #[serde(borrow)]
    contents: &'a RawValue,
}

/// It covers the format too, so that a damaged version number is not taken for a newer one.
fn checksum(format: u32, contents: &RawValue) -> u64 {
    xxh3_64_with_seed(contents.get().as_bytes(), u64::from(format).wrapping_sub(1))
}

pub(crate) fn to_string(contents: &impl Serialize) -> String {
    let contents = serde_json::value::to_raw_value(contents).expect("stored values always serialize");
    let sealed = Sealed { format: FORMAT, checksum: checksum(FORMAT, &contents), contents: &contents };
    serde_json::to_string(&sealed).expect("stored values always serialize")
}

pub(crate) fn to_bytes(contents: &impl Serialize) -> Vec<u8> {
    to_string(contents).into_bytes()
}

/// The JSON inside, once its checksum and its format are tested. `place` names it in an error.
pub(crate) fn verified(bytes: &[u8], place: impl Display) -> Result<&str> {
    let sealed: Sealed = serde_json::from_slice(bytes).map_err(|cause| fault!(Damaged, "{place}: {cause}"))?;
    if checksum(sealed.format, sealed.contents) != sealed.checksum {
        bail!(Damaged, "{place} does not match its checksum");
    }
    if sealed.format > FORMAT {
        bail!(
            Conflict,
            "{place} has format {}, and this Liveset reads up to format {FORMAT}; upgrade Liveset",
            sealed.format
        );
    }
    Ok(sealed.contents.get())
}

pub(crate) fn from_bytes<T: DeserializeOwned>(bytes: &[u8], place: impl Display) -> Result<T> {
    serde_json::from_str(verified(bytes, &place)?).map_err(|cause| fault!(Damaged, "{place}: {cause}"))
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = std::fs::read(path).map_err(|cause| read_failure(path, cause))?;
    from_bytes(&bytes, path.display())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Code;

    #[test]
    fn every_flipped_bit_is_damage() {
        let sound = to_bytes(&["decimal(2)"]);
        assert_eq!(from_bytes(&sound, "it"), Ok(["decimal(2)".to_owned()]));
        for bit in 0..sound.len() * 8 {
            let mut flipped = sound.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(verified(&flipped, "it").unwrap_err().code, Code::Damaged, "bit {bit}");
        }
    }

    #[test]
    fn a_newer_format_is_not_damage() {
        let contents = RawValue::NULL;
        let newer = Sealed { format: FORMAT + 1, checksum: checksum(FORMAT + 1, contents), contents };
        assert_eq!(verified(&serde_json::to_vec(&newer).unwrap(), "it").unwrap_err().code, Code::Conflict);
    }
}
