//! A load's own log level, which takes the place of the process's on the threads that run it.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", rename_all = "snake_case")]
pub(crate) enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

thread_local! {
    static OF_THREAD: Cell<Option<LogLevel>> = const { Cell::new(None) };
}

impl LogLevel {
    /// `None` if this thread logs as the process does.
    pub(crate) fn of_thread() -> Option<Self> {
        OF_THREAD.get()
    }

    pub(crate) fn set_for_thread(level: Option<Self>) {
        OF_THREAD.set(level);
    }
}

impl TryFrom<String> for LogLevel {
    type Error = Error;

    /// Takes Java's names too, which ECC uses.
    fn try_from(text: String) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "error" | "severe" => Ok(Self::Error),
            "warn" | "warning" => Ok(Self::Warn),
            "info" => Ok(Self::Info),
            "debug" | "fine" | "finer" => Ok(Self::Debug),
            "trace" | "finest" => Ok(Self::Trace),
            _ => bail!(InvalidRequest, "`{text}` is not a log level; give error, warn, info, debug or trace"),
        }
    }
}
