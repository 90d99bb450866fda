//! The proxy that the environment names for a request.

use ureq::Proxy;
use ureq::http::Uri;

/// ureq takes the first proxy variable that is set, whatever the URL. `HTTPS_PROXY` is not meant for plain HTTP.
pub(crate) fn proxy_for(url: &str) -> Option<Proxy> {
    let uri: Uri = url.parse().ok()?;
    let any_proxy = Proxy::try_from_env()?;
    if any_proxy.is_no_proxy(&uri) {
        return None;
    }
    if uri.scheme_str() == Some("https") {
        return Some(any_proxy);
    }
    for variable in ["ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy"] {
        if let Ok(address) = std::env::var(variable)
            && let Ok(proxy) = Proxy::new(&address)
        {
            return Some(proxy);
        }
    }
    None
}
