//! One step along a relation or a lookup, in either direction.

use std::sync::Arc;

use super::context::Names;
use crate::config::{Along, RelationDefinition, Reverse};
use crate::engine::{Generation, Relation, Side};
use crate::model::scan::{Field, Predicate, Total};
use crate::model::{AttributeType, DatasetKey, Lookup, Result, find_name, limits, system};

/// A way from one dataset to another.
pub(super) enum Way<'a> {
    Lookup(Lookup),
    Relation(&'a RelationDefinition),
    Back(Reverse<'a>),
}

impl Way<'_> {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Lookup(lookup) => &lookup.role,
            Self::Relation(relation) => relation.role(),
            Self::Back(reverse) => reverse.name,
        }
    }
}

pub(super) struct Hop<'a> {
    pub way: Way<'a>,
    near: Names<'a>,
    pub far: Names<'a>,
}

impl<'a> Names<'a> {
    pub(super) fn ways(&self) -> Vec<Way<'a>> {
        let mut ways: Vec<Way<'a>> = self.generation.schema.lookups.iter().cloned().map(Way::Lookup).collect();
        if let Some(definition) = self.definition() {
            ways.extend(definition.relations.iter().map(Way::Relation));
        }
        ways.extend(self.context.config().reverses(self.dataset()).into_iter().map(Way::Back));
        ways.retain(|way| self.shows_way(way));
        ways
    }

    pub(super) fn way(&self, name: &str) -> Option<Way<'a>> {
        let mut ways = self.ways();
        find_name(name, ways.iter().map(Way::name)).map(|position| ways.swap_remove(position))
    }

    /// `None` for a lookup whose dimension has no generation.
    pub(super) fn follow(&self, way: Way<'a>) -> Result<Option<Hop<'a>>> {
        if self.hops == limits::RELATION_CHAIN {
            bail!(LimitExceeded, "it follows more than {} relations in a row", limits::RELATION_CHAIN);
        }
        let context = self.context;
        let related = |dataset: &DatasetKey| -> Result<Arc<Generation>> {
            context.caller.row_filter(dataset.as_str())?;
            context.config().definition(dataset)?;
            context.pinned.related(dataset)
        };
        let generation = match &way {
            // A dimension's attributes are part of its facts, and need no grant of their own.
            Way::Lookup(lookup) => match context.pinned.dimension(&lookup.dataset) {
                Some(dimension) => dimension,
                None => return Ok(None),
            },
            Way::Relation(relation) => related(&relation.dataset)?,
            Way::Back(reverse) => related(reverse.from)?,
        };
        context.note_generation(&generation);
        let far = Names { context, generation, sees_query: false, hops: self.hops + 1 };
        Ok(Some(Hop { way, near: self.without_query(), far }))
    }
}

impl Hop<'_> {
    pub(super) fn is_backwards(&self) -> bool {
        matches!(self.way, Way::Back(_))
    }

    /// Forwards only: a field of the far dataset, for each near row.
    pub(super) fn value(&self, field: &Field) -> Result<Field> {
        self.relation()?.value(field, self.visible()?, self.near.context.budget)
    }

    /// Passes the near rows that have a far row which passes.
    pub(super) fn has(&self, predicate: Predicate) -> Result<Predicate> {
        let budget = self.near.context.budget;
        let passing = Predicate::All(vec![self.visible()?, predicate]);
        if !self.is_backwards() {
            return self.relation()?.has_parent(passing, budget);
        }
        let of_current = self.relation()?.has_child(passing, budget)?;
        match to_current_version(&self.near)? {
            Some(to_current) => to_current.has_parent(of_current, budget),
            None => Ok(of_current),
        }
    }

    /// Backwards only: a metric over the far rows of each near row.
    pub(super) fn total(&self, total: Total) -> Result<Field> {
        let rows = Predicate::All(vec![self.visible()?, total.rows]);
        let of_current = self.relation()?.total(Total { rows, ..total })?;
        match to_current_version(&self.near)? {
            Some(to_current) => to_current.value(&of_current, Predicate::ALWAYS, self.near.context.budget),
            None => Ok(of_current),
        }
    }

    /// The far rows that count.
    fn visible(&self) -> Result<Predicate> {
        if matches!(self.way, Way::Lookup(_)) {
            return Ok(Predicate::ALWAYS);
        }
        let granted = self.far.granted_once()?;
        self.near.context.reads.borrow_mut().restricted |= !granted.is_always();
        Ok(if self.is_backwards() { Predicate::All(vec![self.far.generation.served(), granted]) } else { granted })
    }

    pub(super) fn relation(&self) -> Result<Relation> {
        self.near.context.count_derived_column()?;
        let related = |children: &Names, relation: &RelationDefinition, parents| {
            let place = format!("config/datasets/{}.toml, relations.{}", children.dataset(), relation.role());
            by_key(children, relation, parents).map_err(|error| error.at(place))
        };
        match &self.way {
            Way::Lookup(lookup) => Ok(by_surrogate_key(&self.near, lookup, &self.far)),
            Way::Relation(relation) => related(&self.near, relation, &self.far),
            Way::Back(Reverse { along: Along::Relation(relation), .. }) => related(&self.far, relation, &self.near),
            Way::Back(Reverse { along: Along::Lookup(lookup), .. }) => {
                of_every_version(&self.far, lookup.role(), &self.near)
            }
        }
    }
}

fn side(names: &Names, keys: Vec<Field>) -> Side {
    Side { generation: names.generation.clone(), keys }
}

fn by_surrogate_key(facts: &Names, lookup: &Lookup, dimension: &Names) -> Relation {
    let own = dimension.generation.schema.surrogate_key.clone().unwrap_or_default();
    let key = |column| vec![Field::stored(column, AttributeType::Integer)];
    Relation::new(side(facts, key(lookup.surrogate_key.clone())), side(dimension, key(own)), Predicate::ALWAYS)
}

fn by_key(children: &Names, relation: &RelationDefinition, parents: &Names) -> Result<Relation> {
    let schema = &parents.generation.schema;
    let mut candidates = vec![current_versions(parents)];
    let (mut child_keys, mut parent_keys) = (Vec::new(), Vec::new());
    for (theirs, ours) in schema.key.iter().zip(relation.attributes(schema.key.iter().map(|part| &**part))?) {
        // As with a lookup, rows of one source refer to rows of the same. Other rows refer to the first source's.
        let Some(ours) = ours.or(children.generation.schema.first_source.as_ref().map(|_| system::SOURCE)) else {
            candidates.push(Predicate::from_source(schema.first_source.as_deref()));
            continue;
        };
        let (child_key, parent_key) = key_pair(children, ours, parents, theirs)?;
        child_keys.push(child_key);
        parent_keys.push(parent_key);
    }
    Ok(Relation::new(side(children, child_keys), side(parents, parent_keys), Predicate::All(candidates)))
}

/// Both with the same type.
fn key_pair(children: &Names, ours: &str, parents: &Names, theirs: &str) -> Result<(Field, Field)> {
    let (child, parent) = (children.meaning(ours)?, parents.meaning(theirs)?);
    if child.reads.parent || child.reads.children {
        bail!(InvalidQuery, "`{ours}` reads another dataset, and a relation goes by the row's own values");
    }
    if child.field.multi {
        bail!(InvalidQuery, "`{ours}` has several values in a row, and a relation leads to one row");
    }
    let (child_key, parent_key) = (child.field.narrowed(ours), parent.field);
    let (kind, wanted) = (child_key.kind, parent_key.kind);
    let is_alike = (kind.is_text() && wanted.is_text())
        || (kind.is_exact_number() && wanted.is_exact_number() && kind.scale() == wanted.scale());
    if kind == wanted || is_alike {
        Ok((child_key, parent_key))
    } else if child.is_untyped {
        Ok((Field { kind: wanted, ..child_key }, parent_key))
    } else if parent.is_untyped {
        Ok((child_key, Field { kind, ..parent_key }))
    } else {
        bail!(
            InvalidQuery,
            "`{ours}` is {} and `{theirs}` of {} is {}; relate them by a computed attribute that has a CAST",
            kind.with_article(),
            parents.dataset(),
            wanted.with_article()
        )
    }
}

/// From facts to the current version of their dimension's row, whichever version they are bound to.
fn of_every_version(facts: &Names, role: &str, dimension: &Names) -> Result<Relation> {
    let Some(lookup) = facts.generation.schema.lookups.iter().find(|lookup| lookup.role == role) else {
        bail!(DatasetEmpty, "{} has not been loaded since it got the lookup `{role}`", facts.dataset());
    };
    let bound = by_surrogate_key(facts, lookup, dimension);
    if !has_closed_versions(dimension)? {
        return Ok(bound);
    }
    let key = natural_key(dimension)?;
    let of_facts = key.iter().map(|part| bound.value(part, Predicate::ALWAYS, facts.context.budget));
    Ok(Relation::new(
        side(facts, of_facts.collect::<Result<_>>()?),
        side(dimension, key.clone()),
        current_versions(dimension),
    ))
}

/// From each version of a dimension's row to the current one, which has the children of all. `None` if every row is
/// its own.
fn to_current_version(names: &Names) -> Result<Option<Relation>> {
    if !has_closed_versions(names)? {
        return Ok(None);
    }
    let versions = side(names, natural_key(names)?);
    Ok(Some(Relation::new(versions.clone(), versions, current_versions(names))))
}

fn has_closed_versions(names: &Names) -> Result<bool> {
    Ok(names.generation.schema.is_dimension() && names.generation.count(&current_versions(names).not())? > 0)
}

fn current_versions(names: &Names) -> Predicate {
    if names.generation.schema.is_dimension() { Predicate::flag(system::CURRENT) } else { Predicate::ALWAYS }
}

fn natural_key(names: &Names) -> Result<Vec<Field>> {
    names.generation.schema.key.iter().map(|part| names.field(part)).collect()
}
