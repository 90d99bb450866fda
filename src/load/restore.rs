//! Rebuilds a home from its publications and backups.

use std::path::Path;

use super::home::{self, Process};
use super::nodes::write_published_files;
use super::pipeline::{refuse_orphans_of, surrogate_keys};
use super::service::Service;
use super::store::{RECORD, forget_what_is_gone};
use crate::catalog::{self, Catalog, Commit, Created, GenerationRecord, Salvaged, State, Status};
use crate::config::Config;
use crate::engine::folder::Owner;
use crate::engine::{BackupOnDisk, Engines, Generation, Role, SoundFiles, StoredCopy, sealed};
use crate::model::{Code, DatasetKey, Error, Location, Name, Result, Time};

/// A backup that the user has named.
struct NamedBackup {
    on_disk: BackupOnDisk,
    record: GenerationRecord,
}

/// Brings back what was last live, then makes `backup` live if one is named. Gives a line for each thing done.
pub(crate) fn restore(config: Config, backup: Option<&Path>) -> Result<Vec<String>> {
    let lock = home::lock(&config.home)?;
    let mut report = Vec::new();
    let config = with_published_files(config, &mut report)?;
    let named = backup.map(|backup| read_backup(&config, backup)).transpose()?;
    let mut forgotten = Commit::default();
    let catalog = match Catalog::open_existing(&config) {
        Ok(Some(catalog)) => catalog,
        Err(error) if error.code != Code::Damaged => return Err(error),
        Ok(None) | Err(_) => {
            let published = published_state(&config, named.as_ref(), &mut report)?;
            if let Some(state) = &published {
                forgotten = forget_what_is_gone(&config, state, &mut report);
            }
            let Created { catalog, former_kept_as } = Catalog::rebuild(published, &config)?;
            if let Some(aside) = former_kept_as {
                report.push(format!("moved the damaged catalog to {}", aside.display()));
            }
            catalog
        }
    };
    catalog.mend(&[])?;
    if let Some(loss) = catalog.take_over(&forgotten, &config)? {
        report.push(loss);
    }
    if let Some(named) = named {
        make_live(&config, &catalog, named)?;
    }
    // Opening a home restores each live index that is damaged or missing.
    let service = Service::with_catalog(config, catalog, lock, Process::Command)?;
    service.scheduler.check_open()?;
    let mut failures = Vec::new();
    for record in service.live.catalog.state().generations() {
        match service.store.open_verified(record) {
            Ok(_) if record.status == Status::Live => {
                service.store.mend_live_backup(&record.name.dataset);
                report.push(format!("{} is live with {} rows", record.name, record.rows))
            }
            Ok(_) => {}
            Err(error) if record.status == Status::Live => failures.push(error.message),
            Err(error) => report.push(error.message),
        }
    }
    if !failures.is_empty() {
        bail!(Damaged, "{}. All else is restored: {}", failures.join("; "), report.join("; "));
    }
    Ok(report)
}

/// A home with no definitions of its own gets the published ones. Damage to those is left for the restore to report.
fn with_published_files(config: Config, report: &mut Vec<String>) -> Result<Config> {
    if (config.texts.is_empty() || catalog::is_followers_home(&config))
        && let Ok(Some(state)) = catalog::newest_published(&config)
    {
        report.extend(write_published_files(&state, &config.home)?);
        return Config::read_what_is_valid(&config.home);
    }
    Ok(config)
}

/// A named backup can be restored with no publication, into a home that is then new.
fn published_state(config: &Config, named: Option<&NamedBackup>, report: &mut Vec<String>) -> Result<Option<State>> {
    let owner = match named {
        Some(named) => Owner::of(&named.on_disk.folder)?,
        None => None,
    };
    let salvaged = catalog::salvage_published(config, owner);
    let Salvaged { state, losses } =
        salvaged.map_err(|error| error.at("the staging folder cannot be restored from"))?;
    if state.is_none() && named.is_none() {
        bail!(Damaged, "the staging folder cannot be restored from: {} has no publication", config.staging());
    }
    report.extend(losses);
    Ok(state)
}

/// A backup by its path, or by its name in the staging folder.
fn read_backup(config: &Config, backup: &Path) -> Result<NamedBackup> {
    let location = match config.locate(backup) {
        in_bucket @ Location::Bucket(_) => in_bucket,
        Location::Disk(_) if backup.is_dir() => Location::Disk(backup.to_owned()),
        Location::Disk(_) => config.locate(&config.settings.online_full_load.staging.join(backup)),
    };
    let not_a_backup = |error: Error| error.at(format_args!("{} is not a backup", backup.display()));
    let engines = Engines::new(config, Owner::default());
    let on_disk = engines.backup_on_disk(&location).map_err(not_a_backup)?;
    let record: GenerationRecord = sealed::read(&on_disk.folder.join(RECORD)).map_err(not_a_backup)?;
    let location = Location::Disk(on_disk.folder.clone());
    let copy = StoredCopy { generation: record.name.clone(), role: Role::Backup, location };
    engines.verify(&copy, &mut SoundFiles::default())?;
    Ok(NamedBackup { on_disk, record })
}

fn make_live(config: &Config, catalog: &Catalog, NamedBackup { on_disk, record }: NamedBackup) -> Result<()> {
    let folder = &on_disk.folder;
    config.definition(&record.name.dataset)?;
    let is_own = catalog.owner.owns(folder);
    let record = match catalog.generation(&record.name) {
        Some(known) if is_own => known,
        Some(_) => bail!(Conflict, "this home has another generation named {}", record.name),
        None => {
            // A saved copy stays its keeper's. The generation's own backup is in the staging folder, and is made
            // there if it is missing.
            let place = config.backup_place(&record.name);
            let has_backup = match config.locate(&place) {
                taken if taken.holds_a_copy()? => is_own && taken.holds_a_copy_of(&catalog.owner)?,
                _ => config.keep(&record.name.dataset) > 0,
            };
            GenerationRecord { backup: has_backup.then_some(place), ..record }
        }
    };
    let engines = Engines::new(config, catalog.owner.clone());
    engines.restore(folder, &record.name)?;
    let restored = engines.open(record.name.clone(), record.schema.clone())?;
    refuse_orphans(&restored, &catalog.state(), &engines)?;
    use_surrogate_keys(&restored, catalog)?;
    let live = GenerationRecord { status: Status::Live, swapped_at: Some(Time::now()), rolled_back: true, ..record };
    catalog.commit(&Commit { generations: vec![live], ..Commit::default() }, config)
}

/// Of the restored generation's facts, and of the live facts that refer to it.
fn refuse_orphans(restored: &Generation, state: &State, engines: &Engines) -> Result<()> {
    for record in state.live_generations() {
        if record.name.dataset == restored.name.dataset {
            continue;
        }
        // Its index may be one of those that are still to be restored.
        let Ok(other) = engines.open(record.name.clone(), record.schema.clone()) else { continue };
        for (facts, dimension) in [(restored, &other), (&other, restored)] {
            for lookup in facts.schema.lookups.iter().filter(|lookup| lookup.dataset == dimension.name.dataset) {
                refuse_orphans_of(facts, lookup, Some(dimension))?;
            }
        }
    }
    Ok(())
}

/// A backup from another home has surrogate keys that this one's counters have not seen.
fn use_surrogate_keys(restored: &Generation, catalog: &Catalog) -> Result<()> {
    let use_keys_in = |column: &Name, dimension: &DatasetKey| {
        let highest = surrogate_keys(restored, column)?.into_iter().map(|count| count.key as i64).max();
        catalog.use_surrogate_keys(dimension, highest.unwrap_or(0))
    };
    if let Some(column) = &restored.schema.surrogate_key {
        use_keys_in(column, &restored.name.dataset)?;
    }
    for lookup in &restored.schema.lookups {
        use_keys_in(&lookup.surrogate_key, &lookup.dataset)?;
    }
    Ok(())
}
