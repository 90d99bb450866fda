//! The error that every format shares.

use crate::model::Error;

pub(super) fn unreadable(name: &str, cause: impl std::fmt::Display) -> Error {
    fault!(SourceFailed, "{name}: {cause}")
}
