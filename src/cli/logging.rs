//! The log, which goes to standard error.

use std::io::IsTerminal;

use tracing::subscriber::Interest;
use tracing::{Level, Metadata};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{FilterExt, dynamic_filter_fn};
use tracing_subscriber::prelude::*;

use super::arguments::{Command, LogFormat};
use crate::model::LogLevel;

pub(super) fn start_logging(command: &Command) {
    let default_filter = match command {
        Command::Serve(_) => "liveset=info",
        // A restore prints its own report of what it restores.
        Command::Restore { .. } => "liveset=error",
        _ => "liveset::load::service=warn,liveset::load::store=warn,liveset::catalog=warn",
    };
    let format = match command {
        Command::Serve(serve) => serve.log_format,
        _ => LogFormat::Text,
    };
    let filter = EnvFilter::try_from_env("LIVESET_LOG").unwrap_or_else(|_| default_filter.into());
    let asked_for =
        dynamic_filter_fn(|entry, _| load_shows(entry) == Some(true)).with_callsite_filter(ours_or(Interest::never));
    let not_refused =
        dynamic_filter_fn(|entry, _| load_shows(entry) != Some(false)).with_callsite_filter(ours_or(Interest::always));
    let logs =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let logs = match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(logs.with_filter(filter.or(asked_for).and(not_refused))).init();
}

/// A load's level does not reach other crates, whose entries might hold a password.
fn is_ours(entry: &Metadata) -> bool {
    entry.target().starts_with("liveset")
}

fn ours_or(otherwise: fn() -> Interest) -> impl Fn(&'static Metadata<'static>) -> Interest {
    move |entry| if is_ours(entry) { Interest::sometimes() } else { otherwise() }
}

/// Whether the level of the load that this thread runs shows the entry. `None` if it has no level of its own.
fn load_shows(entry: &Metadata) -> Option<bool> {
    let finest = match LogLevel::of_thread().filter(|_| is_ours(entry))? {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    // The span says which job a line is about.
    Some(entry.is_span() || *entry.level() <= finest)
}
