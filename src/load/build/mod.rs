//! Builds one step of a job: plans it, executes the plan into a merge, then finishes, binds and judges the result.

mod base;
mod binding;
mod judge;
mod naming;
mod step;

pub(super) use binding::first_misbound;
pub(super) use step::build_step;
