//! Where a home publishes, and whether it may publish there now.

use std::path::{Component, Path};

use super::format_1;
use super::publications::{Newest, Publications};
use super::state::{Place, State};
use crate::config::Config;
use crate::engine::folder::Owner;
use crate::model::{Code, Error, Location, Result};

impl Place {
    pub(super) fn staging_of(config: &Config) -> Self {
        Self::Staging(config.settings.online_full_load.staging.clone())
    }

    /// Where the publication after `state` goes, unless it has the home's first backup.
    pub(super) fn after(state: &State, config: &Config) -> Self {
        match state.header.place {
            Self::Indexes => Self::Indexes,
            Self::Staging(_) => Self::staging_of(config),
        }
    }
}

/// What a place holds, given that the next publication may go there.
pub(super) struct Standing {
    pub highest: Option<u64>,
    /// Whether the highest is the current publication. If not, the next one writes every record.
    pub is_current: bool,
}

/// Refuses a place that another home has written to, or that may only be unmounted.
pub(super) fn standing(state: &State, place: &Place, config: &Config) -> Result<Standing> {
    if let (Place::Staging(_), Location::Disk(staging)) = (place, config.staging())
        && let Ok(staging) = staging.canonicalize()
        && config.indexes().canonicalize().is_ok_and(|indexes| indexes == staging)
    {
        bail!(StorageFailed, "online_full_load.staging is the indexes folder, so a backup would be its own index");
    }
    let publications = Publications::at(place, config);
    let has_moved = *place != state.header.place;
    let highest = publications.highest()?;
    if let Some(number) = highest {
        let bytes = match publications.bytes(number) {
            Err(error) if error.code == Code::Damaged => Vec::new(),
            read => read?,
        };
        if bytes == state.bytes {
            return Ok(Standing { highest, is_current: !has_moved });
        }
        let path = publications.path(number);
        let theirs = State::position_in(&bytes, &path).ok();
        if theirs.as_ref().is_some_and(|theirs| theirs.owner != *state.owner()) {
            bail!(
                StorageFailed,
                "{} belongs to another home; give this one its own online_full_load.staging",
                publications.folder
            );
        }
        if number > state.number() || theirs.is_some_and(|theirs| theirs.order() >= state.header.position.order()) {
            bail!(
                StorageFailed,
                "{} is newer than what this home has committed, so another Liveset has taken over the staging folder. \
                 Stop one of the two; `liveset restore` makes this one go on from the newer state",
                path
            );
        }
    }
    let was_here =
        if state.number() == 0 { format_1::summary_path(config).is_some() } else { highest == Some(state.number()) };
    if !was_here && !has_moved && !is_inside_the_home(place, config) {
        bail!(
            StorageFailed,
            "the staging folder {} lacks this home's latest publication, and may only be unmounted, so nothing is \
             written. Bring it back, or stop Liveset and run `liveset restore` to fill it again",
            config.staging()
        );
    }
    Ok(Standing { highest, is_current: false })
}

fn is_inside_the_home(place: &Place, config: &Config) -> bool {
    let Place::Staging(staging) = place else { return true };
    let Location::Disk(path) = config.locate(staging) else { return false };
    let Ok(relative) = path.strip_prefix(&config.home) else { return false };
    let leads_out = |part: &Path| config.home.join(part).is_symlink();
    if relative.components().any(|part| part == Component::ParentDir) {
        return false;
    }
    !relative.ancestors().filter(|part| !part.as_os_str().is_empty()).any(leads_out)
}

/// The newest publications in every place where a home may have published.
#[derive(Default)]
pub(super) struct Published {
    /// The newest of those that can be read.
    pub sound: Option<State>,
    /// The highest of those that cannot.
    pub damaged: Option<DamagedPublication>,
}

pub(super) struct DamagedPublication {
    pub place: Place,
    pub number: u64,
    pub cause: Error,
}

impl Published {
    /// `last_place` and `owner` are given where a catalog knows them. Other homes' publications are passed over.
    pub(super) fn find(config: &Config, last_place: Option<&Place>, owner: Option<&Owner>) -> Result<Self> {
        let mut places = vec![Place::Indexes, Place::staging_of(config)];
        if let Some(place) = last_place.filter(|place| !places.contains(place)) {
            places.push(place.clone());
        }
        let mut found = Self::default();
        for place in &places {
            match Publications::at(place, config).newest() {
                Ok(Some(newest)) => found.consider(newest, place, owner)?,
                Ok(None) => {}
                // A place where the home does not publish need not be readable.
                Err(_) if last_place.is_some_and(|last_place| last_place != place) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    fn consider(&mut self, Newest { number, state }: Newest, place: &Place, owner: Option<&Owner>) -> Result<()> {
        match state {
            Ok(state) if owner.is_some_and(|owner| owner != state.owner()) => {}
            Ok(state) => {
                let order = state.header.position.order();
                if self.sound.as_ref().is_none_or(|best| best.header.position.order() < order) {
                    self.sound = Some(state);
                }
            }
            Err(cause) if cause.code == Code::Damaged => {
                if self.damaged.as_ref().is_none_or(|known| known.number < number) {
                    self.damaged = Some(DamagedPublication { place: place.clone(), number, cause });
                }
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The damaged publication, if it is newer than every sound one and than publication `known`.
    pub(super) fn damaged_beyond(&self, known: u64) -> Option<&DamagedPublication> {
        let known = self.sound.as_ref().map_or(0, State::number).max(known);
        self.damaged.as_ref().filter(|damaged| damaged.number > known)
    }

    /// The newest state, for a home with no catalog to go by.
    pub(super) fn into_newest(self) -> Result<Option<State>> {
        if let Some(damaged) = self.damaged_beyond(0) {
            return Err(damaged.cause.clone());
        }
        Ok(self.sound)
    }
}
