//! How a command ended that had no error of its own.

use std::process::ExitCode;

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Done,
    /// A job or a check did not end as it was asked to. The command has already said so.
    Failed,
}

impl From<Outcome> for ExitCode {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::SUCCESS,
            Outcome::Failed => Self::FAILURE,
        }
    }
}
