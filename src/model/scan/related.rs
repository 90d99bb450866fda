//! What a field or a predicate takes from another dataset.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::model::Name;

/// Made by the engine that holds both datasets, which alone can read it.
#[derive(Clone)]
pub(crate) struct Related {
    pub id: Name,
    /// That of the first computation which it rests on, for errors.
    pub computation: Option<String>,
    pub how: Arc<dyn Any + Send + Sync>,
}

impl fmt::Debug for Related {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(formatter)
    }
}
