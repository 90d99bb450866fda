//! `config/liveset.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::auth::Auth;
use super::connection::Connection;
use super::engine::EngineSettings;
use super::tls::Tls;
use super::toml_file;
use super::values::{Secret, Span, WebAddress};
use crate::model::{DatasetKey, Location, OneOrMany, Result, limits};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub server: Server,
    pub online_full_load: OnlineFullLoad,
    pub sequential_load: SequentialLoad,
    pub connections: BTreeMap<String, Connection>,
    pub engines: BTreeMap<String, EngineSettings>,
    pub auth: Option<Auth>,
    pub audit: Option<Audit>,
    pub limits: Limits,
    pub webhook: Option<Webhook>,
}

impl Settings {
    pub(crate) fn read(home: &Path) -> Result<Self> {
        let path = home.join("config/liveset.toml");
        let mut settings: Self = if path.exists() { toml_file::read(&path)? } else { Self::default() };
        settings.expand_and_validate(home).map_err(|error| error.at(path.display()))?;
        Ok(settings)
    }

    /// The home's own token for commands. Nothing else is read, so that a command still reaches a running server
    /// when the config is broken, or names variables that only the server has.
    pub(crate) fn own_token(home: &Path) -> Option<String> {
        let settings: toml::Table = toml_file::read(&home.join("config/liveset.toml")).ok()?;
        let auth = settings.get("auth")?;
        for name in ["admin_token", "read_token"] {
            if let Some(toml::Value::String(text)) = auth.get(name)
                && let Ok(token) = Secret::try_from(text.clone())
            {
                return Some(token.reveal().to_owned());
            }
        }
        None
    }

    fn expand_and_validate(&mut self, home: &Path) -> Result<()> {
        for (name, engine) in &mut self.engines {
            engine.expand_and_validate(name).map_err(|error| error.at(format_args!("engines.{name}")))?;
        }
        for (name, connection) in &self.connections {
            connection.driver().map_err(|error| error.at(format_args!("connections.{name}.url")))?;
        }
        Location::check_written(&self.online_full_load.staging)
            .map_err(|error| error.at("online_full_load.staging"))?;
        if let Some(auth) = &self.auth {
            auth.validate()?;
            if auth.oidc.is_some() && self.server.public_url.is_none() {
                bail!(InvalidConfig, "[auth.oidc] needs server.public_url: the address that the provider returns to");
            }
        }
        if let Some(page) = self.server.frame_ancestors.iter().find(|page| page.folder() != "/") {
            bail!(InvalidConfig, "server.frame_ancestors takes origins, with no path: {}", page.origin());
        }
        if let Some(tls) = &mut self.server.tls {
            tls.load(home).map_err(|error| error.at("server.tls"))?;
        }
        if let Some(origin) = self.server.cors_origins.iter().find(|origin| *origin != "*" && !origin.contains("://")) {
            bail!(
                InvalidConfig,
                "server.cors_origins: `{origin}` is not an origin, such as https://reports.example.com"
            );
        }
        if self.auth.is_none() && self.server.cors_origins.iter().any(|origin| origin == "*") {
            bail!(
                InvalidConfig,
                "server.cors_origins = [\"*\"] would let any web page read the data; list origins, or add [auth]"
            );
        }
        if self.server.memory_mb.is_some_and(|megabytes| megabytes < limits::LEAST_MEMORY_MB) {
            bail!(InvalidConfig, "server.memory_mb must be at least {}", limits::LEAST_MEMORY_MB);
        }
        if self.server.follow_interval.0 < limits::LEAST_FOLLOW_INTERVAL {
            bail!(InvalidConfig, "server.follow_interval must be at least {:?}", limits::LEAST_FOLLOW_INTERVAL);
        }
        let Limits { queries_in_flight, queue_length, concurrent_loads, .. } = self.limits;
        if queries_in_flight == 0 || queue_length == 0 || concurrent_loads == 0 {
            bail!(InvalidConfig, "limits.queries_in_flight, queue_length and concurrent_loads must be at least 1");
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Server {
    pub listen: String,
    pub cors_origins: Vec<String>,
    pub tls: Option<Tls>,
    /// Where people reach the console.
    pub public_url: Option<WebAddress>,
    /// The origins of the pages that may embed a dashboard.
    pub frame_ancestors: Vec<WebAddress>,
    /// The nice value of threads that build online loads.
    pub load_nice: u8,
    /// The budget of the whole process. `None` is a share of the machine's memory.
    pub memory_mb: Option<u64>,
    /// `None` is whatever the budget can spare.
    pub column_cache_mb: Option<u64>,
    pub result_cache_mb: u64,
    /// Ended jobs kept in the catalog.
    pub job_history: usize,
    /// The least pause between two background passes over all that is stored.
    pub check_interval: Span,
    /// How long a cursor's generation stays readable after the cursor was last used.
    pub cursor_lifetime: Span,
    /// Whether a request may change which files, tables and SQL a dataset reads.
    pub edit_sources: bool,
    /// How often a follower looks for a new publication, and a leader for a successor.
    pub follow_interval: Span,
    /// Where this one server is reached, which followers tell while it leads.
    pub node_url: Option<WebAddress>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7700".into(),
            cors_origins: Vec::new(),
            tls: None,
            public_url: None,
            frame_ancestors: Vec::new(),
            load_nice: 10,
            memory_mb: None,
            column_cache_mb: None,
            result_cache_mb: 64,
            job_history: 2_000,
            check_interval: Span::seconds(30),
            cursor_lifetime: Span::seconds(300),
            edit_sources: false,
            follow_interval: Span::seconds(1),
            node_url: None,
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OnlineFullLoad {
    pub enabled: bool,
    pub datasets: DatasetList,
    pub staging: PathBuf,
}

impl Default for OnlineFullLoad {
    fn default() -> Self {
        Self { enabled: false, datasets: DatasetList::default(), staging: "staging".into() }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SequentialLoad {
    pub by_language: DatasetList,
}

/// `["a", "b"]`, `"a,b"`, `"*"`, `"ALL"` or `"NONE"`.
#[derive(Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub(crate) struct DatasetList(Vec<String>);

impl From<OneOrMany> for DatasetList {
    fn from(items: OneOrMany) -> Self {
        let mut names = Vec::new();
        for item in &items.0 {
            for name in item.split(',') {
                let name = name.trim().to_lowercase();
                if !name.is_empty() && name != "none" {
                    names.push(name);
                }
            }
        }
        Self(names)
    }
}

impl DatasetList {
    pub(crate) fn contains(&self, key: &DatasetKey) -> bool {
        self.0.iter().any(|name| means_every_dataset(name) || name == key.as_str())
    }

    /// The entries that name one dataset each.
    pub(super) fn named(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|name| !means_every_dataset(name))
    }
}

fn means_every_dataset(name: &str) -> bool {
    name == "*" || name == "all"
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Audit {
    pub file: PathBuf,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub body_mb: u64,
    pub upload_mb: u64,
    /// What an upload may unpack to.
    pub decompressed_mb: u64,
    pub query_time: Span,
    pub queries_in_flight: usize,
    pub queue_length: usize,
    pub concurrent_loads: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_mb: 4,
            upload_mb: 1_024,
            decompressed_mb: 8_192,
            query_time: Span::seconds(30),
            queries_in_flight: 256,
            queue_length: 1_000,
            concurrent_loads: 4,
        }
    }
}

/// Where failed and held jobs are posted.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Webhook {
    pub url: Secret,
}
