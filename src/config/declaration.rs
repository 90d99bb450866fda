//! A definition's `[attributes]`.

use serde::Deserialize;

use crate::model::{AttributeType, Error, Form, Result, presented};

presented! {
    /// What `[attributes]` says of one attribute.
    #[derive(Clone, Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    Declared {
        #[serde(rename = "type")]
        pub kind: Option<AttributeType>,
        pub search: Option<bool>,
        pub split: Option<String>,
        pub date_format: Option<String>,
    }
}

/// An entry of `[attributes]`, validated. It is written as a type's name or as a table.
#[derive(Deserialize)]
#[serde(try_from = "Form<Declared>")]
pub(crate) struct Declaration(pub Declared);

impl TryFrom<Form<Declared>> for Declaration {
    type Error = Error;

    fn try_from(form: Form<Declared>) -> Result<Self> {
        match form {
            Form::Short(kind) => Ok(Self(Declared { kind: Some(kind.parse()?), ..Declared::default() })),
            Form::Long(Declared { split: Some(split), .. }) if split.is_empty() => {
                bail!(InvalidConfig, "`split` must not be empty")
            }
            Form::Long(Declared { kind: Some(kind), search: Some(true), .. })
                if !kind.is_text() && kind != AttributeType::Integer =>
            {
                bail!(
                    InvalidConfig,
                    "only strings, text and integers can be searched, and this is {}",
                    kind.with_article()
                )
            }
            Form::Long(declared) => Ok(Self(declared)),
        }
    }
}
