//! Reads a step's sources into one merge, as often as it takes to settle the columns' types.

use std::cell::OnceCell;

use super::closing::{Executed, SourceReading, close};
use super::columns::compare_columns;
use super::intake::Intake;
use super::reporter::Reporter;
use super::sessions::Sessions;
use super::stream::{Stop, settle_types};
use super::surroundings::Surroundings;
use super::{database, files};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::engine::Generation;
use crate::load::merge::Merge;
use crate::load::planner::SourcePlan;
use crate::model::{Attribute, Origin, Result, RowCounts, SourceStates, Upload};
use crate::source::Typer;

/// Each further reading of a source settles at least one column's type or width, so this is never reached in practice.
const MOST_READINGS: usize = 50;

/// One step, ready to be read.
pub(in crate::load) struct Execution<'a> {
    /// One for each source that it reads.
    pub plans: &'a [SourcePlan],
    /// Of all the dataset's sources, before the step.
    pub states: &'a SourceStates,
    pub upload: Option<&'a Upload>,
    pub base: Option<&'a Generation>,
    pub config: &'a Config,
    pub catalog: &'a Catalog,
    pub reporter: Reporter<'a>,
}

impl Execution<'_> {
    /// `new_merge` is called once for each reading of the sources.
    pub(in crate::load) fn run(
        &self,
        sessions: &mut Sessions,
        new_merge: impl Fn() -> Result<Merge>,
    ) -> Result<Executed> {
        // Each source has its own, since each may spell its values in its own way.
        let typers: Vec<OnceCell<Typer>> = self.plans.iter().map(|_| OnceCell::new()).collect();
        for _ in 0..MOST_READINGS {
            self.reporter.update(|report| {
                report.rows = RowCounts::default();
                report.queries.clear();
                report.rejected.clear();
                report.identifiers.clear();
            });
            match self.read_sources(sessions, &typers, new_merge()?) {
                Ok(executed) => return Ok(executed),
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::ReadAgain) => {}
            }
            for typer in typers.iter().filter_map(OnceCell::get) {
                typer.restart();
            }
        }
        bail!(
            Interrupted,
            "the columns' types kept changing while the source was read; declare them under [attributes]"
        )
    }

    fn read_sources(
        &self,
        sessions: &mut Sessions,
        typers: &[OnceCell<Typer>],
        merge: Merge,
    ) -> Result<Executed, Stop> {
        let stored_attributes = self.base.map_or(&[][..], |base| &base.schema.attributes);
        let first_typer = typers[0].get_or_init(|| self.typer(0, stored_attributes));
        let mut intake = Intake::new(self.surroundings(0), first_typer, merge)?;
        let mut readings = Vec::new();
        for (position, plan) in self.plans.iter().enumerate() {
            let typer = typers[position].get_or_init(|| self.typer(position, &intake.schema.attributes));
            intake.turn_to(self.surroundings(position), typer);
            readings.push(
                self.read_source(sessions, &mut intake).map_err(|stop| stop.map(|error| plan.source.blame(error)))?,
            );
        }
        Ok(close(intake, readings, self.states.clone(), self.reporter)?)
    }

    fn surroundings(&self, position: usize) -> Surroundings<'_> {
        let plan = &self.plans[position];
        let reporter = self.reporter.of_source(plan.name(), position, self.plans.len());
        Surroundings { plan, base: self.base, config: self.config, catalog: self.catalog, reporter }
    }

    /// `known` are the attributes of the base and of the sources read before, whose names and types carry on.
    fn typer(&self, position: usize, known: &[Attribute]) -> Typer {
        let SourcePlan { step, source, state, .. } = &self.plans[position];
        let keeps_rows = step.keeps_rows() || position > 0;
        let (conventions, origin) = match self.upload {
            Some(_) => (&state.conventions_of_pushes, Origin::Pushed),
            None => (&state.conventions, Origin::Source),
        };
        Typer::new(step.definition.clone(), source.clone(), self.config.zone_of(source), known, keeps_rows)
            .remembering(conventions.clone(), origin)
    }

    fn read_source<'a>(&self, sessions: &mut Sessions, intake: &mut Intake<'a>) -> Result<SourceReading<'a>, Stop> {
        let around = intake.around;
        let readings = match (self.upload, &around.plan.source.file) {
            (Some(upload), _) => files::read_upload(intake, upload)?,
            (None, Some(pattern)) => files::read_files(intake, pattern)?,
            (None, None) => database::read_database(intake, sessions)?,
        };
        for note in settle_types(intake.typer)? {
            around.reporter.warn(note);
        }
        let columns = compare_columns(intake)?;
        intake.refresh_schema()?;
        Ok(SourceReading {
            around,
            readings,
            columns,
            conventions: intake.typer.conventions(),
            identifiers: std::mem::take(&mut intake.identifiers),
        })
    }
}
