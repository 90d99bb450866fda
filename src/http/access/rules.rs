//! Who may call each route, and what the audit calls it. A route that is not listed is for admins alone.

use axum::http::Method;

use crate::config::Ability;
use crate::live::Caller;
use crate::model::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Nothing,
    /// Any caller who is known. Their grants decide what they get.
    Identity,
    EveryRow,
    /// This much on some dataset. The handler holds them to those datasets.
    Ability(Ability),
    /// To operate the dataset in the path.
    Operating,
    /// The same, and to see all of it, since pushed rows could replace what they do not see.
    Pushing,
}

pub(super) struct Rule {
    pub need: Need,
    pub action: &'static str,
    /// Refusals are always recorded, and the scheduler records jobs.
    pub is_audited: bool,
}

impl Rule {
    pub(super) fn of(method: &Method, route: &str) -> Self {
        let quiet = |need, action| Self { need, action, is_audited: false };
        let audited = |need, action| Self { need, action, is_audited: true };
        let [editor, operator, admin] = [Ability::Edit, Ability::Operate, Ability::Admin].map(Need::Ability);
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        match (method, route.strip_prefix("/api/v1/").unwrap_or(route)) {
            ("GET", "/" | "/health" | "/ready" | "/openapi.json" | "/embed/{key}") => quiet(Need::Nothing, "read"),
            ("GET", "/auth/methods" | "/auth/login" | "/auth/callback") | ("POST", "/auth/logout") => {
                quiet(Need::Nothing, "sign_in")
            }
            ("POST", "session") => audited(Need::Identity, "sign_in"),
            ("GET", "/metrics") => quiet(Need::EveryRow, "read"),

            ("GET", "session" | "node" | "datasets" | "datasets/{key}" | "dashboards" | "events") => {
                quiet(Need::Identity, "read")
            }
            ("POST", "query" | "datasets/{key}/query" | "instantsearch") => quiet(Need::Identity, "query"),
            ("GET", "datasets/{key}/export" | "datasets/{key}/rows" | "datasets/{key}/groups") => {
                audited(Need::Identity, "export")
            }

            ("GET", "config/{kind}/{key}") => quiet(editor, "read"),
            ("PUT" | "DELETE", "config/{kind}/{key}") => audited(editor, "config"),

            ("POST", "datasets/{key}/loads") => quiet(Need::Operating, "load"),
            ("POST", "datasets/{key}/rows") => quiet(Need::Pushing, "load"),
            ("POST", "datasets/{key}/rollback") => quiet(Need::Operating, "rollback"),
            ("GET", "datasets/{key}/last-runs") => quiet(Need::Operating, "read"),
            ("PUT", "datasets/{key}/last-runs") => quiet(Need::Operating, "last_run"),
            ("PATCH", "datasets/{key}/settings") => audited(Need::Operating, "config"),

            ("GET", "plans" | "jobs" | "jobs/{id}" | "jobs/{id}/changes") => quiet(operator, "read"),
            ("POST", "plans/{key}/runs") => quiet(operator, "load"),
            ("POST", "plans/{key}/pause") => audited(operator, "pause"),
            ("POST", "plans/{key}/resume" | "jobs/{id}/resume") => audited(operator, "resume"),
            ("POST", "jobs/{id}/publish") => audited(operator, "publish"),
            ("POST", "jobs/{id}/cancel") => audited(operator, "cancel"),

            ("POST", "config/reload") => audited(admin, "config"),
            ("POST", "promote") => audited(admin, "promote"),
            ("DELETE", "datasets/{key}") => audited(admin, "drop"),
            _ => audited(admin, "administer"),
        }
    }
}

impl Need {
    pub(super) fn check(self, caller: &Caller, dataset: Option<&str>) -> Result<()> {
        let dataset = dataset.unwrap_or_default();
        let sees_all = || dataset.parse().is_ok_and(|key| caller.sees_all_of(&key));
        match self {
            Self::EveryRow if !caller.reads_every_row() => {
                bail!(Forbidden, "this covers every dataset, so it needs an admin or the read token")
            }
            Self::Ability(Ability::Admin) if !caller.is_admin() => {
                bail!(Forbidden, "this needs the admin token, or an admin's role")
            }
            Self::Ability(least) if caller.can() < least => {
                let verb = if least == Ability::Edit { "edit" } else { "operate" };
                bail!(Forbidden, "this needs the admin token, or a role that can {verb}")
            }
            Self::Operating | Self::Pushing if !caller.operates(dataset) => {
                bail!(Forbidden, "this needs the admin token, or a role that can operate `{dataset}`")
            }
            Self::Pushing if !caller.is_admin() && !sees_all() => {
                bail!(Forbidden, "pushing rows needs a role that sees all rows and attributes of `{dataset}`")
            }
            _ => Ok(()),
        }
    }
}
