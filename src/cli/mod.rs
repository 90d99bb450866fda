//! The command line: a thin edge over the HTTP routes.

mod arguments;
mod check;
mod client;
mod export;
mod home;
mod jobs;
mod output;
mod reading;
mod serve;
mod setup;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::json;
use tracing_subscriber::EnvFilter;

use self::arguments::{Arguments, Command, Global, LogFormat};
use self::client::Client;
pub(in crate::cli) use self::home::read_config;
use self::output::say;
use crate::config::Config;
use crate::model::{AtPath, Result};

/// Runs the command line, and gives its exit status: 0 done, 1 failed or held, 2 wrong usage.
pub fn run() -> ExitCode {
    let Arguments { mut global, command } = Arguments::parse();
    start_logging(&command);
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let result = std::path::absolute(&global.home).at_path(&global.home).and_then(|home| {
        global.home = home;
        dispatch(&global, command)
    });
    match result {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            if global.json {
                say(json!({"error": error}));
            }
            eprintln!("error: {}", output::printable(&error.message));
            ExitCode::FAILURE
        }
    }
}

fn start_logging(command: &Command) {
    let (usual, format) = if let Command::Serve { log_format, .. } = command {
        ("liveset=info", *log_format)
    } else {
        ("liveset::load::service=warn,liveset::load::store=warn,liveset::catalog=warn", LogFormat::Text)
    };
    // A restore reports what it restores itself.
    let usual = if matches!(command, Command::Restore { .. }) { "liveset=error" } else { usual };
    let filter = EnvFilter::try_from_env("LIVESET_LOG").unwrap_or_else(|_| usual.into());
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

/// Tells whether all went well.
fn dispatch(global: &Global, command: Command) -> Result<bool> {
    let client = || Client::connect(global);
    match command {
        Command::Init { files } => setup::init(global, &files)?,
        Command::Add(dataset) => setup::add(global, dataset)?,
        Command::Serve { listen, .. } => serve::serve(read_config(&global.home)?, listen)?,
        Command::Load(load) => return jobs::load(global, load),
        Command::Query { key, query } => reading::query(&client()?, &key, query.as_deref())?,
        Command::Export(export) => export::export(&client()?, export)?,
        Command::Drop { key } => {
            let client = client()?;
            let answer = client.send("DELETE", &format!("/datasets/{key}"), &json!({}))?;
            client.show(&answer, || format!("Removed {}.", output::text(&answer["removed"])));
        }
        Command::Status => {
            let client = client()?;
            reading::status(&client)?;
            // Scripts use this command to learn whether a home with no server would start whole.
            if client.is_in_process() {
                Config::read(&global.home)?;
            }
        }
        Command::Jobs { id, dataset, state, limit } => reading::jobs(&client()?, id, dataset, state, limit)?,
        Command::Cancel { id } => return jobs::cancel(&client()?, id),
        Command::Publish { id, wait } => {
            return jobs::start(&client()?, &format!("/jobs/{id}/publish"), &json!({}), &wait);
        }
        Command::Resume { id, wait } => {
            return jobs::start(&client()?, &format!("/jobs/{id}/resume"), &json!({}), &wait);
        }
        Command::Rollback { key, to, wait } => {
            return jobs::start(&client()?, &format!("/datasets/{key}/rollback"), &json!({"generation": to}), &wait);
        }
        Command::LastRun(last_run) => jobs::last_run(&client()?, last_run)?,
        Command::Run { plan, pause, resume, .. } if pause || resume => {
            let client = client()?;
            let answer = client.send(
                "POST",
                &format!("/plans/{plan}/{}", if pause { "pause" } else { "resume" }),
                &json!({}),
            )?;
            client.show(&answer, || {
                format!("The schedule of {plan} is {}.", if pause { "paused" } else { "running again" })
            });
        }
        Command::Run { plan, wait, .. } => {
            return jobs::start(&client()?, &format!("/plans/{plan}/runs"), &json!({}), &wait);
        }
        Command::Reload => {
            let client = client()?;
            let answer = client.send("POST", "/config/reload", &json!({}))?;
            let said = if client.is_in_process() {
                "The config is valid. No server is running."
            } else {
                "The server has read the config again."
            };
            let warnings = output::items(&answer["warnings"])
                .iter()
                .map(|warning| format!("\nwarning: {}", output::text(warning)));
            client.show(&answer, || said.to_owned() + &warnings.collect::<String>());
        }
        Command::Check => return Ok(check::check(&read_config(&global.home)?, global)),
        Command::Restore { backup } => {
            let report = crate::load::restore(Config::read_what_is_valid(&global.home)?, backup.as_deref())?;
            say(if global.json { json!({"restored": report}).to_string() } else { report.join("\n") });
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "liveset", &mut script);
            say(String::from_utf8_lossy(&script));
        }
    }
    Ok(true)
}
