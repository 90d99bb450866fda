//! Matches names as people type them, and suggests one where none matches.

/// The position of the exact match, else of the only match in another letter case.
pub(crate) fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    if let Some(position) = names.clone().position(|name| name == wanted) {
        return Some(position);
    }
    let mut found = None;
    for (position, name) in names.enumerate() {
        if lowercase(name).eq(lowercase(wanted)) {
            if found.is_some() {
                return None;
            }
            found = Some(position);
        }
    }
    found
}

fn lowercase(text: &str) -> impl Iterator<Item = char> {
    text.chars().flat_map(char::to_lowercase)
}

/// The end of a message about an unknown name: the nearest known one, or the choices.
pub(crate) fn suggest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 30;
    const MAX_COMPARED_CHARACTERS: usize = 200;
    const MIN_LIKENESS: f64 = 0.75;
    let names: Vec<&str> = names.collect();
    let wanted: String = wanted.to_lowercase().chars().take(MAX_COMPARED_CHARACTERS).collect();
    let scored = names.iter().map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name));
    let Some((likeness, nearest)) = scored.max_by(|(one, _), (other, _)| one.total_cmp(other)) else {
        return String::new();
    };
    if likeness > MIN_LIKENESS {
        format!("; did you mean `{nearest}`?")
    } else if names.len() > MAX_LISTED {
        format!("; there are: {}, …", names[..MAX_LISTED].join(", "))
    } else {
        format!("; there are: {}", names.join(", "))
    }
}

/// Rewords a message of serde's. "unknown field `a`, expected one of `b`, `c`" becomes a suggestion.
pub(crate) fn with_suggestion(message: &str) -> String {
    if message.starts_with("unknown ")
        && let Some((unknown, expected)) = message.split_once("`, expected ")
    {
        let (_, wanted) = unknown.split_once('`').unwrap_or_default();
        let names_between_backticks = expected.split('`').skip(1).step_by(2);
        let unknown =
            unknown.replacen("unknown field", "unknown key", 1).replacen("unknown variant", "unknown value", 1);
        return format!("{unknown}`{}", suggest(wanted, names_between_backticks));
    }
    without_rust_terms(message)
}

fn without_rust_terms(message: &str) -> String {
    let mut reworded = message.to_owned();
    for integer_type in ["usize", "u64", "u32", "u8"] {
        reworded = reworded
            .replace(&format!("expected {integer_type}"), "expected a whole number, not negative and not too large");
    }
    reworded = reworded.replace("a sequence", "a list");
    reworded = reworded.replace("there are no fields", "and this route takes none");
    if message.contains("escaped value") {
        reworded += "; put a path with backslashes in single quotes";
    }
    reworded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_letter_case_matches_only_when_it_is_unique() {
        let names = ["Qty", "qty", "Größe"];
        assert_eq!(find_name("qty", names.into_iter()), Some(1));
        assert_eq!(find_name("QTY", names.into_iter()), None);
        assert_eq!(find_name("GRÖßE", names.into_iter()), Some(2));
    }
}
