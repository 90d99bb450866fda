//! The log, which goes to standard error.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

use super::arguments::{Command, LogFormat};

pub(super) fn start_logging(command: &Command) {
    let default_filter = match command {
        Command::Serve { .. } => "liveset=info",
        // A restore prints its own report of what it restores.
        Command::Restore { .. } => "liveset=error",
        _ => "liveset::load::service=warn,liveset::load::store=warn,liveset::catalog=warn",
    };
    let format = match command {
        Command::Serve { log_format, .. } => *log_format,
        _ => LogFormat::Text,
    };
    let filter = EnvFilter::try_from_env("LIVESET_LOG").unwrap_or_else(|_| default_filter.into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}
