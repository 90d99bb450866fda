//! A file of the config that is not valid, and what it would have defined.

use std::path::{Path, PathBuf};

use crate::model::{DatasetKey, Error};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Dataset,
    Plan,
    Dashboard,
}

impl Kind {
    pub(super) fn folder(self, home: &Path) -> PathBuf {
        home.join("config").join(match self {
            Self::Dataset => "datasets",
            Self::Plan => "plans",
            Self::Dashboard => "dashboards",
        })
    }
}

pub(crate) struct BadFile {
    pub(super) kind: Kind,
    /// `None` if the file's name is no valid key.
    pub(super) key: Option<DatasetKey>,
    pub error: Error,
}
