//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::config::FileFormat;
use crate::model::{DatasetKey, LoadType, LogLevel};

const EXAMPLES: &str = "\
Examples:
  liveset init && liveset serve               serve the sample
  liveset init sales.csv && liveset serve     serve a file of your own
  liveset load invoices                       reload while it is being queried
  liveset query invoices '{\"facets\": [\"status\"], \"limit\": 0}'

Commands go to the server that owns the home. When none is running, they do the work themselves.
Exit status: 0 done, 1 failed or held, 2 wrong usage.";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Clone, Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Global {
    /// The folder that holds config/, indexes/ and staging/
    #[arg(long, global = true, env = "LIVESET_HOME", default_value = ".", value_name = "DIR")]
    pub home: PathBuf,
    /// Send the command to this server
    #[arg(long, global = true, env = "LIVESET_URL")]
    pub url: Option<String>,
    /// The token to send; by default the home's admin token
    #[arg(long, global = true, env = "LIVESET_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Print the HTTP answer
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a home with a dataset for each file or SQLite table; with no file, the sample
    #[command(after_help = "Examples:\n  liveset init\n  liveset init \"Budget 2024.xlsx\" orders.csv.gz shop.sqlite")]
    Init { files: Vec<PathBuf> },
    /// Write a dataset's definition
    #[command(
        after_help = "Examples:\n  liveset add sales 'exports/sales-*.csv' --key id\n  liveset add orders --connection erp --table orders --key order_id"
    )]
    Add(NewDataset),
    /// Serve the API and the console, and run schedules
    #[command(after_help = "Example:\n  liveset serve --listen 127.0.0.1:8080")]
    Serve(Serve),
    /// Load a dataset
    #[command(
        after_help = "Examples:\n  liveset load invoices\n  liveset load invoices --identifier '204|2024'\n  liveset load invoices --type incremental\n  liveset load budget --file budget.xlsx"
    )]
    Load(Load),
    /// Query a dataset
    #[command(
        after_help = "Example:\n  liveset query invoices '{\"filter\": {\"status\": \"Open\"}, \"metrics\": [\"sum(amount)\"]}'"
    )]
    Query {
        /// The dataset
        key: DatasetKey,
        /// The query as JSON, or - to read it from standard input
        #[arg(value_name = "JSON")]
        query: Option<String>,
    },
    /// Write every matching row, or a group
    #[command(
        after_help = "Example:\n  liveset export invoices --output open.xlsx '{\"filter\": {\"status\": \"Open\"}}'"
    )]
    Export(Export),
    /// Remove the generations and backups of a dataset whose definition was deleted
    Drop {
        /// The dataset
        key: DatasetKey,
    },
    /// List the datasets
    Status,
    /// List jobs, or show one
    Jobs {
        id: Option<u64>,
        #[arg(long, value_name = "KEY")]
        dataset: Option<DatasetKey>,
        #[arg(long)]
        state: Option<String>,
        #[arg(long, default_value_t = 20)]
        limit: u32,
    },
    /// Stop a job, or discard what it holds
    Cancel { id: u64 },
    /// Swap a held job in
    Publish {
        id: u64,
        #[command(flatten)]
        wait: Wait,
    },
    /// Go on with a failed job from the identifier that failed
    Resume {
        id: u64,
        #[command(flatten)]
        wait: Wait,
    },
    /// Make an older generation live again
    Rollback {
        /// The dataset
        key: DatasetKey,
        /// By default the one that was live before
        #[arg(long, value_name = "GENERATION")]
        to: Option<String>,
        #[command(flatten)]
        wait: Wait,
    },
    /// Show last runs, set one back or clear it
    #[command(after_help = "Example:\n  liveset last-run invoices --identifier '204|2024' --set 2024-01-01")]
    LastRun(LastRun),
    /// Run a plan now, or pause or resume its schedule
    Run {
        plan: DatasetKey,
        #[arg(long, conflicts_with = "resume")]
        pause: bool,
        #[arg(long)]
        resume: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// Change a dataset's toggles in its file, and put them in force
    #[command(after_help = "Example:\n  liveset set invoices online=false keep=3")]
    Set {
        /// The dataset
        key: DatasetKey,
        /// online, cache or enabled with true or false, or keep with a number; no value gives the default
        #[arg(required = true, value_name = "NAME=VALUE", value_parser = parse_assignment)]
        settings: Vec<Assignment>,
    },
    /// Make the server read its config again
    Reload,
    /// Verify the config, the sources and every checksum
    Check,
    /// Rebuild the home from its backups, with no server running
    #[command(
        after_help = "Examples:\n  liveset restore               bring back what was last live\n  liveset restore invoices-7    make this backup live"
    )]
    Restore {
        /// A backup's name in the staging folder, or its path
        backup: Option<PathBuf>,
    },
    /// Make this follower the leader; the former one commits nothing more
    Promote,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(super) struct Serve {
    /// In place of server.listen
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Answer from what a leader has put in the staging folder, and change nothing
    #[arg(long)]
    pub follow: bool,
    #[arg(long, env = "LIVESET_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,
}

#[derive(Args)]
pub(super) struct Export {
    /// The dataset
    pub key: DatasetKey,
    #[arg(value_name = "JSON")]
    pub query: Option<String>,
    /// csv, tsv, xlsx, ndjson, json or parquet; by default as --output ends, else csv
    #[arg(long, value_parser = |text: &str| FileFormat::try_from(text.to_owned()))]
    pub format: Option<FileFormat>,
    /// Which of the query's groups
    #[arg(long)]
    pub group: Option<String>,
    /// Start CSV and TSV with a byte-order mark, by which a spreadsheet knows UTF-8
    #[arg(long)]
    pub bom: bool,
    /// A file, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Wait {
    /// Return as soon as the job is accepted
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
pub(super) struct NewDataset {
    #[arg(value_name = "KEY")]
    pub dataset: DatasetKey,
    /// A file or a glob; with neither this nor --connection, the dataset takes uploads
    #[arg(conflicts_with = "connection")]
    pub file: Option<PathBuf>,
    /// A connection in liveset.toml, or a URL to add one for
    #[arg(long, value_name = "NAME", requires = "rows")]
    pub connection: Option<String>,
    #[arg(long, group = "rows", requires = "connection")]
    pub table: Option<String>,
    #[arg(long, group = "rows", requires = "connection")]
    pub sql: Option<String>,
    /// The attributes that tell rows apart
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub key: Vec<String>,
}

/// An argument of the form `NAME=VALUE`.
#[derive(Clone)]
pub(super) struct Assignment {
    pub name: String,
    pub value: String,
}

fn parse_assignment(text: &str) -> Result<Assignment, &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok(Assignment { name: name.trim().to_owned(), value: value.to_owned() })
}

#[derive(Args)]
pub(super) struct Load {
    /// The dataset
    pub key: DatasetKey,
    /// full, sequential, incremental, historical or deletes
    #[arg(long = "type", value_name = "TYPE", value_parser = |text: &str| LoadType::try_from(text.to_owned()))]
    pub kind: Option<LoadType>,
    /// Read only this one of the dataset's sources, or upload to it; may be repeated
    #[arg(long, value_name = "NAME")]
    pub source: Vec<String>,
    /// Load only this identifier; may be repeated
    #[arg(long, value_name = "X")]
    pub identifier: Vec<String>,
    /// Load every identifier with this value; may be repeated
    #[arg(long = "where", value_name = "CONTROLLER=V", value_parser = parse_assignment)]
    pub matching: Vec<Assignment>,
    /// Start from nothing, dropping other identifiers and history
    #[arg(long)]
    pub reset: bool,
    /// Do not ask before a reset
    #[arg(long, short)]
    pub yes: bool,
    /// Read only these languages
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub languages: Option<Vec<String>>,
    /// A value for :NAME in the SQL; may be repeated
    #[arg(long, value_name = "NAME=V", value_parser = parse_assignment)]
    pub param: Vec<Assignment>,
    /// For a historical load: read what changed at or after this
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// For an incremental load: whether to compare keys
    #[arg(long, value_name = "BOOL")]
    pub detect: Option<bool>,
    /// Upload this file, replacing the rows
    #[arg(long, conflicts_with_all = ["kind", "identifier", "matching", "languages", "param", "since", "detect"])]
    pub file: Option<PathBuf>,
    /// What to do with the uploaded rows
    #[arg(long, requires = "file", value_parser = ["replace", "upsert", "update", "delete"])]
    pub operation: Option<String>,
    /// Build, and stop before the swap
    #[arg(long)]
    pub hold: bool,
    /// Swap despite failed checks
    #[arg(long)]
    pub force: bool,
    /// error, warn, info, debug or trace, for this load alone; debug shows each statement
    #[arg(long, value_name = "LEVEL", value_parser = |text: &str| LogLevel::try_from(text.to_owned()))]
    pub log_level: Option<LogLevel>,
    #[command(flatten)]
    pub wait: Wait,
}

#[derive(Args)]
pub(super) struct LastRun {
    /// The dataset
    pub key: DatasetKey,
    /// Only this one of the dataset's sources
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    #[arg(long, value_name = "X")]
    pub identifier: Option<String>,
    /// As it applies to this plan
    #[arg(long, conflicts_with_all = ["set", "clear"])]
    pub plan: Option<String>,
    #[arg(long, value_name = "TIME", conflicts_with = "clear")]
    pub set: Option<String>,
    /// Make the next incremental load read everything
    #[arg(long)]
    pub clear: bool,
}
