//! The routes by which a browser signs on and out.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use utoipa::{IntoParams, ToSchema};

use super::cookies::Cookies;
use super::provider::Attempt;
use super::sessions::{Sessions, name_in};
use super::tokens::printable_name;
use crate::config::{Auth, Claims, Config, Oidc, WebAddress};
use crate::http::extract::Params;
use crate::http::{App, State, blocking, json};
use crate::live::AuditEntry;
use crate::model::{Error, Result};

const TIME_TO_SIGN_IN: Duration = Duration::from_secs(900);

/// The parts of a config that signing on needs.
struct Setup<'a> {
    auth: &'a Auth,
    oidc: &'a Oidc,
    site: &'a WebAddress,
    cookies: Cookies<'a>,
}

impl<'a> Setup<'a> {
    fn of(config: &'a Config) -> Result<Self> {
        let find = || {
            let auth = config.settings.auth.as_ref()?;
            Some(Self {
                auth,
                oidc: auth.oidc.as_ref()?,
                site: config.settings.server.public_url.as_ref()?,
                cookies: Cookies::of(config)?,
            })
        };
        find().ok_or_else(|| fault!(NotFound, "this server has no [auth.oidc]"))
    }

    fn callback(&self) -> String {
        self.site.join("auth/callback")
    }
}

#[derive(Serialize, Deserialize)]
struct Pending {
    attempt: Attempt,
    return_to: String,
}

/// Each attempt has a cookie of its own, since several tabs may sign in at once.
fn cookie_of(state: &str) -> String {
    format!("login_{:08x}", xxhash_rust::xxh3::xxh3_64(state.as_bytes()) as u32)
}

fn redirect(location: &str, cookies: Vec<String>) -> Response {
    let cookies = AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie)));
    (StatusCode::SEE_OTHER, [(header::LOCATION, location)], cookies).into_response()
}

/// A person reads these answers, so they are plain text.
fn explained(error: &Error, config: &Config) -> Response {
    let site = config.settings.server.public_url.as_ref().map(|site| format!("\n\nTry again at {}", site.join("")));
    let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::BAD_REQUEST);
    // A browser would answer 401 with a prompt for a password.
    let status = if status == StatusCode::UNAUTHORIZED { StatusCode::FORBIDDEN } else { status };
    (status, format!("Signing in failed: {error}.{}\n", site.unwrap_or_default())).into_response()
}

#[derive(Serialize, ToSchema)]
struct Methods {
    /// Whether `/auth/login` leads to a provider.
    sign_on: bool,
}

/// Tell how people sign in.
#[utoipa::path(get, path = "/auth/methods", security(()), responses((status = 200, body = Methods)))]
pub(in crate::http) async fn methods(app: State) -> Response {
    json(&Methods { sign_on: Setup::of(&app.service.live.config()).is_ok() })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct Login {
    /// The view of the console to come back to, such as `#/dashboards/payables`.
    #[serde(default)]
    return_to: String,
}

/// Send a browser to the provider.
#[utoipa::path(get, path = "/auth/login", security(()), params(Login), responses((status = 303)))]
pub(in crate::http) async fn login(app: State, Params(login): Params<Login>) -> Response {
    let config = app.service.live.config();
    begin(&app, &config, login.return_to).unwrap_or_else(|error| explained(&error, &config))
}

fn begin(app: &App, config: &Config, return_to: String) -> Result<Response> {
    let setup = Setup::of(config)?;
    if !return_to.is_empty() && !return_to.starts_with("#/") {
        bail!(InvalidRequest, "`return_to` must be a view of the console, which starts with `#/`");
    }
    let (location, attempt) = app.sign_on.provider.begin(setup.oidc, setup.callback())?;
    let name = cookie_of(attempt.state.secret());
    let mut pending = Pending { attempt, return_to };
    let cookie = setup.cookies.set(&name, &pending, TIME_TO_SIGN_IN).or_else(|| {
        // An address with a very long selection loses that, and keeps its page.
        pending.return_to = pending.return_to.split('?').next().unwrap_or_default().chars().take(300).collect();
        setup.cookies.set(&name, &pending, TIME_TO_SIGN_IN)
    });
    Ok(redirect(&location, cookie.into_iter().collect()))
}

/// Providers add parameters of their own.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub(in crate::http) struct Returned {
    state: String,
    code: String,
    error: Option<String>,
}

/// Take a browser back from the provider, and start its session.
#[utoipa::path(get, path = "/auth/callback", security(()), params(Returned), responses((status = 303)))]
pub(in crate::http) async fn callback(app: State, Params(returned): Params<Returned>, headers: HeaderMap) -> Response {
    let config = app.service.live.config();
    let finished = blocking(|| finish(&app, &config, returned, &headers));
    let entry = AuditEntry { action: "sign_in", outcome: "ok", ..AuditEntry::default() };
    match finished {
        Ok((claims, response)) => {
            AuditEntry { who: Some(&name_in(&claims)), ..entry }.record(&config);
            response
        }
        Err(error) => {
            AuditEntry { outcome: "refused", error: Some(error.code), ..entry }.record(&config);
            explained(&error, &config)
        }
    }
}

fn finish(app: &App, config: &Config, returned: Returned, headers: &HeaderMap) -> Result<(Claims, Response)> {
    let setup = Setup::of(config)?;
    let name = cookie_of(&returned.state);
    let is_its_own =
        |pending: &Pending| pending.attempt.state.secret().as_bytes().ct_eq(returned.state.as_bytes()).into();
    let Some(Pending { attempt, return_to }) = setup.cookies.get(&name, headers).filter(is_its_own) else {
        bail!(
            Unauthorized,
            "this browser did not begin this sign-in, has finished it already, or took over 15 minutes"
        );
    };
    if let Some(error) = returned.error {
        bail!(Unauthorized, "the provider answered `{}`", printable_name(&error));
    }
    let mut wanted: Vec<String> = setup.auth.roles.values().flat_map(|role| role.claim_names()).collect();
    wanted.extend([setup.oidc.groups_claim.clone(), "email".to_owned()]);
    let claims = app.sign_on.provider.finish(setup.oidc, setup.callback(), returned.code, attempt, &wanted)?;
    let cookies = vec![Sessions::start(&setup.cookies, setup.auth, &claims)?, setup.cookies.clear(&name)];
    let view = utf8_percent_encode(&return_to, CONTROLS).to_string();
    Ok((claims, redirect(&setup.site.join(&view), cookies)))
}

/// End a browser's session.
#[utoipa::path(post, path = "/auth/logout", security(()), responses((status = 204)))]
pub(in crate::http) async fn logout(app: State, headers: HeaderMap) -> Response {
    let config = app.service.live.config();
    let Ok(setup) = Setup::of(&config) else { return StatusCode::NO_CONTENT.into_response() };
    let session = app.sign_on.sessions.of_request(&config, &headers);
    if let Some(session) = &session {
        AuditEntry { who: Some(&name_in(&session.claims)), action: "sign_out", outcome: "ok", ..AuditEntry::default() }
            .record(&config);
    }
    let cookie = app.sign_on.sessions.end(session, &setup.cookies, setup.auth);
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
}
