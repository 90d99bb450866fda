//! The tokens that Liveset itself can check: its two fixed ones, and JWTs that its secret signed.

use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value as Json;
use subtle::ConstantTimeEq;

use crate::config::{Auth, Claims, Config};
use crate::live::Caller;
use crate::model::{Error, Result};

const NAME_CHARS: usize = 200;
/// How far the clock of whoever signs a token may be ahead of ours.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

pub(super) struct Credentials {
    pub token: String,
    /// If the token came as the password of Basic authentication.
    user: Option<String>,
}

pub(super) fn credentials(headers: &HeaderMap) -> Option<Credentials> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
        let (user, token) = pair.split_once(':')?;
        return Some(Credentials { token: token.to_owned(), user: Some(user.to_owned()) });
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| Credentials { token: value.trim().to_owned(), user: None })
}

/// A name that came from outside, as it may be recorded.
pub(super) fn printable_name(name: &str) -> String {
    name.chars().filter(|letter| !letter.is_control()).take(NAME_CHARS).collect()
}

pub(super) fn invalid_token() -> Error {
    fault!(Unauthorized, "the token is not valid")
}

impl Credentials {
    /// The caller, if this is the admin token or the read token.
    pub(super) fn as_fixed_token(&self, auth: &Auth) -> Option<Caller> {
        // Both are compared, in constant time, before either result is used.
        let [is_admin, is_reader] = [&auth.admin_token, &auth.read_token].map(|known| {
            known.as_ref().is_some_and(|known| known.reveal().as_bytes().ct_eq(self.token.as_bytes()).into())
        });
        // A user's name that is the token itself is left out.
        let user = self.user.as_deref().filter(|user| *user != self.token).map(printable_name).unwrap_or_default();
        let named = |kind: &str| if user.is_empty() { kind.to_owned() } else { format!("{kind} ({user})") };
        if is_admin {
            Some(Caller::admin(&named("admin")))
        } else {
            is_reader.then(|| Caller::reader(&named("reader")))
        }
    }

    /// Whether it is a JWT that only a provider's keys can check.
    pub(super) fn is_signed_with_a_key_pair(&self) -> bool {
        jsonwebtoken::decode_header(&self.token).is_ok_and(|header| header.alg != Algorithm::HS256)
    }

    /// `datasets` gives filters of its own. Without it, `roles` names those of the config.
    pub(super) fn as_our_jwt(&self, auth: &Auth, config: &Config) -> Result<Caller> {
        let mut claims = signed_claims(auth, &self.token)?;
        check_times(&claims)?;
        let name = printable_name(claims.text("sub").unwrap_or("token"));
        if let Some(datasets) = claims.0.remove("datasets") {
            return Ok(Caller::with_filters(&name, serde_json::from_value(datasets).map_err(|_| invalid_token())?));
        }
        Ok(Caller::with_roles(&name, claims.texts("roles").iter().map(String::as_str), &claims, config))
    }
}

/// The claims of a JWT that our secret signed for our audience.
fn signed_claims(auth: &Auth, token: &str) -> Result<Claims> {
    let secret = auth.jwt_secret.as_ref().ok_or_else(invalid_token)?;
    let key = DecodingKey::from_secret(secret.reveal().as_bytes()).map_err(|_| invalid_token())?;
    let mut validation = Validation::new(Algorithm::HS256);
    // The library cannot read a fractional time under serde_json's `arbitrary_precision`, so `check_times` does.
    validation.validate_exp = false;
    validation.required_spec_claims.clear();
    validation.validate_aud = auth.jwt_audience.is_some();
    if let Some(audience) = &auth.jwt_audience {
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["aud"]);
    }
    match jsonwebtoken::decode::<Claims>(token, &key, &validation) {
        Ok(decoded) => Ok(decoded.claims),
        Err(error) => Err(match error.kind() {
            ErrorKind::InvalidAudience => fault!(Unauthorized, "the token's `aud` is not `auth.jwt_audience`"),
            ErrorKind::MissingRequiredClaim(claim) => fault!(Unauthorized, "the token has no `{claim}` claim"),
            _ => invalid_token(),
        }),
    }
}

pub(super) fn check_times(claims: &Claims) -> Result<()> {
    let time = |name| match claims.get(name) {
        None | Some(Json::Null) => Ok(None),
        Some(value) => value.as_f64().map(Some).ok_or_else(invalid_token),
    };
    let now = jsonwebtoken::get_current_timestamp() as f64;
    let Some(expiry) = time("exp")? else { bail!(Unauthorized, "the token has no `exp` claim") };
    if expiry < now {
        bail!(Unauthorized, "the token has expired");
    }
    if time("nbf")?.is_some_and(|start| start > now + CLOCK_SKEW_SECONDS) {
        bail!(Unauthorized, "the token is not valid yet: its `nbf` is in the future");
    }
    Ok(())
}
