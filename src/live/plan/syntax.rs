//! The short forms and the check of a limit that several parts of a query share.

use crate::model::query::{Order, Sort};
use crate::model::{Form, Result};

pub(super) fn at_most(count: usize, limit: usize, what: &str) -> Result<usize> {
    if count > limit {
        bail!(LimitExceeded, "{what} is {count}, and the limit is {limit}");
    }
    Ok(count)
}

pub(super) struct SortKey<'a> {
    pub name: &'a str,
    pub descending: bool,
}

impl<'a> SortKey<'a> {
    /// `is_name` keeps a name that starts with `-` whole.
    pub(super) fn parse(form: &'a Form<Sort>, is_name: impl Fn(&str) -> bool) -> Self {
        match form {
            Form::Long(sort) => Self { name: &sort.attribute, descending: sort.order == Some(Order::Desc) },
            Form::Short(text) => match text.strip_prefix('-') {
                Some(name) if !is_name(text) => Self { name, descending: true },
                _ => Self { name: text, descending: false },
            },
        }
    }
}

/// `function(argument)`.
pub(super) struct Call<'a> {
    /// In lower case.
    pub function: String,
    pub argument: &'a str,
}

impl<'a> Call<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let (function, argument) = text.trim().strip_suffix(')')?.split_once('(')?;
        Some(Self { function: function.trim().to_lowercase(), argument })
    }
}
