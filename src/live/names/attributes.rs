//! Finds an attribute by its name: stored or computed, in this dataset or at the end of some relations.

use super::computed::DefinedIn;
use super::context::Names;
use super::hops::{Hop, Way};
use super::meaning::{Meaning, Sources};
use crate::model::scan::{Field, Predicate};
use crate::model::{Attribute, Code, Computed, Error, Presentation, Result, Schema, find_name, suggest};

/// It bounds the work for a long name that is all dots.
const MOST_DOTS_IN_A_ROLE: usize = 16;

/// The end of a name, and the way to its dataset.
struct Found<'a> {
    /// From the last to the first.
    hops: Vec<Hop<'a>>,
    names: Names<'a>,
    end: End<'a>,
}

enum End<'a> {
    Stored(Attribute),
    Computed { name: &'a str, computed: &'a Computed, defined_in: DefinedIn },
}

/// Where an attribute's values are stored.
pub(in crate::live) struct StoredColumns {
    /// The translation into the query's language, unless that is the default one.
    pub translation: Option<Field>,
    /// Is read where there is no translation.
    pub default: Field,
}

impl StoredColumns {
    pub(in crate::live) fn preferred_first(self) -> Vec<Field> {
        match self.translation {
            Some(translation) => vec![translation, self.default],
            None => vec![self.default],
        }
    }

    fn into_field(self) -> Field {
        match self.translation {
            Some(translation) => translation.or_else(self.default),
            None => self.default,
        }
    }
}

impl<'a> Names<'a> {
    /// True also for a name behind a relation that cannot be followed, so that using it gives that error.
    pub(in crate::live) fn has(&self, name: &str) -> bool {
        !matches!(self.find(name), Ok(None))
    }

    pub(in crate::live) fn field(&self, name: &str) -> Result<Field> {
        Ok(self.meaning(name)?.field)
    }

    pub(in crate::live) fn meaning(&self, name: &str) -> Result<Meaning> {
        let memo = (self.dataset().clone(), self.sees_query, name.to_owned());
        if let Some(known) = self.context.known.borrow().get(&memo) {
            return Ok(known.clone());
        }
        let Found { hops, names, end } = self.require(name)?;
        let mut meaning = match end {
            End::Stored(attribute) => names.stored(&attribute),
            End::Computed { name, computed, defined_in } => names.computed(name, computed, defined_in)?,
        };
        for hop in hops {
            meaning.field = hop.value(&meaning.field)?;
            meaning.reads = Sources { parent: true, clock: meaning.reads.clock, ..Sources::default() };
            if let Some(currency) = &mut meaning.presentation.currency_attribute {
                *currency = format!("{}.{currency}", hop.way.name());
            }
        }
        self.context.known.borrow_mut().insert(memo, meaning.clone());
        Ok(meaning)
    }

    /// One that rows can be sorted by, counted `per` or computed from.
    pub(in crate::live) fn single_valued(&self, name: &str, usage: &str) -> Result<Meaning> {
        let meaning = self.meaning(name)?;
        if meaning.field.multi {
            bail!(InvalidQuery, "`{name}` has several values in a row, so it cannot be used in {usage}");
        }
        Ok(meaning)
    }

    fn stored(&self, attribute: &Attribute) -> Meaning {
        let declared = self.definition().map(|definition| definition.declared(&attribute.name));
        Meaning {
            field: self.stored_columns(attribute).into_field(),
            is_untyped: !attribute.settled,
            presentation: declared.as_ref().map(Presentation::from).unwrap_or_default(),
            reads: Sources { row: true, ..Sources::default() },
        }
    }

    /// A predicate on the stored attribute of this name, which `test` makes for the dataset that has it.
    pub(in crate::live) fn on_stored(
        &self,
        name: &str,
        test: impl FnOnce(&Names, &Attribute) -> Result<Predicate>,
    ) -> Result<Predicate> {
        let Found { hops, names, end } = self.require(name)?;
        let End::Stored(attribute) = end else {
            bail!(InvalidQuery, "`{name}` is computed, and only stored attributes are searched");
        };
        hops.iter().try_fold(test(&names, &attribute)?, |predicate, hop| hop.has(predicate))
    }

    /// The stored attributes, without the system's.
    pub(in crate::live) fn stored_names(&self) -> Vec<String> {
        self.stored_attributes().map(|attribute| attribute.name.to_string()).collect()
    }

    /// The stored attributes and the computed ones that those do not hide.
    fn own_names(&self) -> Vec<String> {
        let mut names = self.stored_names();
        for (name, _) in self.computed_attributes().into_iter().chain(self.of_query()) {
            if self.find_stored(name).is_none() && !names.contains(name) {
                names.push(name.clone());
            }
        }
        names
    }

    /// What `*` or `suppliers.*` stands for. `None` if the text is not such a pattern.
    pub(in crate::live) fn starred(&self, pattern: &str) -> Result<Option<Vec<String>>> {
        if pattern == "*" {
            // A computed attribute that reads a dataset which is not granted does not exist for the caller.
            let is_granted = |name: &String| !self.meaning(name).is_err_and(|error| error.code == Code::Forbidden);
            return Ok(Some(self.own_names().into_iter().filter(is_granted).collect()));
        }
        if !pattern.ends_with(".*") {
            return Ok(None);
        }
        for (dot, _) in pattern.match_indices('.') {
            let (role, rest) = (&pattern[..dot], &pattern[dot + 1..]);
            if let Some(hop) = self.forwards(role)?
                && let Some(names) = hop.far.starred(rest)?
            {
                return Ok(Some(names.into_iter().map(|name| format!("{role}.{name}")).collect()));
            }
        }
        Ok(None)
    }

    fn of_query(&self) -> &'a [(String, Computed)] {
        if self.sees_query { &self.context.computed } else { &[] }
    }

    fn require(&self, name: &str) -> Result<Found<'a>> {
        self.find(name)?.ok_or_else(|| self.unknown(name))
    }

    fn find(&self, name: &str) -> Result<Option<Found<'a>>> {
        let here = |end| Ok(Some(Found { hops: Vec::new(), names: self.clone(), end }));
        if let Some(attribute) = self.find_stored(name) {
            return here(End::Stored(attribute.clone()));
        }
        let of_query = self.of_query().iter().collect();
        for (entries, defined_in) in [(of_query, DefinedIn::Query), (self.computed_attributes(), DefinedIn::Config)] {
            if let Some(position) = find_name(name, entries.iter().map(|(name, _)| name.as_str())) {
                let (name, computed) = entries[position];
                return here(End::Computed { name, computed, defined_in });
            }
        }
        // A relation and an attribute may both have dots in their names, so each dot is tried.
        for (dot, _) in name.match_indices('.').take(MOST_DOTS_IN_A_ROLE + 1) {
            if let Some(hop) = self.forwards(&name[..dot])?
                && let Some(mut found) = hop.far.find(&name[dot + 1..])?
            {
                found.hops.push(hop);
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn forwards(&self, role: &str) -> Result<Option<Hop<'a>>> {
        match self.way(role) {
            None | Some(Way::Back(_)) => Ok(None),
            Some(way) => self.follow(way),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let dataset = self.dataset();
        if let Some((role, _)) = name.split_once('.')
            && let Some(Way::Back(_)) = self.way(role)
        {
            return fault!(
                UnknownAttribute,
                "a row of {dataset} has many `{role}`, so `{name}` is not one value. Filter with `$has`, or total them \
                 in a computed attribute, as in `count({role})`"
            );
        }
        if name.starts_with('$') {
            let hint = suggest(name, ["$and", "$or", "$not", "$expr", "$has"].into_iter());
            return fault!(UnknownAttribute, "{dataset} has no attribute `{name}`{hint}");
        }
        if self.measure(name).is_some() {
            return fault!(UnknownAttribute, "`{name}` is a measure of {dataset}, so it goes where a metric does");
        }
        let known = self.names_near(name);
        fault!(
            UnknownAttribute,
            "{dataset} has no attribute `{name}`{}",
            suggest(name, known.iter().map(String::as_str))
        )
    }

    /// The names to suggest: this dataset's, its neighbours', and further on where `wanted` itself leads.
    fn names_near(&self, wanted: &str) -> Vec<String> {
        let mut names = self.own_names();
        for way in self.ways().into_iter().filter(|way| !matches!(way, Way::Back(_))) {
            let Ok(Some(hop)) = self.follow(way) else { continue };
            let prefix = format!("{}.", hop.way.name());
            let further =
                wanted.strip_prefix(&prefix).map_or_else(|| hop.far.own_names(), |rest| hop.far.names_near(rest));
            names.extend(further.into_iter().map(|name| format!("{prefix}{name}")));
        }
        names
    }

    pub(in crate::live) fn stored_columns(&self, attribute: &Attribute) -> StoredColumns {
        let languages = match &self.generation.schema.languages {
            Some(languages) if attribute.translated => languages,
            _ => return StoredColumns { translation: None, default: Field::of(attribute) },
        };
        let column_in =
            |language: &str| Field { id: Schema::translation(&attribute.name, language), ..Field::of(attribute) };
        let mut translation = None;
        if let Some(language) = self.context.language.map(str::to_uppercase)
            && language != languages.default
            && languages.all.contains(&language)
        {
            translation = Some(column_in(&language));
        }
        StoredColumns { translation, default: column_in(&languages.default) }
    }
}
