//! Resolves the names in a query: own attributes, their translations, and dimensions' attributes.

use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::engine::Generation;
use crate::model::filter::Condition;
use crate::model::scan::{Field, LookupTable, Predicate, Test};
use crate::model::{Attribute, AttributeType, Batch, ColumnBuilder, Lookup, Name, Result, Schema, find_name, suggest};

#[derive(Clone)]
pub(super) struct Names<'a> {
    pub generation: &'a Generation,
    pub dimensions: &'a [Arc<Generation>],
    pub language: Option<&'a str>,
    pub zone: TimeZone,
}

impl Names<'_> {
    /// The attribute, and the lookup and dimension through which it is reached.
    fn locate(&self, name: &str) -> Option<(&Attribute, Option<(&Lookup, &Generation)>)> {
        if let Some(own) = self.generation.schema.find(name) {
            return Some((own, None));
        }
        let lookups = &self.generation.schema.lookups;
        name.match_indices('.').find_map(|(dot, _)| {
            let lookup = &lookups[find_name(&name[..dot], lookups.iter().map(|lookup| lookup.role.as_str()))?];
            let dimension = self.dimension(lookup)?;
            Some((dimension.schema.find(&name[dot + 1..])?, Some((lookup, dimension))))
        })
    }

    fn dimension(&self, lookup: &Lookup) -> Option<&Generation> {
        self.dimensions.iter().find(|dimension| dimension.name.dataset == lookup.dataset).map(Arc::as_ref)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.locate(name).is_some()
    }

    /// Every name but the system attributes'.
    fn names(&self) -> Vec<String> {
        let schema = &self.generation.schema;
        let looked_up = schema.lookups.iter().flat_map(|lookup| {
            let attributes = self.dimension(lookup).into_iter().flat_map(|dimension| &dimension.schema.attributes);
            attributes.map(move |attribute| format!("{}.{}", lookup.role, attribute.name))
        });
        schema.attributes.iter().map(|attribute| attribute.name.to_string()).chain(looked_up).collect()
    }

    pub(super) fn field(&self, name: &str) -> Result<Field> {
        match self.locate(name) {
            None => {
                let hint = suggest(name, self.names().iter().map(String::as_str));
                bail!(UnknownAttribute, "{} has no attribute `{name}`{hint}", self.generation.name.dataset)
            }
            Some((attribute, None)) => Ok(self.own(&self.generation.schema, attribute)),
            Some((attribute, Some((lookup, dimension)))) => {
                let (table_id, table) = self.lookup_table(dimension, attribute)?;
                Ok(Field::stored(lookup.surrogate_key.clone(), AttributeType::Integer).looked_up(&table_id, table))
            }
        }
    }

    /// A field that rows can be sorted by, or counted `per`.
    pub(super) fn single(&self, name: &str, usage: &str) -> Result<Field> {
        Some(self.field(name)?).filter(|field| !field.multi).ok_or_else(|| {
            fault!(InvalidQuery, "`{name}` has several values in a row, so it cannot be used in `{usage}`")
        })
    }

    /// The attribute's stored columns, the preferred one first.
    fn stored(&self, schema: &Schema, attribute: &Attribute) -> Vec<Field> {
        let Some(languages) = schema.languages.as_ref().filter(|_| attribute.translated) else {
            return vec![Field::of(attribute)];
        };
        let wanted = self
            .language
            .map(str::to_uppercase)
            .filter(|wanted| *wanted != languages.default && languages.all.contains(wanted));
        let column =
            |language: &String| Field { id: Schema::translation(&attribute.name, language), ..Field::of(attribute) };
        wanted.iter().chain([&languages.default]).map(column).collect()
    }

    fn own(&self, schema: &Schema, attribute: &Attribute) -> Field {
        self.stored(schema, attribute).into_iter().reduce(Field::or_else).unwrap_or_else(|| Field::of(attribute))
    }

    /// Flagged rows and closed versions are in it too, since facts go on referring to them.
    fn lookup_table(&self, dimension: &Generation, attribute: &Attribute) -> Result<(Name, Arc<LookupTable>)> {
        let stored: Vec<Name> = self.stored(&dimension.schema, attribute).into_iter().map(|field| field.id).collect();
        let id: Name = format!("{}/{stored:?}", dimension.name).into();
        let table = dimension.shelf.get(&id, || {
            let key = dimension.schema.surrogate_key.clone().unwrap_or_default();
            let wanted: Vec<Name> = stored.iter().cloned().chain([key.clone()]).collect();
            let (mut rows, mut values) =
                (foldhash::HashMap::default(), ColumnBuilder::new(attribute.kind, attribute.multi));
            for ids in dimension.select(&Predicate::ALWAYS)?.chunks() {
                let batch: Batch = dimension.read_columns(&ids, &wanted)?;
                let columns: Vec<_> = stored.iter().filter_map(|name| batch.column(name)).collect();
                for (row, key) in batch.numbers(&key).into_iter().enumerate() {
                    rows.insert(key.unwrap_or(-1 - rows.len() as i64), rows.len() as u32);
                    let given = columns.iter().find(|column| column.cells(row).next().is_some());
                    values.push_all(given.into_iter().flat_map(|column| column.cells(row)));
                }
            }
            let values = values.finish();
            let bytes = rows.len() * 40 + values.dictionary.text.len();
            Ok((LookupTable { rows, values }, bytes))
        })?;
        Ok((id, table))
    }

    pub(super) fn predicate(&self, condition: &Condition) -> Result<Predicate> {
        condition.resolve(&|name| self.field(name), &self.zone)
    }

    /// The stored columns that a search reads, for each searched attribute.
    pub(super) fn searched(&self) -> Vec<Vec<Field>> {
        let schema = &self.generation.schema;
        schema
            .attributes
            .iter()
            .filter(|attribute| attribute.search)
            .map(|attribute| self.stored(schema, attribute))
            .collect()
    }

    /// Every word must occur, the last as a prefix.
    pub(super) fn search(&self, words: &[String]) -> Predicate {
        let searched = self.searched();
        let occurs = |(position, word): (usize, &String)| {
            let test = |field: &Field| {
                Predicate::Test(field.clone(), Test::Word { word: word.clone(), prefix: position + 1 == words.len() })
            };
            let in_attribute = |columns: &Vec<Field>| match &columns[..] {
                [wanted, fallback] => Predicate::Any(vec![
                    test(wanted),
                    Predicate::All(vec![Predicate::missing(wanted.clone()), test(fallback)]),
                ]),
                only => Predicate::Any(only.iter().map(test).collect()),
            };
            Predicate::Any(searched.iter().map(in_attribute).collect())
        };
        Predicate::All(words.iter().enumerate().map(occurs).collect())
    }
}
