//! Someone who has signed on. The cookie holds what the provider said of them, so any node knows them, even while the
//! provider is down.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::cookies::Cookies;
use super::tokens::printable_name;
use crate::config::{Auth, Claims, Config};
use crate::model::{Result, Time};

const COOKIE: &str = "session";
/// The first that someone has is their name.
const NAMING_CLAIMS: [&str; 3] = ["email", "preferred_username", "sub"];

#[derive(Serialize, Deserialize)]
pub(super) struct Session {
    id: String,
    pub claims: Claims,
}

pub(super) fn name_in(claims: &Claims) -> String {
    printable_name(NAMING_CLAIMS.iter().find_map(|name| claims.text(name)).unwrap_or_default())
}

/// Those that were signed out on this node, and when, so that a copy of the cookie is of no use here.
#[derive(Default)]
pub(super) struct Sessions(Mutex<BTreeMap<String, Time>>);

impl Sessions {
    pub(super) fn of_request(&self, config: &Config, headers: &HeaderMap) -> Option<Session> {
        let session: Session = Cookies::of(config)?.get(COOKIE, headers)?;
        (!self.0.lock().contains_key(&session.id)).then_some(session)
    }

    /// Gives its `Set-Cookie`. All claims are kept if they fit, since a later config may read others.
    pub(super) fn start(cookies: &Cookies, auth: &Auth, claims: &Claims) -> Result<String> {
        let id = openidconnect::CsrfToken::new_random().into_secret();
        let cookie_with = |claims| cookies.set(COOKIE, &Session { id: id.clone(), claims }, auth.session_lifetime.0);
        match cookie_with(claims.clone()).or_else(|| cookie_with(those_in_use(auth, claims))) {
            Some(cookie) => Ok(cookie),
            None => bail!(LimitExceeded, "the groups and claims that your roles read are too many for a cookie"),
        }
    }

    /// Gives the `Set-Cookie` that removes it.
    pub(super) fn end(&self, session: Option<Session>, cookies: &Cookies, auth: &Auth) -> String {
        let mut ended = self.0.lock();
        ended.retain(|_, at| *at > Time::now().minus(auth.session_lifetime.0));
        if let Some(session) = session {
            ended.insert(session.id, Time::now());
        }
        cookies.clear(COOKIE)
    }
}

/// The names, the groups that have a role, and what those roles read.
fn those_in_use(auth: &Auth, claims: &Claims) -> Claims {
    let groups_claim = auth.oidc.as_ref().map_or("", |oidc| &oidc.groups_claim);
    let mut groups = claims.texts(groups_claim);
    groups.retain(|group| auth.roles.values().any(|role| role.groups.0.contains(group)));
    let mut kept = Claims::default();
    kept.0.insert(groups_claim.to_owned(), Json::from(groups.clone()));
    let read = auth.roles_of_groups(&groups).flat_map(|role| auth.roles[role].claim_names());
    for name in read.chain(NAMING_CLAIMS.map(str::to_owned)) {
        if let Some(value) = claims.get(&name) {
            kept.0.insert(name, value.clone());
        }
    }
    kept
}
