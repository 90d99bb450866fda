//! One end of a relation.

use std::sync::Arc;

use super::generation::Generation;
use crate::model::scan::{Field, Identity};

#[derive(Clone)]
pub(crate) struct Side {
    pub generation: Arc<Generation>,
    /// Each holds one value in a row, of the type of the other side's.
    pub keys: Vec<Field>,
}

impl Side {
    pub(super) fn identity(&self) -> Identity {
        Identity::new("rows").generation(&self.generation.name.to_string())
    }
}
