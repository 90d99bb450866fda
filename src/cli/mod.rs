//! The command line: a thin edge over the HTTP routes.

mod additions;
mod arguments;
mod check;
mod client;
mod datasets;
mod export;
mod home;
mod job_text;
mod jobs;
mod last_run;
mod load;
mod logging;
mod maintenance;
mod outcome;
mod output;
mod plans;
mod query;
mod relations;
mod serve;
mod setup;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::json;

use self::arguments::{Arguments, Command, Global};
use self::client::Client;
use self::home::read_config;
use self::outcome::Outcome;
use self::output::say;
use crate::model::{AtPath, Result};

/// Runs the command line, and gives its exit status: 0 done, 1 failed or held, 2 wrong usage.
pub fn run() -> ExitCode {
    let Arguments { global, command } = Arguments::parse();
    logging::start_logging(&command);
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let prints_json = global.json;
    match dispatch(global, command) {
        Ok(outcome) => outcome.into(),
        Err(error) => {
            if prints_json {
                say(json!({"error": error}));
            }
            eprintln!("error: {}", output::printable(&error.message));
            ExitCode::FAILURE
        }
    }
}

fn dispatch(mut global: Global, command: Command) -> Result<Outcome> {
    global.home = std::path::absolute(&global.home).at_path(&global.home)?;
    let client = || Client::connect(&global);
    match command {
        Command::Init { files } => setup::init(&global, &files)?,
        Command::Add(dataset) => setup::add(&global, dataset)?,
        Command::Serve(serve) => serve::serve(read_config(&global.home)?, serve)?,
        Command::Load(load) => return load::load(&global, load),
        Command::Query { key, query } => query::query(&client()?, &key, query.as_deref())?,
        Command::Export(export) => export::export(&client()?, export)?,
        Command::Drop { key } => datasets::drop_dataset(&client()?, &key)?,
        Command::Status => datasets::status(&client()?, &global.home)?,
        Command::Jobs { id: Some(id), .. } => jobs::show(&client()?, id)?,
        Command::Jobs { id: None, dataset, state, limit } => jobs::list(&client()?, dataset, state, limit)?,
        Command::Cancel { id } => return jobs::cancel(&client()?, id),
        Command::Publish { id, wait } => return jobs::publish(&client()?, id, &wait),
        Command::Resume { id, wait } => return jobs::resume(&client()?, id, &wait),
        Command::Rollback { key, to, wait } => return datasets::rollback(&client()?, &key, to, &wait),
        Command::LastRun(last_run) => last_run::last_run(&client()?, last_run)?,
        Command::Run { plan, pause: true, .. } => plans::pause(&client()?, &plan)?,
        Command::Run { plan, resume: true, .. } => plans::resume(&client()?, &plan)?,
        Command::Run { plan, wait, .. } => return plans::run(&client()?, &plan, &wait),
        Command::Set { key, settings } => maintenance::set(&client()?, &key, settings)?,
        Command::Reload => maintenance::reload(&client()?)?,
        Command::Check => return Ok(check::check(&read_config(&global.home)?.into(), &global)),
        Command::Restore { backup } => maintenance::restore(&global, backup.as_deref())?,
        Command::Promote => maintenance::promote(&client()?, &global.home)?,
        Command::Completions { shell } => print_completions(shell),
    }
    Ok(Outcome::Done)
}

fn print_completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "liveset", &mut script);
    say(String::from_utf8_lossy(&script));
}
