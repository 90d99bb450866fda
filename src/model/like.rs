//! SQL's `LIKE`: `%` is any run of characters, `_` is one, and `\` takes the next one literally.

use std::sync::Arc;

use memchr::memmem::Finder;

use super::{Budget, Result, limits};

/// One character of a pattern. `None` is `_`.
type Wanted = Option<char>;

/// What stands before, between or after the `%` signs.
#[derive(Clone)]
struct PatternPart {
    characters: Vec<Wanted>,
    /// Finds the characters before the first `_`.
    head: Finder<'static>,
}

/// A pattern's parts: one more than it has `%` signs, where several in a row count as one.
#[derive(Clone, Debug)]
pub(crate) struct Like(Arc<[PatternPart]>);

impl Like {
    pub(crate) fn new(pattern: &str) -> Self {
        let mut parts = Vec::new();
        let mut part = Vec::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            match character {
                '%' if part.is_empty() && !parts.is_empty() => {}
                '%' => parts.push(PatternPart::new(std::mem::take(&mut part))),
                '_' => part.push(None),
                '\\' => part.push(Some(characters.next().unwrap_or('\\'))),
                other => part.push(Some(other)),
            }
        }
        parts.push(PatternPart::new(part));
        Self(parts.into())
    }

    /// For a pattern that a request gives.
    pub(crate) fn within_limit(pattern: &str) -> Result<Self> {
        if pattern.chars().count() > limits::SEARCH_CHARS {
            bail!(LimitExceeded, "the pattern is longer than the limit of {} characters", limits::SEARCH_CHARS);
        }
        Ok(Self::new(pattern))
    }

    /// What every match starts with.
    pub(crate) fn prefix(&self) -> String {
        head_of(&self.0[0].characters)
    }

    /// Whether every text that starts with the prefix matches.
    pub(crate) fn is_only_prefix(&self) -> bool {
        matches!(&self.0[..], [first, last] if !first.characters.contains(&None) && last.characters.is_empty())
    }

    /// Finds a text that every match holds, which may be empty.
    pub(crate) fn clue(&self) -> &Finder<'static> {
        let longest = self.0[1..].iter().max_by_key(|part| part.head.needle().len());
        &longest.unwrap_or(&self.0[0]).head
    }

    /// The same pattern with `*` and `?`.
    pub(crate) fn as_wildcards(&self) -> String {
        let mut pattern = String::new();
        for (position, part) in self.0.iter().enumerate() {
            if position > 0 {
                pattern.push('*');
            }
            for wanted in &part.characters {
                if matches!(wanted, Some('*' | '?' | '\\')) {
                    pattern.push('\\');
                }
                pattern.push(wanted.unwrap_or('?'));
            }
        }
        pattern
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        self.matches_checking(text, |_| Ok(())) == Ok(true)
    }

    /// For a text that may be long. A pattern can take a thousand steps at each of its characters.
    pub(crate) fn matches_in_time(&self, text: &str, budget: &Budget) -> Result<bool> {
        self.matches_checking(text, |step| budget.check_at_step(step))
    }

    fn matches_checking(&self, text: &str, check: impl Fn(usize) -> Result<()>) -> Result<bool> {
        let Some(mut rest) = self.0[0].strip_from_start(text) else { return Ok(false) };
        let Some((last, middle)) = self.0[1..].split_last() else { return Ok(rest.is_empty()) };
        // The earliest place for a part leaves the most room for those after it.
        let mut step = 0;
        for part in middle {
            loop {
                let Some(candidate) = part.next_place(rest) else { return Ok(false) };
                if let Some(after) = part.strip_from_start(candidate) {
                    rest = after;
                    break;
                }
                rest = &candidate[candidate.ceil_char_boundary(1)..];
                step += 1;
                check(step)?;
            }
        }
        Ok(last.ends(rest))
    }
}

fn head_of(characters: &[Wanted]) -> String {
    characters.iter().map_while(|wanted| *wanted).collect()
}

fn fits(wanted: Wanted, found: Option<char>) -> bool {
    found.is_some() && (wanted.is_none() || wanted == found)
}

impl PatternPart {
    fn new(characters: Vec<Wanted>) -> Self {
        let head = Finder::new(&head_of(&characters)).into_owned();
        Self { characters, head }
    }

    /// What follows this part, if the text starts with it.
    fn strip_from_start<'t>(&self, text: &'t str) -> Option<&'t str> {
        let mut rest = text.chars();
        let is_there = self.characters.iter().all(|wanted| fits(*wanted, rest.next()));
        is_there.then_some(rest.as_str())
    }

    fn ends(&self, text: &str) -> bool {
        let mut rest = text.chars();
        self.characters.iter().rev().all(|wanted| fits(*wanted, rest.next_back()))
    }

    /// The text from the first place at which this part may start.
    fn next_place<'t>(&self, text: &'t str) -> Option<&'t str> {
        if text.len() < self.characters.len() {
            return None;
        }
        Some(&text[self.head.find(text.as_bytes())?..])
    }
}

/// The finder follows from the characters.
impl std::fmt::Debug for PatternPart {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.characters.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_value() {
        for (pattern, text, matches) in [
            ("12-%", "12-1", true),
            ("12-%", "112-1", false),
            ("12", "123", false),
            ("%a_c", "aacabc", true),
            ("_", "é", true),
            (r"100\%", "100%", true),
            (r"100\%", "1000", false),
            ("%%", "", true),
            ("ab%bc", "abc", false),
        ] {
            assert_eq!(Like::new(pattern).matches(text), matches, "{pattern} {text}");
        }
    }

    #[test]
    fn wildcards_keep_their_own_signs_as_text() {
        assert_eq!(Like::new(r"%%a*_?\%\\%").as_wildcards(), r"*a\*?\?%\\*");
    }

    fn matches_naively(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['%', rest @ ..], _) => (0..=text.len()).any(|taken| matches_naively(rest, &text[taken..])),
            (_, []) => false,
            ([wanted, rest @ ..], [found, after @ ..]) => {
                (*wanted == '_' || wanted == found) && matches_naively(rest, after)
            }
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_pattern_matches_as_trying_every_split_does(
            pattern in "[aé%%_]{0,7}",
            texts in prop::collection::vec("[aé]{0,8}", 40),
        ) {
            let like = Like::new(&pattern);
            let characters: Vec<char> = pattern.chars().collect();
            for text in texts {
                let matches = matches_naively(&characters, &text.chars().collect::<Vec<_>>());
                prop_assert_eq!(like.matches(&text), matches, "{}", text);
                if matches {
                    prop_assert!(text.starts_with(&like.prefix()) && like.clue().find(text.as_bytes()).is_some());
                }
            }
        }
    }

    #[test]
    fn a_long_match_stops_with_its_request() {
        let like = Like::new(&format!("%{}b%", "_".repeat(900)));
        let budget = Budget::default();
        assert_eq!(like.matches_in_time(&"a".repeat(3_000), &budget), Ok(false));
        budget.abandoned.request();
        assert!(like.matches_in_time(&"a".repeat(3_000), &budget).is_err());
    }
}
