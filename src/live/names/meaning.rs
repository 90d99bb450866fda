//! What an attribute's name stands for.

use crate::model::Presentation;
use crate::model::scan::Field;

#[derive(Clone)]
pub(in crate::live) struct Meaning {
    pub field: Field,
    /// It has only ever been null, and so has no type yet.
    pub is_untyped: bool,
    pub presentation: Presentation,
    pub reads: Sources,
}

/// Where a value comes from.
#[derive(Clone, Copy, Default)]
pub(in crate::live) struct Sources {
    pub row: bool,
    /// A row that a relation or a lookup leads to, which other rows share.
    pub parent: bool,
    pub children: bool,
    pub clock: bool,
}

impl Sources {
    pub(super) fn add(&mut self, other: Self) {
        self.row |= other.row;
        self.parent |= other.parent;
        self.children |= other.children;
        self.clock |= other.clock;
    }
}
