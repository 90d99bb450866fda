//! The folder that a draft is built in.

use std::path::PathBuf;

use super::folder::Owner;
use crate::model::{AtPath, Cancel, GenerationName, Result};

/// Where a draft is built.
pub(super) struct Destination {
    pub name: GenerationName,
    pub folder: PathBuf,
    pub cancel: Cancel,
    pub owner: Owner,
}

impl Destination {
    /// Makes the folder, unless an earlier step of the same job has.
    pub(super) fn prepare(&self) -> Result<()> {
        if !self.owner.owns(&self.folder) {
            self.owner.remove(&self.folder)?;
            std::fs::create_dir(&self.folder).at_path(&self.folder)?;
            self.owner.mark(&self.folder)?;
        }
        Ok(())
    }
}
