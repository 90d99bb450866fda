//! Reads hand-written SQL far enough to tell its code from its strings and comments.

use std::ops::Range;

pub(crate) fn parameter_names(sql: &str) -> impl Iterator<Item = &str> {
    // Under both syntaxes, since the server is not known yet.
    let mut names = scan(sql, Syntax::Standard).names;
    names.extend(scan(sql, Syntax::Mysql).names);
    names.into_iter().map(|name| &sql[name])
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    Standard,
    /// `#` starts a comment, and a backslash escapes in every string.
    Mysql,
    /// Brackets quote a name.
    SqlServer,
}

pub(crate) struct Scanned {
    /// Where the parameters' names are, without their colons.
    pub names: Vec<Range<usize>>,
    /// Where the statement ends, before any last semicolons, comments and white space.
    pub end: usize,
}

enum Token {
    Parameter,
    Code,
    /// A comment, white space or a semicolon.
    Filler,
}

/// Finds the parameters. Strings, quoted names, comments and `::casts` hold none.
pub(crate) fn scan(sql: &str, syntax: Syntax) -> Scanned {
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
        [b'[', ..] if syntax == Syntax::SqlServer => (Token::Code, past(sql, at, "]")),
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

/// The text with no comments, one space between its tokens, and its bare words in lower case. Edits of layout leave it the same.
pub(crate) fn without_layout(sql: &str, syntax: Syntax) -> Vec<u8> {
    let mut plain = Vec::new();
    let mut at = 0;
    while at < sql.len() {
        let (token, end) = token_at(sql, at, syntax);
        let bytes = &sql.as_bytes()[at..end];
        // MySQL runs what is in such a comment.
        if !matches!(token, Token::Filler) || bytes.starts_with(b"/*!") {
            plain.extend(if is_word(bytes[0]) { bytes.to_ascii_lowercase() } else { bytes.to_vec() });
            plain.push(b' ');
        }
        at = end;
    }
    plain
}

/// The words and commas of a statement that are within no parentheses.
pub(crate) struct OuterWords<'a> {
    sql: &'a str,
    words: Vec<Range<usize>>,
}

impl<'a> OuterWords<'a> {
    pub(crate) fn of(sql: &'a str, syntax: Syntax) -> Self {
        let mut words = Vec::new();
        let mut at = 0;
        let mut depth = 0;
        while at < sql.len() {
            let (token, end) = token_at(sql, at, syntax);
            let follows_dot = at > 0 && sql.as_bytes()[at - 1] == b'.';
            match (token, sql.as_bytes()[at]) {
                (Token::Code, b'(') => depth += 1,
                (Token::Code, b')') => depth -= 1,
                (Token::Code, first) if depth == 0 && (first == b',' || (is_word(first) && !follows_dot)) => {
                    words.push(at..end)
                }
                _ => {}
            }
            at = end;
        }
        Self { sql, words }
    }

    /// Where each item of the first select list is.
    pub(crate) fn select_list(&self) -> Vec<Range<usize>> {
        let mut items = Vec::new();
        let mut start = None;
        for word in &self.words {
            let text = self.sql[word.clone()].to_ascii_uppercase();
            match (text.as_str(), start) {
                ("SELECT" | "DISTINCT", _) if items.is_empty() => start = Some(word.end),
                (",", Some(from)) => {
                    items.push(from..word.start);
                    start = Some(word.end);
                }
                ("FROM", Some(from)) => {
                    items.push(from..word.start);
                    break;
                }
                _ => {}
            }
        }
        items
    }

    /// Where the first of these keywords starts.
    pub(crate) fn find(&self, keywords: &[&str]) -> Option<usize> {
        let is_keyword = |word: &&Range<usize>| {
            keywords.iter().any(|keyword| self.sql[(*word).clone()].eq_ignore_ascii_case(keyword))
        };
        self.words.iter().find(is_keyword).map(|word| word.start)
    }
}
