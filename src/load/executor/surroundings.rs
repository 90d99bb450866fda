//! What every part of the executor is given for one source.

use super::reporter::Reporter;
use super::schema::SchemaRules;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::engine::Generation;
use crate::load::planner::SourcePlan;

/// What the reading of one source goes by and reports to. None of it changes meanwhile.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub plan: &'a SourcePlan,
    pub base: Option<&'a Generation>,
    pub config: &'a Config,
    pub catalog: &'a Catalog,
    pub reporter: Reporter<'a>,
}

impl<'a> Surroundings<'a> {
    pub(super) fn schema_rules(self) -> SchemaRules<'a> {
        SchemaRules {
            plan: &self.plan.step,
            source: &self.plan.source,
            config: self.config,
            base: self.base.map(|base| &base.schema),
        }
    }
}
