//! A source's `[journal]` and its hand-written `[[rules]]`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values::Span;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Journal {
    pub table: String,
    pub position: String,
    /// The journal's column for each attribute; empty: the key, under its own names.
    #[serde(default)]
    pub on: BTreeMap<String, String>,
    pub flag: Option<String>,
    /// How long a skipped position is looked for: longer than the longest transaction.
    #[serde(default = "Journal::default_gap_expiry")]
    pub gap_expiry: Span,
}

impl Journal {
    fn default_gap_expiry() -> Span {
        Span::seconds(24 * 3_600)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RuleTrigger {
    #[serde(alias = "FULL_LOAD")]
    Full,
    #[serde(alias = "INCREMENTAL_LOAD")]
    Incremental,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Operation {
    #[serde(alias = "UPSERT")]
    Upsert,
    #[serde(alias = "UPDATE")]
    Update,
    #[serde(alias = "DELETE")]
    Delete,
    #[serde(alias = "DELETE_BY_QUERY")]
    DeleteByQuery,
    Keys,
}

impl Operation {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Upsert => "upsert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::DeleteByQuery => "delete_by_query",
            Self::Keys => "keys",
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub on: RuleTrigger,
    pub operation: Operation,
    pub sql: String,
}
