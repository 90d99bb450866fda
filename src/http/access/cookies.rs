//! Cookies that only the nodes which share `auth.session_secret` can read or make.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::digest::{SHA256, digest};
use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::{Config, WebAddress};
use crate::model::Time;

/// A browser drops a cookie of over 4,096 bytes without a word.
const MOST_BYTES: usize = 3_900;

#[derive(Serialize, Deserialize)]
struct Contents<T> {
    /// The browser is told too, but is not relied on.
    expires: Time,
    value: T,
}

pub(super) struct Cookies<'a> {
    key: RandomizedNonceKey,
    site: &'a WebAddress,
    /// A cookie is worth nothing once the provider is another.
    issuer: &'a str,
}

impl<'a> Cookies<'a> {
    /// `None` where nobody signs on.
    pub(super) fn of(config: &'a Config) -> Option<Self> {
        let auth = config.settings.auth.as_ref()?;
        let secret = digest(&SHA256, auth.session_secret.as_ref()?.reveal().as_bytes());
        let key = RandomizedNonceKey::new(&AES_256_GCM_SIV, secret.as_ref()).ok()?;
        Some(Self { key, site: config.settings.server.public_url.as_ref()?, issuer: &auth.oidc.as_ref()?.issuer })
    }

    /// With `__Host-`, a browser takes it from no neighbouring host.
    fn full_name(&self, name: &str) -> String {
        let prefix = if self.site.is_https() && self.site.folder() == "/" { "__Host-" } else { "" };
        format!("{prefix}liveset_{name}")
    }

    fn purpose(&self, name: &str) -> Aad<String> {
        Aad::from(format!("{name} {}", self.issuer))
    }

    fn header(&self, name: &str, text: &str, seconds: u64) -> String {
        let secure = if self.site.is_https() { "; Secure" } else { "" };
        let (name, path) = (self.full_name(name), self.site.folder());
        format!("{name}={text}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
    }

    /// The value of a `Set-Cookie`. `None` if it is too large for one.
    pub(super) fn set(&self, name: &str, value: &impl Serialize, lifetime: std::time::Duration) -> Option<String> {
        let expires = Time(Time::now().0.saturating_add_unsigned(lifetime.as_micros().try_into().ok()?)).min(Time::MAX);
        let mut bytes = serde_json::to_vec(&Contents { expires, value }).ok()?;
        let nonce = self.key.seal_in_place_append_tag(self.purpose(name), &mut bytes).ok()?;
        let text = URL_SAFE_NO_PAD.encode([&nonce.as_ref()[..], &bytes].concat());
        (text.len() <= MOST_BYTES).then(|| self.header(name, &text, lifetime.as_secs()))
    }

    pub(super) fn clear(&self, name: &str) -> String {
        self.header(name, "", 0)
    }

    /// `None` if it is absent, forged or expired.
    pub(super) fn get<T: DeserializeOwned>(&self, name: &str, headers: &HeaderMap) -> Option<T> {
        let prefix = format!("{}=", self.full_name(name));
        let lists =
            headers.get_all(header::COOKIE).into_iter().flat_map(|list| list.as_bytes().split(|byte| *byte == b';'));
        lists
            .filter_map(|pair| pair.trim_ascii().strip_prefix(prefix.as_bytes()))
            .find_map(|text| self.open(name, text))
    }

    fn open<T: DeserializeOwned>(&self, name: &str, text: &[u8]) -> Option<T> {
        let mut bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (nonce, sealed) = bytes.split_at_mut_checked(NONCE_LEN)?;
        let plain =
            self.key.open_in_place(Nonce::try_assume_unique_for_key(nonce).ok()?, self.purpose(name), sealed).ok()?;
        let contents: Contents<T> = serde_json::from_slice(plain).ok()?;
        (contents.expires > Time::now()).then_some(contents.value)
    }
}
