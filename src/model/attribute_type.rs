//! The types that an attribute can have, and their names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Result, decimal, suggest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) enum AttributeType {
    String,
    Text,
    Integer,
    Decimal(u8),
    Float,
    Boolean,
    Date,
    Timestamp,
}

impl AttributeType {
    const NAMED: [(&str, Self); 7] = [
        ("string", Self::String),
        ("text", Self::Text),
        ("integer", Self::Integer),
        ("float", Self::Float),
        ("boolean", Self::Boolean),
        ("date", Self::Date),
        ("timestamp", Self::Timestamp),
    ];

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Text)
    }

    pub(crate) fn is_exact_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal(_))
    }

    pub(crate) fn is_number(self) -> bool {
        self.is_exact_number() || self == Self::Float
    }

    pub(crate) fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp)
    }

    pub(crate) fn scale(self) -> u8 {
        if let Self::Decimal(scale) = self { scale } else { 0 }
    }

    /// Whether the two differ at most in decimals, or as string and text.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self == other || (self.is_exact_number() && other.is_exact_number()) || (self.is_text() && other.is_text())
    }

    /// "an integer", "a date".
    pub(crate) fn with_article(self) -> String {
        format!("{} {self}", if self == Self::Integer { "an" } else { "a" })
    }
}

impl FromStr for AttributeType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.to_ascii_lowercase().replace(' ', "");
        if let Some(rest) = name.strip_prefix("decimal") {
            let Some(scale) = parse_scale(rest) else {
                bail!(
                    InvalidConfig,
                    "`{text}` is not a type; give the number of decimals, 0 to 18, as in `decimal(2)`"
                );
            };
            return Ok(Self::Decimal(scale));
        }
        for (known, kind) in Self::NAMED {
            if known == name {
                return Ok(kind);
            }
        }
        let names = Self::NAMED.iter().map(|(name, _)| *name).chain(["decimal(2)"]);
        bail!(InvalidConfig, "`{text}` is not a type{}", suggest(text, names))
    }
}

/// Reads the `(2)` of `decimal(2)`.
fn parse_scale(text: &str) -> Option<u8> {
    let scale = text.strip_prefix('(')?.strip_suffix(')')?.parse().ok()?;
    (scale <= decimal::DIGITS).then_some(scale)
}

impl TryFrom<String> for AttributeType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<AttributeType> for String {
    fn from(kind: AttributeType) -> Self {
        kind.to_string()
    }
}

impl fmt::Display for AttributeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|(_, kind)| kind == self) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "decimal({})", self.scale()),
        }
    }
}
