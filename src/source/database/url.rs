//! Reads parts of a connection's URL.

pub(super) fn percent_decoded(text: &str) -> std::borrow::Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

pub(super) fn password_in(url: &str) -> Option<String> {
    let mut settings = url.split([';', '?', '&']).filter_map(|setting| setting.split_once('='));
    let named = settings
        .find(|(key, _)| ["pwd", "password"].contains(&key.trim().trim_start_matches("odbc:").to_lowercase().as_str()));
    let in_front = || Some(url.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1);
    named.map(|(_, password)| password.trim_matches(['{', '}'])).or_else(in_front).map(str::to_owned)
}
