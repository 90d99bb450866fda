//! Reads a dataset's files, or rows that were pushed. A file is read whole, once, and filtered on the way.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use super::identifiers::row_counts;
use super::intake::{Handling, Intake};
use super::stream::Stop;
use super::surroundings::Surroundings;
use super::translations::Translations;
use crate::config::Operation;
use crate::load::merge::Rank;
use crate::load::planner::{Coverage, Effect, Finished, Readings, Since, Unit, identifier_units};
use crate::load::store::WorkFolder;
use crate::model::{Mark, PushOperation, QueryReport, Result, StepState, Time, Upload};
use crate::source::files::{Files, Reader};

pub(super) fn read_upload(intake: &mut Intake, upload: &Upload) -> Result<Readings, Stop> {
    let Surroundings { plan, config, reporter, .. } = intake.around;
    let files = Files::one("the upload", WorkFolder::of(config).verified_upload(reporter.job(), upload)?)?;
    let operation = match upload.operation {
        PushOperation::Upsert | PushOperation::Replace => Operation::Upsert,
        PushOperation::Update => Operation::Update,
        PushOperation::Delete => Operation::Delete,
    };
    if operation != Operation::Upsert && !plan.step.has_base {
        return Err(fault!(Conflict, "{} has no rows yet to {}", plan.step.dataset, upload.operation).into());
    }
    read(intake, &files, "the upload", operation)?;
    Ok(Readings { compared: plan.step.behaviour.compares_keys.then(Coverage::default), ..Readings::default() })
}

pub(super) fn read_files(intake: &mut Intake, pattern: &str) -> Result<Readings, Stop> {
    let Surroundings { plan, config, catalog, .. } = intake.around;
    let mark = Mark::at(Time::now());
    let files = Files::find(&config.home, pattern)?;
    let coverage = plan.coverage();
    // It is noted before they are read, so that files which fail to load are not tried over and over.
    if plan.source.watch && plan.step.replaces() && coverage.is_whole() {
        catalog.note_watched_files(&plan.step.dataset, plan.name(), &files.fingerprint())?;
    }
    let operation = if plan.step.behaviour.effect == Effect::CompareKeys { Operation::Keys } else { Operation::Upsert };
    read(intake, &files, pattern, operation)?;

    let mut readings = Readings { whole: coverage.is_whole().then_some(mark), ..Readings::default() };
    if !coverage.is_whole() || plan.step.behaviour.by_identifier {
        readings.finished = units_read(intake, &coverage)?.into_iter().map(|unit| Finished { unit, mark }).collect();
    }
    readings.compared = plan.step.behaviour.compares_keys.then_some(coverage);
    Ok(readings)
}

/// The identifiers that the files turned out to cover, which are also listed on the job.
fn units_read(intake: &Intake, coverage: &Coverage) -> Result<Vec<Unit>> {
    let Surroundings { plan, base, reporter, .. } = intake.around;
    let mut found: BTreeSet<_> = intake.identifiers.rows.keys().cloned().collect();
    if let Some(base) = base.filter(|_| !coverage.is_whole()) {
        found.extend(row_counts(base, plan)?.into_keys());
    }
    let units = identifier_units(plan, found, &intake.controller_kinds());
    let identifiers = units.iter().filter_map(|unit| unit.identifier.as_ref());
    reporter.list_identifiers(identifiers.map(|one| (one, intake.identifiers.rows_of(one))), StepState::Succeeded);
    Ok(units)
}

/// `name` stands for the files on the job.
fn read(intake: &mut Intake, files: &Files, name: &str, operation: Operation) -> Result<(), Stop> {
    let Surroundings { plan, config, reporter, .. } = intake.around;
    let coverage = plan.coverage();
    // The file is read once for all that the load covers. The first identifier gives only the options and the date.
    let unit = Unit::new(plan, coverage.scopes().first().map(|scope| scope.identifier.clone()));
    let bytes_read = AtomicU64::new(0);
    let mut reader = Reader::of_source(&plan.source, plan.step.definition.key_names(), &bytes_read);
    let mut languages = unit.options.languages.as_deref();
    if plan.step.push.is_some() {
        let limit = config.settings.limits.decompressed_mb.saturating_mul(1 << 20);
        reader = Reader::of_upload(&plan.source, limit, &bytes_read);
        languages = None;
    }
    // A key's rows in several languages are merged together, so none of them can be left out.
    let filters_by_date = plan.step.behaviour.since == Since::Requested && plan.step.definition.languages.is_none();
    let handling = Handling {
        operation,
        rank: Rank { attempt: Rank::THIS_ATTEMPT, rule: 1 },
        coverage: &coverage,
        clock: Time::now(),
        changed_since: unit.since.filter(|_| filters_by_date),
        after_each_batch: &|| {
            reporter.show_progress(bytes_read.load(Ordering::Relaxed) as f64 / files.bytes().max(1) as f64);
        },
    };
    tracing::debug!(files = name, bytes = files.bytes(), "reading");
    let mut translations = Translations::new(plan, languages);
    let listed = QueryReport { operation: operation.name().to_owned(), sql: name.to_owned(), ..QueryReport::default() };
    reporter
        .list_query(listed, || intake.take(&handling, Box::new(|sink| files.read(&reader, sink)), &mut translations))?;
    Ok(intake.merge_translations(translations, &handling)?)
}
