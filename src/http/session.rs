//! What the caller may do.

use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::access::Identity;
use super::{State, json};
use crate::config::Ability;

#[derive(Serialize, ToSchema)]
struct Session<'a> {
    /// `admin` or `reader`.
    role: &'static str,
    /// The most that they may do on any dataset.
    can: Ability,
    /// As jobs and the audit record it.
    name: &'a str,
    /// Whether tokens are needed.
    auth: bool,
    version: &'static str,
    /// For an admin: those that `Liveset-Role` may name.
    roles: Vec<Role<'a>>,
}

#[derive(Serialize, ToSchema)]
struct Role<'a> {
    name: &'a str,
    /// Those that its filters read, which `Liveset-Claims` may give.
    claims: Vec<String>,
}

/// Tell what the caller's token allows.
#[utoipa::path(get, path = "/session", operation_id = "session", responses((status = 200, body = Session)))]
pub(super) async fn show(app: State, Identity { caller, .. }: Identity) -> Response {
    let config = app.service.live.config();
    let mut roles = Vec::new();
    if caller.is_admin()
        && let Some(auth) = &config.settings.auth
    {
        for (name, role) in &auth.roles {
            roles.push(Role { name, claims: role.claim_names() });
        }
    }
    json(&Session {
        role: if caller.is_admin() { "admin" } else { "reader" },
        can: caller.can(),
        name: caller.name(),
        auth: config.settings.auth.is_some(),
        version: env!("CARGO_PKG_VERSION"),
        roles,
    })
}

/// The same, and record in the audit that someone has signed in with a token.
#[utoipa::path(post, path = "/session", responses((status = 200, body = Session)))]
pub(super) async fn sign_in(app: State, identity: Identity) -> Response {
    show(app, identity).await
}
