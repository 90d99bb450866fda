//! The one table of stable error codes.

use std::path::Path;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Builds an [`Error`] from a [`Code`] and a formatted message.
macro_rules! fault {
    ($code:ident, $($message:tt)+) => {
        $crate::model::Error::new($crate::model::Code::$code, format!($($message)+))
    };
}

/// Returns early with a [`fault!`].
macro_rules! bail {
    ($($fault:tt)+) => { return Err(fault!($($fault)+)) };
}

/// A code for programs, and a message that names the cause, the place and the way out.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize, ToSchema)]
#[error("{message}")]
pub(crate) struct Error {
    pub code: Code,
    pub message: String,
    /// Its place in the request, such as `["queries", 3, "filter", "amount"]`. Left out where it has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<PathStep>,
    /// For a mistake in a file of the config: its line, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// A member's name, or a position in a list, counted from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum PathStep {
    Member(String),
    Position(usize),
}

impl From<&str> for PathStep {
    fn from(name: &str) -> Self {
        Self::Member(name.to_owned())
    }
}

impl From<usize> for PathStep {
    fn from(position: usize) -> Self {
        Self::Position(position)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    InvalidRequest,
    InvalidQuery,
    InvalidCursor,
    InvalidIdentifier,
    InvalidConfig,
    UnknownAttribute,
    LimitExceeded,
    OutOfRange,
    Unauthorized,
    Forbidden,
    UnknownDataset,
    UnknownJob,
    UnknownPlan,
    NotFound,
    MethodNotAllowed,
    Conflict,
    NotLeader,
    GenerationGone,
    PreconditionFailed,
    PreconditionRequired,
    TooLarge,
    TooManyRequests,
    DatasetOffline,
    DatasetEmpty,
    Misconfigured,
    QueryTimeout,
    EngineUnavailable,
    ProviderUnavailable,
    Behind,
    ShuttingDown,
    SourceFailed,
    UnreadableValue,
    AmbiguousValue,
    DuplicateKey,
    MissingKey,
    SchemaChanged,
    CheckFailed,
    Held,
    OrphanedFacts,
    Cancelled,
    Superseded,
    Interrupted,
    OutcomeUnknown,
    HomeInUse,
    StorageFailed,
    Damaged,
    Internal,
}

impl Code {
    pub(crate) fn http_status(self) -> u16 {
        use Code::*;
        match self {
            InvalidRequest | InvalidQuery | InvalidCursor | InvalidIdentifier | InvalidConfig | UnknownAttribute
            | LimitExceeded | OutOfRange | UnreadableValue | AmbiguousValue | DuplicateKey | MissingKey => 400,
            Unauthorized => 401,
            Forbidden => 403,
            UnknownDataset | UnknownJob | UnknownPlan | NotFound => 404,
            MethodNotAllowed => 405,
            Conflict | NotLeader | SchemaChanged | CheckFailed | Held | OrphanedFacts | Cancelled | Superseded
            | HomeInUse => 409,
            GenerationGone => 410,
            PreconditionFailed => 412,
            TooLarge => 413,
            PreconditionRequired => 428,
            TooManyRequests => 429,
            DatasetOffline | DatasetEmpty | Misconfigured | QueryTimeout | EngineUnavailable | ProviderUnavailable
            | Behind | ShuttingDown | SourceFailed | Interrupted | OutcomeUnknown | StorageFailed | Damaged => 503,
            Internal => 500,
        }
    }
}

impl Error {
    pub(crate) fn new(code: Code, message: String) -> Self {
        Self { code, message, path: Vec::new(), line: None }
    }

    /// Puts the place in front of the message.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Names the part of a query that passed a limit. Any other error is no part's fault.
    pub(crate) fn in_part(self, part: &str) -> Self {
        if self.code == Code::LimitExceeded && !part.is_empty() { self.at(part) } else { self }
    }

    /// Puts a step in front of the path.
    pub(crate) fn under(mut self, step: impl Into<PathStep>) -> Self {
        self.path.insert(0, step.into());
        self
    }

    /// For an error in something that the caller did not write in that shape, where the path would mislead.
    pub(crate) fn without_path(self) -> Self {
        Self { path: Vec::new(), ..self }
    }

    pub(crate) fn coded(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub(crate) fn from_panic(panic: Box<dyn std::any::Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        fault!(Internal, "internal error: {}", text.unwrap_or("a thread panicked"))
    }
}

pub(crate) fn query_timeout() -> Error {
    fault!(QueryTimeout, "the query ran longer than limits.query_time allows; narrow it, or raise the limit")
}

/// [`Error::under`], for the error of a result.
pub(crate) trait Under {
    fn under(self, step: impl Into<PathStep>) -> Self;
}

impl<T> Under for Result<T> {
    fn under(self, step: impl Into<PathStep>) -> Self {
        self.map_err(|error| error.under(step))
    }
}

/// Names the file in a failure of Liveset's own storage.
pub(crate) trait AtPath<T> {
    fn at_path(self, path: &Path) -> Result<T>;
}

impl<T, E: std::fmt::Display> AtPath<T> for Result<T, E> {
    fn at_path(self, path: &Path) -> Result<T> {
        self.map_err(|cause| fault!(StorageFailed, "{}: {cause}", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_stored_and_read_with_or_without_a_path() {
        let plain = fault!(Conflict, "no");
        let placed = plain.clone().under(3).under("queries");
        for (error, stored) in [
            (plain, r#"{"code":"conflict","message":"no"}"#),
            (placed, r#"{"code":"conflict","message":"no","path":["queries",3]}"#),
        ] {
            assert_eq!(serde_json::to_string(&error).unwrap(), stored);
            assert_eq!(serde_json::from_str::<Error>(stored).unwrap(), error);
        }
    }
}
