//! Finds the rows in a JSON object that wraps them, such as `{"d": {"results": [...]}}`.

use serde_json::{Map, Value as Json};

use crate::config::USUAL_KEY;
use crate::model::{Result, find_name, suggest};

type Object = Map<String, Json>;

/// The names of the members that lead from an object to a value inside it.
type Path = Vec<String>;

/// How to tell an object that wraps rows from one that is a row.
#[derive(Clone, Copy)]
pub(super) enum Wrapping<'a> {
    /// Every object of the file has its rows at this dotted path.
    At(&'a str),
    /// Only a file's first object can wrap rows, and only under a usual name.
    Usual,
    /// As `Usual`. But a file's only object may also have them anywhere, unless it holds the dataset's key.
    Anywhere { key: &'a [String] },
}

/// Where an object stands in its file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Position {
    Only,
    First,
    Later,
}

impl Wrapping<'_> {
    /// The records that the object stands for: those that it wraps, or else itself.
    pub(super) fn records(self, mut object: Object, position: Position) -> Result<Vec<Json>> {
        let Some(path) = self.path_of_rows(&object, position)? else {
            return Ok(vec![Json::Object(object)]);
        };
        let mut value = object.remove(&path[0]).unwrap_or_default();
        for name in &path[1..] {
            value = value[name].take();
        }
        match value {
            Json::Array(records) => Ok(records),
            _ => bail!(SourceFailed, "`rows` names `{}`, which is not an array", path.join(".")),
        }
    }

    fn path_of_rows(self, object: &Object, position: Position) -> Result<Option<Path>> {
        if let Self::At(dotted) = self {
            return named_path(object, dotted).map(Some);
        }
        if position == Position::Later {
            return Ok(None);
        }
        if let Some(name) = usual_name(object) {
            return Ok(Some(vec![name]));
        }
        match self {
            Self::Anywhere { key } if position == Position::Only && !holds_key(object, key) => {
                // An object that lacks a declared key is no row, so its empty array is a day with no rows.
                Ok(only_array(object)?.or_else(|| only_empty_array(object).filter(|_| !key.is_empty())))
            }
            _ => Ok(None),
        }
    }

    /// What the job should say of an object that is read as a row, and might as well wrap none.
    pub(super) fn doubt(self, object: &Object, position: Position) -> Option<String> {
        let Self::Anywhere { key } = self else { return None };
        if position != Position::Only
            || holds_key(object, key)
            || !matches!(self.path_of_rows(object, position), Ok(None))
        {
            return None;
        }
        let path = only_empty_array(object)?.join(".");
        Some(format!(
            "its one object was read as a row; if the empty `{path}` holds its rows, name that in `rows` under [source]"
        ))
    }
}

/// Every value in the object that is not an object itself.
fn leaves(object: &Object) -> Vec<(Path, &Json)> {
    let mut found = Vec::new();
    for (name, value) in object {
        let Json::Object(nested) = value else {
            found.push((vec![name.clone()], value));
            continue;
        };
        for (mut path, leaf) in leaves(nested) {
            path.insert(0, name.clone());
            found.push((path, leaf));
        }
    }
    found
}

/// Whole paths are compared, since a member's name may have dots of its own.
fn named_path(object: &Object, dotted: &str) -> Result<Path> {
    let mut paths: Vec<Path> = leaves(object).into_iter().map(|(path, _)| path).collect();
    let names: Vec<String> = paths.iter().map(|path| path.join(".")).collect();
    let names = names.iter().map(String::as_str);
    match find_name(dotted, names.clone()) {
        Some(position) => Ok(paths.swap_remove(position)),
        None => bail!(SourceFailed, "`rows` names `{dotted}`, but there is no such array{}", suggest(dotted, names)),
    }
}

/// The name of the member that holds the records, in an object such as `{"data": [...], "total": 2}`.
fn usual_name(object: &Object) -> Option<String> {
    const USUAL_NAMES: [&str; 7] = ["data", "rows", "items", "records", "results", "result", "value"];
    for (name, value) in object {
        let Json::Array(items) = value else { continue };
        let is_usual = USUAL_NAMES.contains(&name.to_lowercase().as_str());
        if (is_usual || object.len() == 1) && items.iter().all(Json::is_object) {
            return Some(name.clone());
        }
    }
    None
}

fn holds_key(object: &Object, key: &[String]) -> bool {
    let names: Vec<String> = leaves(object).into_iter().map(|(path, _)| path.join(".")).collect();
    let holds = |part: &str| find_name(part, names.iter().map(String::as_str)).is_some();
    if key.is_empty() { holds(USUAL_KEY) } else { key.iter().all(|part| holds(part)) }
}

fn only_empty_array(object: &Object) -> Option<Path> {
    let mut empty = leaves(object).into_iter().filter(|(_, value)| value.as_array().is_some_and(Vec::is_empty));
    let (path, _) = empty.next()?;
    empty.next().is_none().then_some(path)
}

/// The one array of objects, at any depth.
fn only_array(object: &Object) -> Result<Option<Path>> {
    let mut paths = Vec::new();
    for (path, value) in leaves(object) {
        if let Json::Array(items) = value
            && !items.is_empty()
            && items.iter().all(Json::is_object)
        {
            paths.push(path);
        }
    }
    if let [first, second, ..] = &paths[..] {
        bail!(
            AmbiguousValue,
            "it has several arrays of objects, such as `{}` and `{}`; choose one with `rows` under [source]",
            first.join("."),
            second.join(".")
        );
    }
    Ok(paths.pop())
}
