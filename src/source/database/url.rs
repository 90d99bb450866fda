//! Reads parts of a connection's URL.

pub(super) fn percent_decoded(text: &str) -> std::borrow::Cow<'_, str> {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy()
}

/// The password in a setting such as `pwd=`, or else the one in `scheme://user:password@host`.
pub(super) fn password_in(url: &str) -> Option<String> {
    for setting in url.split([';', '?', '&']) {
        let Some((key, value)) = setting.split_once('=') else { continue };
        let key = key.trim().trim_start_matches("odbc:").to_lowercase();
        if key == "pwd" || key == "password" {
            return Some(value.trim_matches(['{', '}']).to_owned());
        }
    }
    let (_, after_scheme) = url.split_once("://")?;
    let (credentials, _) = after_scheme.rsplit_once('@')?;
    let (_, password) = credentials.split_once(':')?;
    Some(password.to_owned())
}
