//! A row's key as sixteen bytes.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher13;

use super::decimal::Decimal;
use super::{Batch, Cell, Column, Name};

/// The parts of a key in an injective encoding; if that is longer than 15 bytes, its 120-bit SipHash under
/// a secret, which is this process's unless another is given. Short keys of whole numbers sort as the numbers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(u128);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct KeySecret(u64, u64);

impl KeySecret {
    pub(crate) fn random() -> Self {
        let random = RandomState::new();
        Self(random.hash_one(0), random.hash_one(1))
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl Key {
    pub(crate) fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(bytes))
    }

    /// Each row's key; `None` where a part is null.
    pub(crate) fn of_rows(batch: &Batch, parts: &[Name]) -> Vec<Option<Self>> {
        static SECRET: LazyLock<KeySecret> = LazyLock::new(KeySecret::random);
        Self::of_rows_under(&SECRET, batch, parts)
    }

    /// Keys that stay the same for as long as `secret` is kept. They are stored, so the encoding is part of the format.
    pub(crate) fn of_rows_under(secret: &KeySecret, batch: &Batch, parts: &[Name]) -> Vec<Option<Self>> {
        let Some(columns) = parts.iter().map(|part| batch.column(part)).collect::<Option<Vec<_>>>() else {
            return vec![None; batch.rows];
        };
        let mut bytes = Vec::new();
        (0..batch.rows).map(|row| Self::of_row(secret, &columns, row, &mut bytes)).collect()
    }

    /// `bytes` is a buffer that the rows share.
    fn of_row(secret: &KeySecret, columns: &[&Column], row: usize, bytes: &mut Vec<u8>) -> Option<Self> {
        bytes.clear();
        for column in columns {
            match column.cell(row) {
                Cell::Null => return None,
                Cell::Text(text) => encode_text(text, bytes),
                Cell::Number(number) => encode_number(number, column.kind.scale(), bytes),
            }
        }
        // The last byte of a key is the encoding's length, or 0xff for a hash.
        let length = bytes.len();
        if length >= size_of::<Self>() {
            let hash = SipHasher13::new_with_keys(secret.0, secret.1).hash(bytes).as_u128();
            return Some(Self(hash | 0xff));
        }
        bytes.extend([0; size_of::<Self>()]);
        let padded = u128::from_be_bytes(*bytes.first_chunk()?);
        Some(Self(padded | length as u128))
    }
}

/// The text, and then 0xff, which is never a byte of UTF-8.
#[inline]
fn encode_text(text: &str, bytes: &mut Vec<u8>) {
    bytes.extend(text.as_bytes());
    bytes.push(0xff);
}

/// The scale, the count of bytes that follow, and the units without their leading zero bytes.
#[inline]
fn encode_number(number: i64, scale: u8, bytes: &mut Vec<u8>) {
    // Trimmed, so that a key stays the same when its column gains decimals.
    let trimmed = Decimal { units: number.into(), scale }.trimmed();
    let units = trimmed.units as i64;
    let length = 8 - units.leading_zeros() as usize / 8;
    // 0x80 to 0xbf start no UTF-8 character.
    bytes.extend([0x80 | trimmed.scale, length as u8]);
    // All eight bytes are written and the surplus is cut off, so that the copy has a fixed size.
    bytes.extend(units.unbounded_shl(64 - 8 * length as u32).to_be_bytes());
    bytes.truncate(bytes.len() + length - 8);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{AttributeType, ColumnBuilder};

    fn key(parts: &[(AttributeType, &str)]) -> Key {
        let mut batch = Batch::new(1);
        for (position, (kind, text)) in parts.iter().enumerate() {
            let mut column = ColumnBuilder::new(*kind, false);
            column.push(kind.read(text).unwrap());
            batch.set(position.to_string(), column.finish());
        }
        Key::of_rows(&batch, &batch.columns.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>())[0].unwrap()
    }

    #[test]
    fn parts_never_run_together_and_decimals_do_not_matter() {
        use AttributeType::{Decimal, Integer, String};
        for kind in [Integer, String] {
            assert_ne!(key(&[(kind, "1"), (kind, "23")]), key(&[(kind, "12"), (kind, "3")]));
        }
        assert_ne!(key(&[(String, "a long purchase order 7")]), key(&[(String, "A long purchase order 7")]));
        assert_ne!(key(&[(Integer, "15")]), key(&[(Decimal(1), "1.5")]));
        assert_eq!(key(&[(Integer, "10")]), key(&[(Decimal(2), "10.00")]));
    }

    #[test]
    fn whole_numbers_keep_their_order() {
        let pairs = [("0", "9"), ("1", "0"), ("1", "255"), ("1", "256"), ("255", "1"), ("256", "0"), ("513", "0")];
        let keys = pairs.map(|(a, b)| key(&[(AttributeType::Integer, a), (AttributeType::Integer, b)]));
        assert!(keys.is_sorted_by(|a, b| a < b));
    }
}
