//! Tells who is calling, from a token or a cookie. Roles are looked up anew each time, so a new config holds at once.

use axum::http::HeaderMap;

use super::provider::Provider;
use super::sessions::{Sessions, name_in};
use super::tokens::{check_times, credentials};
use crate::config::{Auth, Claims, Config};
use crate::live::Caller;
use crate::load::Process;
use crate::model::{Result, parse_json, suggest};

#[derive(Clone)]
pub(in crate::http) struct Identity {
    pub caller: Caller,
    /// The role that an admin asked to be treated as.
    pub as_role: Option<String>,
}

/// What a server remembers in order to know its callers.
pub(in crate::http) struct SignOn {
    /// A command's requests come from its own command line, which could read the files anyway.
    process: Process,
    pub(super) provider: Provider,
    pub(super) sessions: Sessions,
}

impl SignOn {
    pub(in crate::http) fn new(process: Process) -> Self {
        Self { process, provider: Provider::default(), sessions: Sessions::default() }
    }
}

pub(in crate::http) fn identify(sign_on: &SignOn, config: &Config, headers: &HeaderMap) -> Result<Identity> {
    let (caller, auth) = match &config.settings.auth {
        _ if sign_on.process == Process::Command => (Caller::admin("command line"), None),
        None => (Caller::admin("local"), None),
        Some(auth) => (authenticate(sign_on, auth, config, headers)?, Some(auth)),
    };
    let Some(role) = headers.get("liveset-role") else { return Ok(Identity { caller, as_role: None }) };
    if !caller.is_admin() {
        bail!(Forbidden, "only an admin may send Liveset-Role");
    }
    let role = percent_encoding::percent_decode(role.as_bytes()).decode_utf8_lossy().into_owned();
    let known = || auth.into_iter().flat_map(|auth| auth.roles.keys()).map(String::as_str);
    if !known().any(|name| name == role) {
        bail!(InvalidRequest, "Liveset-Role: there is no role `{role}`{}", suggest(&role, known()));
    }
    let claims = headers.get("liveset-claims").map_or(&b""[..], |claims| claims.as_bytes());
    let claims: Claims = parse_json(claims).map_err(|error| error.without_path().at("Liveset-Claims"))?;
    let caller =
        Caller::with_roles(caller.name(), [role.as_str()].into_iter(), &claims, config).also_without(caller.hidden());
    Ok(Identity { caller, as_role: Some(role) })
}

fn authenticate(sign_on: &SignOn, auth: &Auth, config: &Config, headers: &HeaderMap) -> Result<Caller> {
    let Some(credentials) = credentials(headers) else {
        return match sign_on.sessions.of_request(config, headers) {
            Some(session) => Ok(member(auth, &session.claims, config)),
            None => bail!(Unauthorized, "send a token as `Authorization: Bearer TOKEN`, or as the password of Basic"),
        };
    };
    if let Some(caller) = credentials.as_fixed_token(auth) {
        return Ok(caller);
    }
    if let Some(oidc) = auth.oidc.as_ref().filter(|_| credentials.is_signed_with_a_key_pair()) {
        let audience = auth.jwt_audience.as_ref().unwrap_or(&oidc.client_id);
        let claims = sign_on.provider.bearer_claims(oidc, audience, &credentials.token)?;
        check_times(&claims)?;
        return Ok(member(auth, &claims, config));
    }
    credentials.as_our_jwt(auth, config)
}

/// Someone whom the provider vouches for has the roles of their groups.
fn member(auth: &Auth, claims: &Claims, config: &Config) -> Caller {
    let groups = auth.oidc.as_ref().map(|oidc| claims.texts(&oidc.groups_claim)).unwrap_or_default();
    Caller::with_roles(&name_in(claims), auth.roles_of_groups(&groups), claims, config)
}
