//! Which rows count.

use std::ops::Bound;
use std::sync::Arc;

use super::field::Field;
use super::identity::Identity;
use super::related::Related;
use crate::model::{AttributeType, Cell, Like, system};

/// A row with several values passes if any of them does. Its copies share their lists.
#[derive(Clone, Debug)]
pub(crate) enum Test {
    Present,
    /// Inclusive ranges.
    Numbers(Arc<[(i64, i64)]>),
    Texts(Arc<[(Bound<String>, Bound<String>)]>),
    Like(Like),
    /// A stored, searched column holds the term.
    Word(Term),
}

/// What a search looks up in an index of words.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub text: String,
    /// Any term that starts with it will do.
    pub is_prefix: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Predicate {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    Test(Field, Test),
    /// The row has a related row that passes a predicate of its own.
    Related(Related),
}

impl Predicate {
    pub(crate) const ALWAYS: Self = Self::All(Vec::new());
    pub(crate) const NEVER: Self = Self::Any(Vec::new());

    /// Whether its form alone shows that every row passes.
    pub(crate) fn is_always(&self) -> bool {
        matches!(self, Self::All(operands) if operands.iter().all(Self::is_always))
    }

    /// The fields that it tests.
    pub(crate) fn fields(&self) -> Vec<&Field> {
        match self {
            Self::All(operands) | Self::Any(operands) => operands.iter().flat_map(Self::fields).collect(),
            Self::Not(inner) => inner.fields(),
            Self::Test(field, _) => vec![field],
            Self::Related(_) => Vec::new(),
        }
    }

    pub(crate) fn not(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub(crate) fn missing(field: Field) -> Self {
        Self::Test(field, Test::Present).not()
    }

    pub(crate) fn between(field: Field, first: i64, last: i64) -> Self {
        Self::Test(field, Test::Numbers([(first, last)].into()))
    }

    /// Rows in which a system flag is set.
    pub(crate) fn flag(name: &str) -> Self {
        Self::between(Field::stored(name, AttributeType::Boolean), 1, 1)
    }

    /// Rows from the source of this name. With no name, which is `[source]`, every row.
    pub(crate) fn from_source(name: Option<&str>) -> Self {
        let Some(name) = name else { return Self::ALWAYS };
        Self::one_of(Field::stored(system::SOURCE, AttributeType::String), [Cell::Text(name)].into_iter())
    }

    pub(crate) fn one_of<'a>(field: Field, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut numbers = Vec::new();
        let mut texts = Vec::new();
        for cell in cells {
            match cell {
                Cell::Number(number) => numbers.push((number, number)),
                Cell::Text(text) => texts.push((Bound::Included(text.to_owned()), Bound::Included(text.to_owned()))),
                Cell::Null => {}
            }
        }
        let test = if field.cell_kind().is_text() { Test::Texts(texts.into()) } else { Test::Numbers(numbers.into()) };
        Self::Test(field, test)
    }
}

impl Identity {
    pub(crate) fn predicate(self, predicate: &Predicate) -> Self {
        self.reading(predicate).detail(predicate)
    }

    fn reading(self, predicate: &Predicate) -> Self {
        match predicate {
            Predicate::All(parts) | Predicate::Any(parts) => parts.iter().fold(self, Self::reading),
            Predicate::Not(inner) => self.reading(inner),
            Predicate::Test(field, _) => self.including(&field.id),
            Predicate::Related(related) => self.including(&related.id),
        }
    }
}
