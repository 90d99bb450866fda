//! Rebuilds a home from its staging folder.

use std::path::Path;

use super::{Service, backups, checks, home};
use crate::catalog::{Catalog, Commit, GenerationRecord, Status, Summary};
use crate::config::Config;
use crate::engine::Engines;
use crate::engine::folder::{self, Owner};
use crate::engine::sealed;
use crate::model::{AtPath, Code, Result, Time};

/// Brings back what was last live, then makes `backup` live if one is named. Gives a line for each thing done.
pub(crate) fn restore(config: Config, backup: Option<&Path>) -> Result<Vec<String>> {
    let lock = home::lock(&config.home)?;
    let (path, mut report) = (Catalog::path_in(&config.indexes()), Vec::new());
    let named = backup.map(|backup| read_backup(&config, backup)).transpose()?;
    let catalog = match path.exists().then(|| Catalog::open(&path)) {
        Some(Ok(catalog)) => catalog,
        Some(Err(error)) if error.code != Code::Damaged => return Err(error),
        _ => {
            let summary_path = backups::summary_path(&config);
            let summary = (named.is_none() || summary_path.exists()).then(|| sealed::read(&summary_path)).transpose();
            let mut summary: Option<Summary> =
                summary.map_err(|error| error.at("the staging folder cannot be restored from"))?;
            if let Some(summary) = &mut summary {
                keep_what_can_be_read(&config, summary, &mut report)?;
            }
            for file in ["catalog.sqlite", "catalog.sqlite-wal"]
                .map(|name| path.with_file_name(name))
                .iter()
                .filter(|file| file.exists())
            {
                let aside = file.with_added_extension(format!("damaged-{}", Time::now().0));
                std::fs::rename(file, &aside).at_path(file)?;
                report.push(format!("moved the damaged catalog to {}", aside.display()));
            }
            Catalog::create(&path, summary.as_ref())?;
            Catalog::open(&path)?
        }
    };
    if let Some((folder, record)) = named {
        make_live(&config, &catalog, &folder, record)?;
    }
    // Opening a home restores each live index that is damaged or missing.
    let service = Service::with_catalog(config, catalog, lock, false)?;
    for record in service.live.catalog.generations(None)? {
        match service.open_verified(&record) {
            Err(error) if record.status == Status::Live => return Err(error),
            Ok(_) if record.status == Status::Live => {
                report.push(format!("{} is live with {} rows", record.name, record.rows))
            }
            other => report.extend(other.err().map(|error| error.message)),
        }
    }
    Ok(report)
}

/// A backup by its path, or by its name in the staging folder.
fn read_backup(config: &Config, backup: &Path) -> Result<(std::path::PathBuf, GenerationRecord)> {
    let folder = if backup.is_dir() { backup.to_owned() } else { config.staging().join(backup) };
    let record = sealed::read(&folder.join(backups::RECORD))
        .map_err(|error| error.at(format_args!("{} is not a backup", backup.display())))?;
    Engines::new(config, Owner::default()).verify(&folder).map(|()| (folder, record))
}

/// Points the records at where the backups are now, and drops those that have neither index nor backup.
fn keep_what_can_be_read(config: &Config, summary: &mut Summary, report: &mut Vec<String>) -> Result<()> {
    for mut record in std::mem::take(&mut summary.generations) {
        let moved = config.settings.online_full_load.staging.join(record.name.to_string());
        let had_backup = record.backup.is_some();
        record.backup =
            [Some(moved), record.backup].into_iter().flatten().find(|backup| config.home.join(backup).is_dir());
        if record.backup.is_some() || config.indexes().join(record.name.to_string()).is_dir() {
            summary.generations.push(record);
        } else if record.status == Status::Live && had_backup {
            bail!(
                Damaged,
                "the backup of {}, which was live, is missing from {}; nothing was changed",
                record.name,
                config.staging().display()
            );
        } else if record.status == Status::Live {
            report.push(format!(
                "{} has no backup here, since its loads were offline, `keep` was 0 or `staging` was elsewhere; load it again",
                record.name.dataset
            ));
        }
    }
    // A backup made just before a crash has used an id that the summary does not know.
    let used = folder::entries(&config.staging())?.into_iter().filter_map(|path| home::generation_in(&path));
    summary.last_job = used.map(|name| name.job.0).fold(summary.last_job, i64::max);
    Ok(())
}

fn make_live(config: &Config, catalog: &Catalog, backup: &Path, stored: GenerationRecord) -> Result<()> {
    config.definition(&stored.name.dataset)?;
    let record = match catalog.generation(&stored.name)? {
        Some(known) if catalog.owner.owns(backup) => known,
        Some(_) => bail!(Conflict, "this home has another generation named {}", stored.name),
        None => {
            let own = catalog.owner.owns(backup).then(|| std::path::absolute(backup)).transpose().at_path(backup)?;
            GenerationRecord { backup: own, ..stored }
        }
    };
    let engines = Engines::new(config, catalog.owner.clone());
    engines.restore(backup, &record.name)?;
    let (restored, dataset) = (engines.open(record.name.clone(), record.schema.clone())?, &record.name.dataset);
    let others = catalog
        .generations(None)?
        .into_iter()
        .filter(|other| other.status == Status::Live && other.name.dataset != *dataset);
    for other in others.filter_map(|other| engines.open(other.name, other.schema).ok()) {
        for (facts, dimension) in [(&restored, &other), (&other, &restored)] {
            let mut lookups = facts.schema.lookups.iter().filter(|lookup| lookup.dataset == dimension.name.dataset);
            lookups.try_for_each(|lookup| checks::refuse_orphans_of(facts, lookup, Some(dimension)))?;
        }
    }
    // A backup from another home has surrogate keys that this one's counters have not seen.
    let own = restored.schema.surrogate_key.iter().map(|column| (dataset, column));
    for (dimension, column) in
        own.chain(restored.schema.lookups.iter().map(|lookup| (&lookup.dataset, &lookup.surrogate_key)))
    {
        let highest = checks::surrogate_keys(&restored, column)?.into_iter().map(|(key, _)| key as i64).max();
        catalog.use_surrogate_keys(dimension, highest.unwrap_or(0))?;
    }
    let live = GenerationRecord { status: Status::Live, swapped_at: Some(Time::now()), rolled_back: true, ..record };
    catalog.commit(&Commit { generations: vec![live], ..Commit::default() }, || {})
}
