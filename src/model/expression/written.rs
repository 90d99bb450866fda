//! An expression's text beside its syntax.

use std::sync::Arc;

use super::parse::parse;
use super::syntax::Syntax;
use crate::model::Result;

/// An expression's text, which is known to be well formed.
#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub text: String,
    pub syntax: Arc<Syntax>,
}

impl Written {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Ok(Self { text: text.to_owned(), syntax: Arc::new(parse(text)?) })
    }
}
