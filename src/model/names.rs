//! Names that are safe to put in a path.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Result};

/// The name of an attribute or a stored column.
pub(crate) type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub(crate) struct DatasetKey(String);

impl DatasetKey {
    const MAX_LEN: usize = 100;

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for DatasetKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
        let valid = text.len() <= Self::MAX_LEN
            && text.bytes().next().is_some_and(plain)
            && text.bytes().all(|byte| plain(byte) || byte == b'_' || byte == b'-');
        if !valid {
            bail!(
                InvalidRequest,
                "`{text}` is not a valid key: use up to {} of a-z, 0-9, `_` and `-`, starting with a letter or digit",
                Self::MAX_LEN
            );
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for DatasetKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for DatasetKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub(crate) struct JobId(pub i64);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `<dataset>-<jobId>`: a generation's name, and the name of its folders.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct GenerationName {
    pub dataset: DatasetKey,
    pub job: JobId,
}

impl utoipa::PartialSchema for GenerationName {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::schema::Schema> {
        String::schema()
    }
}

impl ToSchema for GenerationName {}

impl FromStr for GenerationName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some((dataset, job)) = text.rsplit_once('-')
            && let Ok(dataset) = dataset.parse()
            && let Ok(job) = job.parse()
        {
            let name = Self { dataset, job: JobId(job) };
            // A name has one spelling, so `invoices-07` is none.
            if name.to_string() == text {
                return Ok(name);
            }
        }
        bail!(InvalidRequest, "`{text}` is not a generation's name, such as `invoices-7`")
    }
}

impl TryFrom<String> for GenerationName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<GenerationName> for String {
    fn from(name: GenerationName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for GenerationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.dataset, self.job)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generation_names_have_one_spelling() {
        assert_eq!("a-b-7".parse::<GenerationName>().unwrap().dataset.as_str(), "a-b");
        for wrong in ["a-07", "a-+7", "../a-7", "a", "-7"] {
            assert!(wrong.parse::<GenerationName>().is_err(), "{wrong}");
        }
    }
}
