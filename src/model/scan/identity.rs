//! The names under which derived values are cached.

use std::collections::BTreeSet;
use std::fmt::{Debug, Write};

use aws_lc_rs::digest::{Context, SHA256};

use crate::model::Name;

/// Builds a name that is the same for the same rule over the same inputs, and only for those.
///
/// The name is a digest, so it is short however deep the rule. The generations that were read follow in plain, each
/// as ` NAME/`, so that a swap can drop what it has made useless.
pub(crate) struct Identity {
    digest: Context,
    generations: BTreeSet<String>,
}

impl Identity {
    pub(crate) fn new(rule: &str) -> Self {
        Self { digest: Context::new(&SHA256), generations: BTreeSet::new() }.detail(&rule)
    }

    /// Whatever else decides the values. Its `Debug` text must tell it from all others.
    pub(crate) fn detail(mut self, detail: &dyn Debug) -> Self {
        self.digest.update(format!("{detail:?}\n").as_bytes());
        self
    }

    pub(crate) fn generation(mut self, name: &str) -> Self {
        self.generations.insert(format!("{name}/"));
        self.detail(&name)
    }

    /// Something that has an identity of its own.
    pub(crate) fn named(self, id: &Name) -> Self {
        self.including(id).detail(id)
    }

    /// Takes over the generations of another identity. A stored column's name has none.
    pub(super) fn including(mut self, id: &str) -> Self {
        if id.starts_with('\0') {
            self.generations.extend(id.split(' ').skip(1).map(str::to_owned));
        }
        self
    }

    pub(crate) fn finish(self) -> Name {
        let mut name = String::from("\0");
        for byte in self.digest.finish().as_ref() {
            let _ = write!(name, "{byte:02x}");
        }
        for generation in &self.generations {
            name.push(' ');
            name.push_str(generation);
        }
        name.into()
    }
}
