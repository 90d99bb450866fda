//! Identifiers, such as `204|2024`: the values of a dataset's controllers.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

use super::{AttributeType, Batch, Cell, Name, Result, Scalar, Value, find_name, limits, suggest};

/// One part for each controller; `None` is null.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Identifier(pub Vec<Option<String>>);

impl Identifier {
    /// Spells each part as its controller's values are spelt, so that `07` and `7` name one month.
    pub(crate) fn canonical(&self, kinds: &[Option<AttributeType>]) -> Self {
        let mut parts = Vec::with_capacity(self.0.len());
        for (part, kind) in self.0.iter().zip(kinds) {
            if let Some(text) = part
                && let Some(kind) = *kind
                && let Some(cell) = kind.read(text)
            {
                parts.push(Self::part(&Value::from_cell(kind, cell)));
            } else {
                parts.push(part.clone());
            }
        }
        Self(parts)
    }

    /// An empty string cannot be told from null in an identifier, so it is null.
    pub(crate) fn part(value: &Value) -> Option<String> {
        let text = match value {
            Value::Number(number) => number.trimmed().to_string(),
            other => other.to_string(),
        };
        none_if_empty(text)
    }

    /// The identifiers in a batch, and which of them each row has.
    pub(crate) fn of_rows(batch: &Batch, controllers: &[Name]) -> (Vec<Self>, Vec<u32>) {
        let columns: Vec<_> = controllers.iter().map(|name| batch.column(name)).collect();
        let mut distinct = Vec::new();
        let mut position_by_cells = foldhash::HashMap::<Vec<Cell>, u32>::default();
        let mut positions = Vec::with_capacity(batch.rows);
        let mut cells = Vec::new();
        for row in 0..batch.rows {
            cells.clear();
            cells.extend(columns.iter().map(|column| column.map_or(Cell::Null, |column| column.cell(row))));
            if let Some(position) = position_by_cells.get(&cells) {
                positions.push(*position);
                continue;
            }
            let position = distinct.len() as u32;
            distinct.push(Self(controllers.iter().map(|name| Self::part(&batch.value(name, row))).collect()));
            position_by_cells.insert(cells.clone(), position);
            positions.push(position);
        }
        (distinct, positions)
    }

    pub(crate) fn check_length(&self) -> Result<()> {
        check_length(&self.to_string())
    }
}

fn none_if_empty(text: String) -> Option<String> {
    if text.is_empty() { None } else { Some(text) }
}

fn check_length(text: &str) -> Result<()> {
    let length = text.chars().count();
    if length > limits::IDENTIFIER_CHARS {
        let start: String = text.chars().take(20).collect();
        bail!(
            InvalidIdentifier,
            "identifier `{start}…` has {length} characters; the limit is {}",
            limits::IDENTIFIER_CHARS
        );
    }
    Ok(())
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, part) in self.0.iter().enumerate() {
            if position > 0 {
                f.write_str("|")?;
            }
            if let Some(part) = part {
                f.write_str(&part.replace('\\', r"\\").replace('|', r"\|"))?;
            }
        }
        Ok(())
    }
}

/// The identifiers that a request names: one, or all that match the controllers given.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// Parts left out are null here.
    pub identifier: Identifier,
    /// For each controller, whether the request gave its part.
    pub given: Vec<bool>,
}

impl From<Identifier> for Scope {
    fn from(identifier: Identifier) -> Self {
        Self { given: vec![true; identifier.0.len()], identifier }
    }
}

impl Scope {
    pub(crate) fn is_exact(&self) -> bool {
        !self.given.contains(&false)
    }

    /// Refuses a part that its controller cannot hold. `kinds` has each controller's type, where it is known.
    pub(crate) fn check_types(&self, controllers: &[String], kinds: &[Option<AttributeType>]) -> Result<()> {
        for ((controller, kind), part) in controllers.iter().zip(kinds).zip(&self.identifier.0) {
            if let (Some(kind), Some(part)) = (kind, part)
                && kind.read(part).is_none()
            {
                let identifier = &self.identifier;
                let kind = kind.with_article();
                bail!(InvalidIdentifier, "identifier `{identifier}`: `{controller}` is {kind}, and `{part}` is not");
            }
        }
        Ok(())
    }

    pub(crate) fn covers(&self, other: &Identifier) -> bool {
        let parts = self.identifier.0.iter().zip(&other.0);
        for (is_given, (own_part, other_part)) in self.given.iter().zip(parts) {
            if *is_given && own_part != other_part {
                return false;
            }
        }
        true
    }
}

/// An identifier as a request writes it: `"204|2024"`, `204` or `{"org_code": "204"}`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(value_type = Value)]
pub(crate) struct IdentifierRequest(pub Json);

impl IdentifierRequest {
    /// None for a blank identifier, which stands for the whole dataset.
    pub(crate) fn scopes(&self, controllers: &[String]) -> Result<Vec<Scope>> {
        match &self.0 {
            Json::Null => Ok(Vec::new()),
            Json::String(text) if text.trim().is_empty() => Ok(Vec::new()),
            Json::Object(parts) if parts.is_empty() => Ok(Vec::new()),
            _ if controllers.is_empty() => {
                bail!(
                    InvalidIdentifier,
                    "this dataset has no identifiers; name its controllers under [sequential] first"
                )
            }
            Json::String(text) => from_text(text, controllers),
            Json::Number(number) => from_text(number.as_str(), controllers),
            Json::Object(_) => Ok(vec![from_object(super::from_json(self.0.clone())?, controllers)?]),
            other => {
                bail!(InvalidIdentifier, "`{other}` is not an identifier; give a string or an object of controllers")
            }
        }
    }
}

/// With one controller, `a|b` is two identifiers. With two, it is one.
fn from_text(text: &str, controllers: &[String]) -> Result<Vec<Scope>> {
    let parts = split_parts(text);
    if controllers.len() > 1 && parts.len() != controllers.len() {
        let shape = controllers.join("|");
        bail!(InvalidIdentifier, "identifier `{text}` has {} part(s), but this dataset's are `{shape}`", parts.len());
    }
    check_length(text.trim())?;
    Ok(parts.chunks(controllers.len()).map(|parts| Identifier(parts.to_vec()).into()).collect())
}

/// Splits at each `|` that no backslash escapes. A blank part is null.
fn split_parts(text: &str) -> Vec<Option<String>> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '|' => {
                parts.push(none_if_empty(part.trim().to_owned()));
                part.clear();
            }
            '\\' => {
                let escaped = characters.next_if(|next| matches!(next, '|' | '\\'));
                part.push(escaped.unwrap_or('\\'));
            }
            other => part.push(other),
        }
    }
    parts.push(none_if_empty(part.trim().to_owned()));
    parts
}

fn from_object(parts: BTreeMap<String, Scalar>, controllers: &[String]) -> Result<Scope> {
    let mut scope =
        Scope { identifier: Identifier(vec![None; controllers.len()]), given: vec![false; controllers.len()] };
    for (name, value) in parts {
        let names = controllers.iter().map(String::as_str);
        let Some(position) = find_name(&name, names.clone()) else {
            bail!(InvalidIdentifier, "`{name}` is not a controller{}", suggest(&name, names));
        };
        scope.identifier.0[position] = value.text().and_then(none_if_empty);
        scope.given[position] = true;
    }
    scope.identifier.check_length()?;
    Ok(scope)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(request: Json, controllers: &[&str]) -> Result<Vec<String>> {
        let controllers: Vec<String> = controllers.iter().map(|name| name.to_string()).collect();
        Ok(IdentifierRequest(request).scopes(&controllers)?.iter().map(|scope| scope.identifier.to_string()).collect())
    }

    #[test]
    fn a_bar_separates_identifiers_or_parts_by_the_number_of_controllers() {
        assert_eq!(read(json!("M1|M2"), &["org"]).unwrap(), ["M1", "M2"]);
        assert_eq!(read(json!(" 204 | 2024 "), &["org", "year"]).unwrap(), ["204|2024"]);
        assert_eq!(read(json!("204|"), &["org", "year"]).unwrap(), ["204|"]);
        assert_eq!(read(json!(r"a\|b\\"), &["org"]).unwrap(), [r"a\|b\\"]);
        assert_eq!(read(json!({"YEAR": 2024}), &["org", "year"]).unwrap(), ["|2024"]);
        assert!(read(json!("  "), &["org"]).unwrap().is_empty());
        assert!(read(json!("204"), &["org", "year"]).unwrap_err().message.contains("org|year"));
    }

    #[test]
    fn the_limit_counts_characters() {
        assert!(read(json!("é".repeat(240)), &["org"]).is_ok());
        assert!(read(json!("e".repeat(241)), &["org"]).unwrap_err().message.contains("240"));
    }
}
