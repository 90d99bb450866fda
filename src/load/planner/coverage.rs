//! Which identifiers a load, or one of its reads, is about.

use std::collections::BTreeSet;

use crate::config::Definition;
use crate::model::scan::{Field, Predicate};
use crate::model::{AttributeType, Cell, Identifier, Schema, Scope};

/// Some identifiers, or all but some.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::load) struct Coverage {
    /// `None` is the whole dataset.
    pub only: Option<Vec<Scope>>,
    pub except: Vec<Identifier>,
}

/// A coverage that is ready to test identifiers, with their parts spelt as their types spell them.
pub(in crate::load) struct Matcher {
    is_whole: bool,
    exact: BTreeSet<Identifier>,
    partial: Vec<Scope>,
    except: BTreeSet<Identifier>,
}

impl Matcher {
    pub(in crate::load) fn covers(&self, identifier: &Identifier) -> bool {
        let is_named = self.exact.contains(identifier) || self.partial.iter().any(|scope| scope.covers(identifier));
        (self.is_whole || is_named) && !self.except.contains(identifier)
    }
}

impl Coverage {
    pub(in crate::load) fn of(scopes: impl IntoIterator<Item = Scope>) -> Self {
        Self { only: Some(scopes.into_iter().collect()), except: Vec::new() }
    }

    pub(in crate::load) fn is_whole(&self) -> bool {
        self.only.is_none() && self.except.is_empty()
    }

    /// None for the whole dataset.
    pub(in crate::load) fn scopes(&self) -> &[Scope] {
        self.only.as_deref().unwrap_or_default()
    }

    /// `kinds` has the type of each controller, where it is known.
    pub(in crate::load) fn matcher(&self, kinds: &[Option<AttributeType>]) -> Matcher {
        let mut matcher = Matcher {
            is_whole: self.only.is_none(),
            exact: BTreeSet::new(),
            partial: Vec::new(),
            except: self.except.iter().cloned().collect(),
        };
        for scope in self.scopes() {
            let identifier = scope.identifier.canonical(kinds);
            if scope.is_exact() {
                matcher.exact.insert(identifier);
            } else {
                matcher.partial.push(Scope { identifier, given: scope.given.clone() });
            }
        }
        matcher
    }

    /// The covered rows of a generation with this schema.
    pub(in crate::load) fn predicate(&self, schema: &Schema, definition: &Definition) -> Predicate {
        let rows_of = |scope: &Scope| scope_predicate(scope, schema, definition);
        let only = match &self.only {
            Some(scopes) => Predicate::Any(scopes.iter().map(rows_of).collect()),
            None => Predicate::ALWAYS,
        };
        let excepted = self.except.iter().map(|identifier| rows_of(&identifier.clone().into())).collect();
        Predicate::All(vec![only, Predicate::Any(excepted).not()])
    }
}

fn scope_predicate(scope: &Scope, schema: &Schema, definition: &Definition) -> Predicate {
    let mut tests = Vec::new();
    for ((controller, part), is_given) in definition.controllers().iter().zip(&scope.identifier.0).zip(&scope.given) {
        if *is_given {
            tests.push(part_predicate(schema.find(controller).map(Field::of), part.as_deref()));
        }
    }
    Predicate::All(tests)
}

/// `field` is `None` for a controller that the generation lacks, which is then null in every row.
fn part_predicate(field: Option<Field>, part: Option<&str>) -> Predicate {
    match (field, part) {
        (None, None) => Predicate::ALWAYS,
        (None, Some(_)) => Predicate::NEVER,
        (Some(field), Some(part)) => {
            let value = field.kind.read(part);
            Predicate::one_of(field, value.into_iter())
        }
        (Some(field), None) => {
            let is_empty = Predicate::one_of(field.clone(), [Cell::Text("")].into_iter());
            Predicate::Any(vec![Predicate::missing(field), is_empty])
        }
    }
}
