//! Reads the JSON that a caller wrote, with errors that name their place.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_path_to_error::Segment;

use super::{Error, PathStep, Result, with_suggestion};

/// JSON in which no object has a name twice. A map would keep the last, and so drop a condition without a word.
struct NamedOnce;

impl<'de> Deserialize<'de> for NamedOnce {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for NamedOnce {
    type Value = Self;
    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }
    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }
    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }
    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }
    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }
    /// Also takes the other numbers, which serde_json hands on as maps of one entry.
    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut names = foldhash::HashSet::default();
        while let Some((name, Self)) = members.next_entry::<String, Self>()? {
            if let Some(name) = names.replace(name) {
                return Err(de::Error::custom(format_args!("`{name}` is given twice; give it once")));
            }
        }
        Ok(self)
    }
}

/// Reads a request's body; an empty one is `{}`.
pub(crate) fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = match body.trim_ascii() {
        [] => b"{}",
        body @ [b'{', ..] => body,
        _ => bail!(InvalidRequest, "the request must be a JSON object"),
    };
    read::<NamedOnce>(body)?;
    read(body)
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    // Tracking the path costs time, so only a failure is read again to find its place.
    serde_json::from_slice(body).map_err(|plain| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body)) {
            Err(placed) => describe(&placed),
            Ok(_) => fault!(InvalidRequest, "the request is not valid JSON: {plain}"),
        }
    })
}

/// Reads a part that a caller wrote and that was first kept untyped. Its place is not known here, so an error has no path.
pub(crate) fn from_json<T: DeserializeOwned>(json: Json) -> Result<T> {
    // Read from a `Json`, a number that does not fit is only "invalid number". Read from text, the message names it.
    parse_json(json.to_string().as_bytes()).map_err(Error::without_path)
}

/// Reads the name of one of an enum's variants.
pub(crate) fn parse_variant<T: DeserializeOwned>(name: &str) -> Result<T> {
    T::deserialize(StrDeserializer::<de::value::Error>::new(name))
        .map_err(|cause| fault!(InvalidRequest, "{}", with_suggestion(&cause.to_string())))
}

fn describe(failure: &serde_path_to_error::Error<serde_json::Error>) -> Error {
    if !failure.inner().is_data() {
        return fault!(InvalidRequest, "the request is not valid JSON: {}", failure.inner());
    }
    let text = failure.inner().to_string();
    let without_line = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
    let mut error = fault!(InvalidRequest, "{}", with_suggestion(without_line));
    if failure.path().iter().len() > 0 {
        error = error.at(failure.path());
    }
    for segment in failure.path() {
        match segment {
            Segment::Seq { index } => error.path.push(PathStep::Position(*index)),
            // serde_json hands on a fraction as a map with this one member, which the request does not have.
            Segment::Map { key } if key.starts_with("$serde_json::") => break,
            Segment::Map { key } => error.path.push(PathStep::Member(key.clone())),
            Segment::Enum { .. } | Segment::Unknown => break,
        }
    }
    error
}
