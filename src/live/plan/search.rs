//! Plans a search. Every word must occur, the last as a prefix. A whole number is also looked for among integers.

use std::sync::Arc;

use super::syntax::at_most;
use crate::engine::words::{self, Wanted};
use crate::live::names::{Names, StoredColumns};
use crate::model::query::Query;
use crate::model::scan::{Field, Identity, LookupKey, LookupTable, Predicate, Relevance, Term, Test};
use crate::model::{Attribute, AttributeType, Charged, Column, Reservation, Result, Under, limits};

pub(super) fn wanted_by(search: Option<&str>) -> Result<Vec<Wanted>> {
    let search = search.unwrap_or_default();
    at_most(search.chars().count(), limits::SEARCH_CHARS, "the search's length")?;
    at_most(words::split(search).len(), limits::SEARCH_WORDS, "the search's number of words")?;
    Ok(words::wanted(search))
}

/// A query's `search` and `search_in`.
#[derive(Clone)]
pub(super) struct Search {
    pub wanted: Vec<Wanted>,
    /// If that is all of it.
    number: Option<i64>,
    /// The attributes that are read.
    names: Vec<String>,
}

impl Search {
    pub(super) fn new(query: &Query, names: &Names) -> Result<Self> {
        let wanted = wanted_by(query.search.as_deref()).under("search")?;
        let number = query.search.as_ref().and_then(|search| search.trim().parse().ok());
        let Some(chosen) = &query.search_in else {
            let searched =
                names.stored_attributes().filter(|attribute| !wanted.is_empty() && is_searched(names, attribute));
            let names = searched.map(|attribute| attribute.name.to_string()).collect();
            return Ok(Self { wanted, number, names });
        };
        at_most(chosen.len(), limits::LIST_ITEMS, "the length of `search_in`").under("search_in")?;
        for (position, name) in chosen.iter().enumerate() {
            let check = |_: &Names, attribute: &Attribute| {
                if !attribute.search && attribute.kind != AttributeType::Integer {
                    bail!(
                        InvalidQuery,
                        "`{name}` is not searched; only integers are, and strings without `search = false`"
                    );
                }
                Ok(Predicate::NEVER)
            };
            names.on_stored(name, check).under(position).under("search_in")?;
        }
        Ok(Self { wanted, number, names: chosen.clone() })
    }

    /// For other words in the same attributes.
    pub(super) fn for_words(&self, wanted: Vec<Wanted>) -> Self {
        Self { wanted, number: None, names: self.names.clone() }
    }

    pub(super) fn predicate(&self, names: &Names) -> Result<Predicate> {
        let mut each_part = Vec::new();
        for Wanted { terms, joined } in &self.wanted {
            let all = Predicate::All(terms.iter().map(|term| self.with_term(term, names)).collect::<Result<_>>()?);
            each_part.push(match joined {
                Some(joined) => Predicate::Any(vec![all, self.with_term(joined, names)?]),
                None => all,
            });
        }
        let Some(number) = self.number else { return Ok(Predicate::All(each_part)) };
        let is_number = |attribute: &Attribute| attribute.kind == AttributeType::Integer;
        let with_number = self.in_any(names, |_, attribute| {
            is_number(attribute).then(|| Predicate::between(Field::of(attribute), number, number))
        })?;
        Ok(Predicate::Any(vec![with_number, Predicate::All(each_part)]))
    }

    fn with_term(&self, term: &Term, names: &Names) -> Result<Predicate> {
        let test = Test::Word(term.clone());
        self.in_any(names, |names, attribute| {
            attribute.search.then(|| in_attribute(&names.stored_columns(attribute), &test))
        })
    }

    fn in_any(&self, names: &Names, test: impl Fn(&Names, &Attribute) -> Option<Predicate>) -> Result<Predicate> {
        let in_one = |name: &String| {
            names.on_stored(name, |names, attribute| Ok(test(names, attribute).unwrap_or(Predicate::NEVER)))
        };
        Ok(Predicate::Any(self.names.iter().map(in_one).collect::<Result<_>>()?))
    }

    fn own<'a>(&self, names: &'a Names) -> impl Iterator<Item = &'a Attribute> {
        self.names.iter().filter_map(|name| names.find_stored(name))
    }

    /// The dataset's own columns of words.
    pub(super) fn columns(&self, names: &Names) -> Vec<Field> {
        let texts = self.own(names).filter(|attribute| attribute.search);
        texts.flat_map(|attribute| names.stored_columns(attribute).preferred_first()).collect()
    }

    /// The fields that put rows with the very number first, and the relevance that ranks after them. Only the dataset's
    /// own attributes rank its rows.
    pub(super) fn ranking(&self, names: &Names) -> (Vec<Field>, Relevance) {
        let integers = self.own(names).filter(|attribute| attribute.kind == AttributeType::Integer && !attribute.multi);
        let first: Vec<Field> =
            integers.filter_map(|attribute| Some(null_unless(Field::of(attribute), self.number?))).collect();
        let terms = self.wanted.iter().flat_map(|part| part.joined.iter().chain(&part.terms));
        let terms = terms.take(Relevance::MOST_TERMS).cloned().collect();
        let relevance = Relevance { terms, columns: self.columns(names), place: first.len() };
        (first, relevance)
    }
}

/// An integer key is searched unless it says otherwise.
fn is_searched(names: &Names, attribute: &Attribute) -> bool {
    let Some(definition) = names.definition() else { return attribute.search };
    let is_integer_key =
        attribute.kind == AttributeType::Integer && names.generation.schema.key.contains(&attribute.name);
    definition.searches(attribute) || (is_integer_key && definition.declared(&attribute.name).search != Some(false))
}

fn in_attribute(columns: &StoredColumns, test: &Test) -> Predicate {
    let in_default = Predicate::Test(columns.default.clone(), test.clone());
    let Some(translation) = &columns.translation else { return in_default };
    let in_translation = Predicate::Test(translation.clone(), test.clone());
    let untranslated = Predicate::missing(translation.clone());
    Predicate::Any(vec![in_translation, Predicate::All(vec![untranslated, in_default])])
}

/// As a table of one key, by which both engines can sort.
fn null_unless(field: Field, number: i64) -> Field {
    let rows = [(LookupKey::Number(number), 0)].into_iter().collect();
    let table = LookupTable { rows, values: Column::from_numbers(AttributeType::Boolean, [Some(1)]) };
    field.looked_up(Identity::new("is").detail(&number), Arc::new(Charged::new(table, Reservation::default())))
}
