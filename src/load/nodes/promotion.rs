//! Makes a follower the leader, while it goes on answering.

use std::sync::Arc;

use super::definitions::write_published_files;
use super::follower::{Follower, IfDamaged};
use crate::config::Config;
use crate::engine::crash_point;
use crate::load::config_checks::first_newly_bad_file;
use crate::load::store::forget_what_is_gone;
use crate::model::Result;

const WHAT_STAYS_BEHIND: &str =
    "queued and held jobs, the job history and idempotency keys stay with the former leader";

impl Follower<'_> {
    /// A failure or a crash at any point leaves a follower, which can be promoted again. Gives a line for each thing
    /// to know.
    pub(super) fn promote(&self) -> Result<Vec<String>> {
        self.config.reload()?;
        // The fewer files are left to fetch, the shorter the time with no leader.
        if let Err(error) = self.look() {
            tracing::warn!(%error, "the node could not catch up before its promotion");
        }
        let (config, catalog) = (self.live.config(), &self.live.catalog);
        self.check_can_load(&config)?;

        let mut report = Vec::new();
        let state = Arc::new(catalog.begin_term(&config, |state| {
            report.clear();
            forget_what_is_gone(&config, state, &mut report)
        })?);
        crash_point("promoting");
        let unfinished = "the former leader commits no more, but this node does not lead yet, so promote it again";
        self.advance(state.clone(), IfDamaged::ServeTheRest).map_err(|error| error.at(unfinished))?;
        self.config
            .lead(|| {
                report.extend(write_published_files(&state, &config.home)?);
                catalog.lead(&config)
            })
            .map_err(|error| error.at(unfinished))?;
        report.extend(self.live.snapshot().damaged.values().map(ToString::to_string));
        report.push(WHAT_STAYS_BEHIND.to_owned());
        Ok(report)
    }

    /// A dataset whose connection is missing would stop answering.
    fn check_can_load(&self, following: &Config) -> Result<()> {
        let files = self.live.catalog.state().definitions()?.into_own();
        let leading = Config::of(&following.home, following.settings.clone(), files);
        match first_newly_bad_file(&leading, following) {
            Some(error) => bail!(InvalidConfig, "{error}; mend this node's liveset.toml, and promote it again"),
            None => Ok(()),
        }
    }
}
