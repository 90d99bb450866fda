//! Who is asking, and what they may see and do.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;

use crate::config::{Ability, Claims, Config, Hidden};
use crate::model::query::Filter;
use crate::model::{DatasetKey, Result};

#[derive(Clone)]
pub(crate) struct Caller {
    /// As jobs and the audit record it.
    name: Option<Arc<str>>,
    /// The most that they may do on any dataset.
    can: Ability,
    /// What they may do on each dataset where that is more than reading. An admin needs no entry.
    abilities: BTreeMap<String, Ability>,
    sight: Sight,
}

/// All about a caller that an answer depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Sight {
    /// A row filter for each dataset that may be read. `None` is every row of every dataset.
    pub rows: Option<Arc<BTreeMap<String, Filter>>>,
    hidden: Option<Arc<Hidden>>,
}

/// For reading a grant's filter or checking the config, which see everything.
pub(crate) static UNRESTRICTED: Caller =
    Caller { name: None, can: Ability::Read, abilities: BTreeMap::new(), sight: Sight { rows: None, hidden: None } };

static NOTHING_HIDDEN: Hidden = Hidden::NOTHING;

impl Caller {
    pub(crate) fn reader(name: &str) -> Self {
        Self { name: Some(name.into()), ..UNRESTRICTED.clone() }
    }

    pub(crate) fn admin(name: &str) -> Self {
        Self { can: Ability::Admin, ..Self::reader(name) }
    }

    pub(crate) fn with_filters(name: &str, filters: BTreeMap<String, Filter>) -> Self {
        Self { sight: Sight { rows: Some(Arc::new(filters)), hidden: None }, ..Self::reader(name) }
    }

    /// They see the rows of any of the roles, and nothing that one of them hides. An unknown role gives nothing.
    pub(crate) fn with_roles<'a>(
        name: &str,
        roles: impl Iterator<Item = &'a str>,
        claims: &Claims,
        config: &Config,
    ) -> Self {
        let mut caller = Self::reader(name);
        let mut alternatives: BTreeMap<&DatasetKey, Vec<Filter>> = BTreeMap::new();
        let datasets = config.dataset_keys();
        for name in roles {
            let Some(role) = config.settings.auth.as_ref().and_then(|auth| auth.roles.get(name)) else { continue };
            caller.can = caller.can.max(role.can);
            for &dataset in &datasets {
                let Some(grant) = role.grant(dataset.as_str()) else { continue };
                alternatives.entry(dataset).or_default().extend(claims.fill(&grant.filter));
                if role.can > caller.ability_on(dataset.as_str()) {
                    caller.abilities.insert(dataset.to_string(), role.can);
                }
            }
            match (&mut caller.sight.hidden, config.hidden.get(name)) {
                (Some(hidden), Some(more)) => Arc::make_mut(hidden).add(more),
                (hidden @ None, more) => *hidden = more.cloned(),
                (Some(_), None) => {}
            }
        }
        if !caller.is_admin() {
            let filters = alternatives.into_iter().map(|(dataset, filters)| (dataset.to_string(), any_of(filters)));
            caller.sight.rows = Some(Arc::new(filters.collect()));
        }
        caller
    }

    pub(crate) fn also_without(mut self, hidden: &Hidden) -> Self {
        if !hidden.is_empty() {
            Arc::make_mut(self.sight.hidden.get_or_insert_default()).add(hidden);
        }
        self
    }

    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub(crate) fn can(&self) -> Ability {
        self.can
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.can == Ability::Admin
    }

    fn ability_on(&self, dataset: &str) -> Ability {
        if self.is_admin() { Ability::Admin } else { self.abilities.get(dataset).copied().unwrap_or_default() }
    }

    pub(crate) fn operates(&self, dataset: &str) -> bool {
        self.ability_on(dataset) >= Ability::Operate
    }

    pub(crate) fn edits(&self, dataset: &str) -> bool {
        self.ability_on(dataset) >= Ability::Edit
    }

    /// The filter that holds on every way to the dataset's rows. The refusal is the same whether or not it exists.
    pub(crate) fn row_filter(&self, dataset: &str) -> Result<Option<&Filter>> {
        let Some(filters) = &self.sight.rows else { return Ok(None) };
        match filters.get(dataset) {
            Some(filter) => Ok(Some(filter).filter(|filter| !filter.is_empty())),
            None => bail!(Forbidden, "your token or roles do not grant the dataset `{dataset}`"),
        }
    }

    pub(crate) fn reads(&self, dataset: &DatasetKey) -> bool {
        self.row_filter(dataset.as_str()).is_ok()
    }

    pub(crate) fn hidden(&self) -> &Hidden {
        self.sight.hidden.as_deref().unwrap_or(&NOTHING_HIDDEN)
    }

    /// Whether they see every row and attribute of it.
    pub(crate) fn sees_all_of(&self, dataset: &DatasetKey) -> bool {
        matches!(self.row_filter(dataset.as_str()), Ok(None)) && !self.hidden().touches(dataset)
    }

    pub(crate) fn reads_every_row(&self) -> bool {
        self.sight.rows.is_none()
    }

    pub(super) fn sight(&self) -> &Sight {
        &self.sight
    }
}

/// With no filters it passes no row.
fn any_of(mut filters: Vec<Filter>) -> Filter {
    if filters.iter().any(Filter::is_empty) {
        Filter::new()
    } else if filters.len() == 1 {
        filters.remove(0)
    } else {
        Filter::from_iter([("$or".to_owned(), filters.into_iter().map(Json::Object).collect())])
    }
}
