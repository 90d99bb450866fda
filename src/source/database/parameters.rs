//! Finds `:name` in hand-written SQL, and puts placeholders in its place.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::dialect::{Dialect, Product};
use crate::model::time::civil_time;
use crate::model::{Result, Time};

/// A value bound to a placeholder.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Bound {
    Null,
    /// The server converts it to what the SQL compares it with.
    Text(String),
    Integer(i64),
    /// A lower bound for timestamps, with or without a zone.
    Since(Time),
}

/// Liveset's own placeholders, with a value for each.
#[derive(Clone, Default)]
pub(crate) struct Statement {
    pub sql: String,
    pub(super) values: Vec<Bound>,
    /// The values that are only asked `IS NULL`, from which no type can be inferred.
    pub(super) untyped: Vec<usize>,
}

/// A clock's reading to the second, as every database reads it.
pub(super) fn clock_text(local: i64) -> String {
    civil_time(local.max(Time::MIN.0)).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

impl Bound {
    /// For servers that take every value as text. A time is the lowest reading that `zone` shows from then on.
    pub(super) fn text(&self, zone: &TimeZone) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text.clone()),
            Self::Integer(number) => Some(number.to_string()),
            Self::Since(time) => Some(clock_text(time.lowest_local_from(zone))),
        }
    }
}

impl Statement {
    pub(super) fn push(&mut self, sql: &str) {
        self.sql += sql;
    }

    pub(super) fn bind(&mut self, value: Bound, dialect: Dialect) {
        let number = self.values.len() + 1;
        let placeholder = match value {
            Bound::Since(_) => dialect.time_placeholder(number),
            _ => dialect.placeholder(number),
        };
        self.push(&placeholder);
        self.values.push(value);
    }

    /// Adds hand-written SQL, without its closing semicolon.
    pub(super) fn push_written(
        &mut self,
        sql: &str,
        dialect: Dialect,
        value: &dyn Fn(&str) -> Result<Bound>,
    ) -> Result<()> {
        let syntax = if dialect.server == Product::Mysql { Syntax::Mysql } else { Syntax::Standard };
        let Scanned { names, end } = scan(sql, syntax);
        let mut copied = 0;
        for name in names {
            self.push(&sql[copied..name.start - 1]);
            copied = name.end;
            let following = sql[copied..].trim_start().get(..3).unwrap_or("");
            if following.trim_end().eq_ignore_ascii_case("is") {
                self.untyped.push(self.values.len());
            }
            self.bind(value(&sql[name])?, dialect);
        }
        self.push(&sql[copied..end.max(copied)]);
        Ok(())
    }
}

pub(crate) fn parameter_names(sql: &str) -> impl Iterator<Item = &str> {
    // Under both syntaxes, since the server is not known yet.
    let mut names = scan(sql, Syntax::Standard).names;
    names.extend(scan(sql, Syntax::Mysql).names);
    names.into_iter().map(|name| &sql[name])
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Standard,
    /// `#` starts a comment, and a backslash escapes in every string.
    Mysql,
}

struct Scanned {
    /// Where the parameters' names are, without their colons.
    names: Vec<Range<usize>>,
    /// Where the statement ends, before any last semicolons, comments and white space.
    end: usize,
}

enum Token {
    Parameter,
    Code,
    /// A comment, white space or a semicolon.
    Filler,
}

/// Finds the parameters. Strings, quoted names, comments and `::casts` hold none.
fn scan(sql: &str, syntax: Syntax) -> Scanned {
    let mut scanned = Scanned { names: Vec::new(), end: 0 };
    let mut at = 0;
    while at < sql.len() {
        let (token, end) = token_at(sql, at, syntax);
        match token {
            Token::Parameter => {
                scanned.names.push(at + 1..end);
                scanned.end = end;
            }
            Token::Code => scanned.end = end,
            Token::Filler => {}
        }
        at = end;
    }
    scanned
}

/// The token that starts at `at`, and where it ends.
fn token_at(sql: &str, at: usize, syntax: Syntax) -> (Token, usize) {
    let bytes = sql.as_bytes();
    match bytes[at..] {
        [b'-', b'-', ..] => (Token::Filler, past(sql, at + 2, "\n")),
        [b'/', b'*', ..] => (Token::Filler, past(sql, at + 2, "*/")),
        [b'#', ..] if syntax == Syntax::Mysql => (Token::Filler, past(sql, at, "\n")),
        [b'\'' | b'"' | b'`', ..] => (Token::Code, quoted_end(bytes, at, syntax)),
        // PostgreSQL's `$tag$text$tag$`.
        [b'$', ..] if bytes.get(word_end(bytes, at + 1)) == Some(&b'$') && !follows_word(bytes, at) => {
            let tag_end = word_end(bytes, at + 1) + 1;
            (Token::Code, past(sql, tag_end, &sql[at..tag_end]))
        }
        [b':', b':', ..] => (Token::Code, at + 2),
        [b':', first, ..] if is_word(first) && !first.is_ascii_digit() && !follows_word(bytes, at) => {
            (Token::Parameter, word_end(bytes, at + 1))
        }
        [byte, ..] if byte.is_ascii_whitespace() || byte == b';' => (Token::Filler, at + 1),
        _ => (Token::Code, word_end(bytes, at).max(at + 1)),
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

fn follows_word(bytes: &[u8], at: usize) -> bool {
    at > 0 && is_word(bytes[at - 1])
}

fn word_end(bytes: &[u8], from: usize) -> usize {
    from + bytes[from..].iter().take_while(|byte| is_word(**byte)).count()
}

/// The place after the next `closer`, or the end of the text.
fn past(sql: &str, from: usize, closer: &str) -> usize {
    match sql.get(from..).and_then(|rest| rest.find(closer)) {
        Some(distance) => from + distance + closer.len(),
        None => sql.len(),
    }
}

/// The place after the quote that closes the one at `start`, or the end of the text.
fn quoted_end(bytes: &[u8], start: usize, syntax: Syntax) -> usize {
    let quote = bytes[start];
    // PostgreSQL's `E'text'`.
    let has_escape_prefix =
        start > 0 && bytes[start - 1].eq_ignore_ascii_case(&b'e') && !follows_word(bytes, start - 1);
    let backslash_escapes = quote != b'`' && (syntax == Syntax::Mysql || has_escape_prefix);
    let mut at = start + 1;
    while at < bytes.len() && bytes[at] != quote {
        if backslash_escapes && bytes[at] == b'\\' {
            at += 1;
        }
        at += 1;
    }
    (at + 1).min(bytes.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn written(sql: &str) -> String {
        let mut statement = Statement::default();
        statement
            .push_written(sql, Dialect { server: Product::Postgres, odbc: false }, &|name| Ok(Bound::Text(name.into())))
            .unwrap();
        statement.sql
    }

    #[test]
    fn only_real_parameters_become_placeholders() {
        assert_eq!(
            written("SELECT :a::date, ':b', \":c\" -- :d\n, $x$:e$x$, v[lo:hi] /* :f */, :größe; -- end"),
            "SELECT $1::date, ':b', \":c\" -- :d\n, $x$:e$x$, v[lo:hi] /* :f */, $2"
        );
        assert_eq!(written(r"SELECT E'\':a', '\', :b"), r"SELECT E'\':a', '\', $1");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn text_in_quotes_is_left_alone(text in "[^']*", noise in "[:'\"$eE\\\\é*/; a-]{0,20}") {
            prop_assert_eq!(written(&format!("SELECT '{text}', :x")), format!("SELECT '{text}', $1"));
            prop_assert!(noise.contains(':') || noise.starts_with(&written(&noise)));
        }
    }
}
