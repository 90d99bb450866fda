//! The order in which a language sorts its words.

use std::fmt;
use std::sync::Arc;

use icu_collator::CollatorBorrowed;
use icu_locale_core::Locale;

use super::Result;

#[derive(Clone)]
pub(crate) struct Collation {
    locale: Locale,
    collator: Arc<CollatorBorrowed<'static>>,
}

impl Collation {
    /// A language with no rules of its own sorts as `und` does.
    pub(crate) fn of_language(tag: &str) -> Result<Self> {
        let unknown =
            || fault!(InvalidQuery, "`{tag}` is not a language; write it as `de` or `sv-SE`, or `und` for any");
        let locale = Locale::try_from_str(&tag.replace('_', "-")).map_err(|_| unknown())?;
        let collator = CollatorBorrowed::try_new((&locale).into(), Default::default()).map_err(|_| unknown())?;
        Ok(Self { locale, collator: Arc::new(collator) })
    }

    /// Keys sort by their bytes as the texts do here.
    pub(crate) fn sort_key(&self, text: &str) -> String {
        let mut bytes = Vec::new();
        let Ok(()) = self.collator.write_sort_key_to(text, &mut bytes);
        // UTF-8 keeps the order of the characters' numbers.
        bytes.into_iter().map(char::from).collect()
    }
}

impl PartialEq for Collation {
    fn eq(&self, other: &Self) -> bool {
        self.locale == other.locale
    }
}

impl fmt::Debug for Collation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.locale)
    }
}
