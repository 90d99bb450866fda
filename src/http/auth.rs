//! Tells who is calling, from a token in `Authorization`.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::App;
use crate::config::Auth;
use crate::live::Caller;
use crate::load::Submitter;
use crate::model::query::Filter;
use crate::model::{Error, Result};

const NAME_CHARS: usize = 200;
/// How far the clock of whoever signs a token may be ahead of ours.
const CLOCK_SKEW_SECONDS: f64 = 60.0;

#[derive(Deserialize)]
struct Claims {
    #[serde(default)]
    datasets: BTreeMap<String, Filter>,
    exp: Option<f64>,
    nbf: Option<f64>,
}

struct Credentials {
    token: String,
    /// If the token came as the password of Basic authentication.
    user: Option<String>,
}

fn credentials(headers: &HeaderMap) -> Option<Credentials> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
        let (user, token) = pair.split_once(':')?;
        return Some(Credentials { token: token.to_owned(), user: Some(user.to_owned()) });
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| Credentials { token: value.trim().to_owned(), user: None })
}

/// As jobs record it. A user's name that is the token itself is left out.
fn admin_name(user: Option<&str>, token: &str) -> Arc<str> {
    let letters = user.unwrap_or_default().chars().filter(|letter| !letter.is_control());
    let user: String = letters.take(NAME_CHARS).collect();
    if user.is_empty() || user == token { "admin".into() } else { format!("admin ({user})").into() }
}

fn identify(auth: &Auth, headers: &HeaderMap) -> Result<Caller> {
    let Some(Credentials { token, user }) = credentials(headers) else {
        bail!(Unauthorized, "send a token as `Authorization: Bearer TOKEN`, or as the password of Basic");
    };
    // Both are compared, in constant time, before either result is used.
    let [is_admin, is_reader] = [&auth.admin_token, &auth.read_token]
        .map(|known| known.as_ref().is_some_and(|known| known.reveal().as_bytes().ct_eq(token.as_bytes()).into()));
    if is_admin {
        return Ok(Caller::Admin(admin_name(user.as_deref(), &token)));
    }
    if is_reader {
        return Ok(Caller::Reader);
    }
    let claims = signed_claims(auth, &token)?;
    check_times(&claims)?;
    Ok(Caller::Limited(Arc::new(claims.datasets)))
}

/// The claims of a JWT that our secret signed for our audience.
fn signed_claims(auth: &Auth, token: &str) -> Result<Claims> {
    let invalid = || fault!(Unauthorized, "the token is not valid");
    let key = DecodingKey::from_secret(auth.jwt_secret.as_ref().ok_or_else(invalid)?.reveal().as_bytes())
        .map_err(|_| invalid())?;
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
            _ => invalid(),
        }),
    }
}

fn check_times(claims: &Claims) -> Result<()> {
    let now = jsonwebtoken::get_current_timestamp() as f64;
    let Some(expiry) = claims.exp else { bail!(Unauthorized, "the token has no `exp` claim") };
    if expiry < now {
        bail!(Unauthorized, "the token has expired");
    }
    if claims.nbf.is_some_and(|start| start > now + CLOCK_SKEW_SECONDS) {
        bail!(Unauthorized, "the token is not valid yet: its `nbf` is in the future");
    }
    Ok(())
}

impl App {
    pub(super) fn caller(&self, headers: &HeaderMap) -> Result<Caller> {
        match &self.service.live.config().settings.auth {
            _ if self.in_process => Ok(Caller::Admin("command line".into())),
            None => Ok(Caller::Admin("local".into())),
            Some(auth) => identify(auth, headers),
        }
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        app.caller(&parts.headers)
    }
}

/// A caller who may start jobs and see them.
pub(super) struct Admin {
    name: Arc<str>,
    /// The `Idempotency-Key`, which holds for one route.
    idempotency_key: Option<String>,
}

impl Admin {
    pub(super) fn submitter(&self) -> Submitter<'_> {
        Submitter { name: &self.name, idempotency_key: self.idempotency_key.as_deref() }
    }

    pub(super) fn caller(&self) -> Caller {
        Caller::Admin(self.name.clone())
    }
}

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let Caller::Admin(name) = app.caller(&parts.headers)? else { bail!(Forbidden, "this needs the admin token") };
        let key = parts
            .headers
            .get("idempotency-key")
            .filter(|key| !key.is_empty())
            .map(|key| String::from_utf8_lossy(key.as_bytes()));
        if key.as_ref().is_some_and(|key| key.len() > NAME_CHARS) {
            bail!(LimitExceeded, "an Idempotency-Key may have up to {NAME_CHARS} bytes");
        }
        Ok(Self { name, idempotency_key: key.map(|key| format!("{} {key}", parts.uri.path())) })
    }
}
