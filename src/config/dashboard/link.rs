//! The address that a table's rows lead to.

use serde::{Deserialize, Serialize};

use crate::model::{Error, Result};

/// Such as `https://erp.example.com/invoices/{invoice_id}`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Link {
    text: String,
    /// The names in braces.
    pub attributes: Vec<String>,
}

impl TryFrom<String> for Link {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            bail!(InvalidConfig, "a link starts with http:// or https://");
        }
        let mut attributes = Vec::new();
        for after_brace in text.split('{').skip(1) {
            match after_brace.split_once('}') {
                Some((name, _)) if !name.is_empty() => attributes.push(name.to_owned()),
                _ => bail!(InvalidConfig, "each `{{` in a link is followed by an attribute and `}}`"),
            }
        }
        Ok(Self { text, attributes })
    }
}

impl From<Link> for String {
    fn from(link: Link) -> Self {
        link.text
    }
}
