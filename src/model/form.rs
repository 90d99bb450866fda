//! Shapes that config and requests share: short and long forms, and single values.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;
use utoipa::ToSchema;

/// A string, or the long form that it abbreviates.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum Form<T> {
    Short(String),
    Long(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Form<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Form<T>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string or its long form")
            }
            fn visit_str<E>(self, text: &str) -> Result<Form<T>, E> {
                Ok(Form::Short(text.to_owned()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Form<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(Form::Long)
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Form<T>, A::Error> {
                T::deserialize(SeqAccessDeserializer::new(list)).map(Form::Long)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// A list of names, also written as one name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Form<Vec<String>>")]
pub(crate) struct OneOrMany(pub Vec<String>);

impl From<Form<Vec<String>>> for OneOrMany {
    fn from(form: Form<Vec<String>>) -> Self {
        match form {
            Form::Short(name) => Self(vec![name]),
            Form::Long(names) => Self(names),
        }
    }
}

/// A string, number, boolean or null, as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, ToSchema)]
#[schema(value_type = Value)]
pub(crate) struct Scalar(pub Json);

impl Scalar {
    /// `None` for null.
    pub(crate) fn text(&self) -> Option<String> {
        match &self.0 {
            Json::Null => None,
            Json::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::Array(_) | Json::Object(_) => Err(de::Error::custom("expected a string, a number or a boolean")),
            value => Ok(Self(value)),
        }
    }
}
