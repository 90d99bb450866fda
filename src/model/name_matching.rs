//! Matches names as people type them, and suggests one where none matches.

/// The position of the exact match, else of the only match in another letter case.
pub(crate) fn find_name<'a>(wanted: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    fn lower(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_lowercase)
    }
    names.clone().position(|name| name == wanted).or_else(|| {
        let mut matches = names.enumerate().filter(|(_, name)| lower(name).eq(lower(wanted)));
        matches.next().filter(|_| matches.next().is_none()).map(|(position, _)| position)
    })
}

/// The end of a message about an unknown name: the nearest known one, or the choices.
pub(crate) fn suggest<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> String {
    const LISTED: usize = 30;
    let names: Vec<&str> = names.collect();
    let wanted: String = wanted.to_lowercase().chars().take(200).collect();
    let nearest = names
        .iter()
        .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((likeness, name)) if likeness > 0.75 => format!("; did you mean `{name}`?"),
        Some(_) => {
            let more = if names.len() > LISTED { ", …" } else { "" };
            format!("; there are: {}{more}", names[..names.len().min(LISTED)].join(", "))
        }
        None => String::new(),
    }
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into a suggestion.
pub(crate) fn with_suggestion(message: &str) -> String {
    let Some((unknown, expected)) = message.split_once("`, expected ").filter(|_| message.starts_with("unknown "))
    else {
        let counts = ["usize", "u64", "u32", "u8"].iter().fold(message.to_owned(), |message, kind| {
            message.replace(&format!("expected {kind}"), "expected a whole number, not negative and not too large")
        });
        let hint =
            if message.contains("escaped value") { "; put a path with backslashes in single quotes" } else { "" };
        return counts.replace("a sequence", "a list").replace("there are no fields", "and this route takes none")
            + hint;
    };
    let wanted = unknown.split_once('`').map_or("", |(_, name)| name);
    let unknown = unknown.replacen("unknown field", "unknown key", 1).replacen("unknown variant", "unknown value", 1);
    format!("{unknown}`{}", suggest(wanted, expected.split('`').skip(1).step_by(2)))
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
