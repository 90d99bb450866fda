//! How an attribute or a measure is shown.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Form, OneOrMany, Result, decimal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    Number,
    Money,
    /// 0.15 is 15%.
    Percent,
    /// A number that is a name, such as an order's: it has no separators, and is not added up.
    Code,
}

/// Declares a struct with the members of [`Presentation`] after its own.
///
/// serde cannot refuse the unknown keys of a flattened struct, and a mistyped key must be refused.
macro_rules! presented {
    ($(#[$meta:meta])* $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        pub(crate) struct $name {
            $($own)*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub label: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub description: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub format: Option<$crate::model::Format>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pub decimals: Option<u8>,
            /// A code such as `EUR`.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub currency: Option<String>,
            /// The attribute that holds each row's currency.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub currency_attribute: Option<String>,
            /// If false, the console does not offer it.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub listed: Option<bool>,
            /// These sort first, in this order.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub values: Option<Vec<String>>,
        }

        impl From<&$name> for $crate::model::Presentation {
            fn from(entry: &$name) -> Self {
                Self {
                    label: entry.label.clone(),
                    description: entry.description.clone(),
                    format: entry.format,
                    decimals: entry.decimals,
                    currency: entry.currency.clone(),
                    currency_attribute: entry.currency_attribute.clone(),
                    listed: entry.listed,
                    values: entry.values.clone(),
                }
            }
        }
    };
}
pub(crate) use presented;

presented! {
    #[derive(Clone, Default, PartialEq, Serialize, ToSchema)]
    Presentation {}
}

presented! {
    /// An attribute that is computed for each row.
    #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
    #[serde(deny_unknown_fields)]
    Computed {
        /// In SQL.
        pub expr: String,
    }
}

presented! {
    /// A figure that is computed over rows.
    #[derive(Clone, Default, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    Measure {
        pub expr: String,
        #[serde(default, skip_serializing)]
        pub per: OneOrMany,
    }
}

impl From<Form<Computed>> for Computed {
    fn from(form: Form<Self>) -> Self {
        match form {
            Form::Short(expr) => Self { expr, ..Self::default() },
            Form::Long(computed) => computed,
        }
    }
}

impl From<Form<Measure>> for Measure {
    fn from(form: Form<Self>) -> Self {
        match form {
            Form::Short(expr) => Self { expr, ..Self::default() },
            Form::Long(measure) => measure,
        }
    }
}

impl Presentation {
    pub(crate) fn validate(&self) -> Result<()> {
        if self.currency.is_some() && self.currency_attribute.is_some() {
            bail!(InvalidQuery, "it has both `currency` and `currency_attribute`; keep one");
        }
        if let Some(code) = &self.currency
            && (code.len() != 3 || !code.bytes().all(|letter| letter.is_ascii_alphabetic()))
        {
            bail!(InvalidQuery, "`currency` is a code of three letters, such as EUR, and not `{code}`");
        }
        if self.decimals.is_some_and(|decimals| decimals > decimal::DIGITS) {
            bail!(InvalidQuery, "`decimals` is 0 to {}", decimal::DIGITS);
        }
        let values = self.values.as_deref().unwrap_or_default();
        if values.len() > super::limits::LIST_ITEMS {
            bail!(LimitExceeded, "`values` may have up to {} entries", super::limits::LIST_ITEMS);
        }
        match values.iter().enumerate().find(|(position, value)| values[..*position].contains(value)) {
            Some((_, value)) => bail!(InvalidQuery, "`values` has `{value}` twice"),
            None => Ok(()),
        }
    }
}
