//! SQL's `LIKE`: `%` is any run of characters, `_` is one, and `\` takes the next one literally.

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    AnyRun,
    AnyOne,
    Exactly(char),
}

#[derive(Clone, Debug)]
pub(crate) struct Like(Vec<Piece>);

/// Where the pattern and the text go on after a `%`.
struct AfterRun<'a> {
    next_piece: usize,
    rest: std::str::Chars<'a>,
}

impl Like {
    pub(crate) fn new(pattern: &str) -> Self {
        let mut pieces = Vec::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            pieces.push(match character {
                '%' => Piece::AnyRun,
                '_' => Piece::AnyOne,
                '\\' => Piece::Exactly(characters.next().unwrap_or('\\')),
                other => Piece::Exactly(other),
            });
        }
        Self(pieces)
    }

    /// What every match starts with.
    pub(crate) fn prefix(&self) -> String {
        let mut prefix = String::new();
        for piece in &self.0 {
            let Piece::Exactly(character) = piece else { break };
            prefix.push(*character);
        }
        prefix
    }

    /// The same pattern with `*` and `?`.
    pub(crate) fn as_wildcards(&self) -> String {
        let mut pattern = String::new();
        for piece in &self.0 {
            match *piece {
                Piece::AnyRun => pattern.push('*'),
                Piece::AnyOne => pattern.push('?'),
                Piece::Exactly(character) => {
                    if matches!(character, '*' | '?' | '\\') {
                        pattern.push('\\');
                    }
                    pattern.push(character);
                }
            }
        }
        pattern
    }

    pub(crate) fn matches(&self, text: &str) -> bool {
        let mut next_piece = 0;
        let mut rest = text.chars();
        // After a mismatch, the latest `%` takes one more character. No earlier one ever needs to.
        let mut latest_run: Option<AfterRun> = None;
        loop {
            match (self.0.get(next_piece), rest.clone().next()) {
                (Some(Piece::AnyRun), _) if next_piece + 1 == self.0.len() => return true,
                (Some(Piece::AnyRun), _) => {
                    next_piece += 1;
                    latest_run = Some(AfterRun { next_piece, rest: rest.clone() });
                }
                (None, None) => return true,
                (Some(piece), Some(next)) if *piece == Piece::AnyOne || *piece == Piece::Exactly(next) => {
                    next_piece += 1;
                    rest.next();
                }
                _ => {
                    let Some(after_run) = &mut latest_run else { return false };
                    if after_run.rest.next().is_none() {
                        return false;
                    }
                    next_piece = after_run.next_piece;
                    rest = after_run.rest.clone();
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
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
        ] {
            assert_eq!(Like::new(pattern).matches(text), matches, "{pattern} {text}");
        }
    }
}
