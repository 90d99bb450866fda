//! `[engines.NAME]` in liveset.toml: an OpenSearch cluster.

use std::path::PathBuf;

use serde::Deserialize;

use super::values::{Secret, Span};
use crate::model::{OneOrMany, Result};

/// The name by which a definition may ask for the default engine.
pub(crate) const EMBEDDED: &str = "embedded";

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EngineSettings {
    /// One node, or several to try in turn.
    pub url: OneOrMany,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub shards: u32,
    pub replicas: u32,
    /// Stands before the name of every index and alias.
    pub prefix: String,
    pub snapshot_repository: Option<String>,
    /// How old a snapshot may be for a small load's backup to build on it.
    pub snapshot_interval: Span,
    /// Bulk requests that one load sends at a time.
    pub bulk_requests: usize,
    /// The longest that a load waits for one request, repeats included.
    pub timeout: Span,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            url: OneOrMany::default(),
            username: None,
            password: None,
            ca_file: None,
            shards: 1,
            replicas: 1,
            prefix: String::new(),
            snapshot_repository: None,
            snapshot_interval: Span::seconds(86_400),
            bulk_requests: 4,
            timeout: Span::seconds(300),
        }
    }
}

impl EngineSettings {
    /// Replaces each `${VAR}` in `url`, and then checks the settings.
    pub(super) fn expand_and_validate(&mut self, name: &str) -> Result<()> {
        if name == EMBEDDED {
            bail!(InvalidConfig, "this is the default engine's name; choose another");
        }
        for url in &mut self.url.0 {
            *url = Secret::try_from(url.clone())?.reveal().trim().to_owned();
        }
        let urls = &self.url.0;
        if urls.is_empty() || !urls.iter().all(|url| url.starts_with("http://") || url.starts_with("https://")) {
            bail!(InvalidConfig, "`url` must be a node's address, such as https://search.example.com:9200, or a list");
        }
        if urls.iter().any(|url| url.contains('@')) || self.username.is_some() != self.password.is_some() {
            bail!(InvalidConfig, "give both `username` and `password`, and keep them out of `url`");
        }
        if self.shards == 0 || self.bulk_requests == 0 {
            bail!(InvalidConfig, "`shards` and `bulk_requests` must be at least 1");
        }
        if !is_plain_name(&self.prefix)
            || self.prefix != self.prefix.to_lowercase()
            || self.prefix.starts_with(['-', '_', '.'])
        {
            bail!(
                InvalidConfig,
                "`prefix` may hold small letters and digits, and after the first also `-`, `_` and `.`"
            );
        }
        if let Some(repository) = &self.snapshot_repository
            && (repository.is_empty() || !is_plain_name(repository))
        {
            bail!(
                InvalidConfig,
                "`snapshot_repository` is the name under which the cluster has registered a repository"
            );
        }
        Ok(())
    }
}

fn is_plain_name(name: &str) -> bool {
    name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
}
