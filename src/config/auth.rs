//! `[auth]`: tokens, sign-on and roles.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::claims::{self, Claims};
use super::values::{Secret, Span, WebAddress};
use crate::model::filter::Condition;
use crate::model::query::Filter;
use crate::model::{DatasetKey, OneOrMany, Result};

/// In a role's `datasets`: every dataset that it does not name.
pub(crate) const EVERY_DATASET: &str = "*";
const LEAST_SECRET_CHARS: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Auth {
    pub admin_token: Option<Secret>,
    pub read_token: Option<Secret>,
    pub jwt_secret: Option<Secret>,
    /// What a JWT's `aud` must hold.
    pub jwt_audience: Option<String>,
    /// Encrypts the cookies of those who have signed on.
    pub session_secret: Option<Secret>,
    #[serde(default = "Auth::default_session_lifetime")]
    pub session_lifetime: Span,
    pub oidc: Option<Oidc>,
    #[serde(default)]
    pub roles: BTreeMap<String, Role>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Oidc {
    pub issuer: String,
    pub client_id: String,
    /// Absent for a public client.
    pub client_secret: Option<Secret>,
    #[serde(default = "Oidc::default_groups_claim")]
    pub groups_claim: String,
    /// Besides `openid`. Absent: the usual ones that the provider lists.
    pub scopes: Option<Vec<String>>,
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ability {
    #[default]
    Read,
    /// Change dashboards.
    Edit,
    /// Start and steer jobs, and change toggles.
    Operate,
    Admin,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Role {
    /// The provider's groups whose members have it.
    #[serde(default)]
    pub groups: OneOrMany,
    #[serde(default)]
    pub can: Ability,
    #[serde(default)]
    pub datasets: BTreeMap<String, RoleGrant>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoleGrant {
    /// `{ claim = NAME }` may stand for any value in it.
    #[serde(default)]
    pub filter: Filter,
    #[serde(default)]
    pub hide: OneOrMany,
}

impl Auth {
    /// Equal on two nodes that have the same roles, however their files order them.
    pub(crate) fn digest_of_roles(&self) -> u64 {
        let mut roles = serde_json::json!(self.roles);
        roles.sort_all_objects();
        xxhash_rust::xxh3::xxh3_64(roles.to_string().as_bytes())
    }
}

impl Oidc {
    fn default_groups_claim() -> String {
        "groups".to_owned()
    }
}

impl Auth {
    fn default_session_lifetime() -> Span {
        Span::seconds(12 * 3_600)
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.admin_token.is_none() && self.read_token.is_none() && self.jwt_secret.is_none() && self.oidc.is_none() {
            bail!(InvalidConfig, "[auth] needs admin_token, read_token, jwt_secret or [auth.oidc]");
        }
        if let Some(oidc) = &self.oidc {
            if self.session_secret.as_ref().is_none_or(|secret| secret.reveal().len() < LEAST_SECRET_CHARS) {
                bail!(
                    InvalidConfig,
                    "[auth.oidc] needs auth.session_secret, of at least {LEAST_SECRET_CHARS} random characters"
                );
            }
            let issuer = WebAddress::try_from(oidc.issuer.clone()).map_err(|error| error.at("auth.oidc.issuer"))?;
            if !issuer.is_private() {
                bail!(InvalidConfig, "auth.oidc.issuer must start with https://, unless it is on loopback");
            }
        }
        for (name, role) in &self.roles {
            for (dataset, grant) in &role.datasets {
                grant
                    .validate(role, dataset)
                    .map_err(|error| error.at(format_args!("auth.roles.{name}.datasets.{dataset}")))?;
            }
        }
        Ok(())
    }

    /// The names of the roles that members of these groups have.
    pub(crate) fn roles_of_groups<'a>(&'a self, groups: &'a [String]) -> impl Iterator<Item = &'a str> {
        let is_theirs = |role: &Role| role.groups.0.iter().any(|group| groups.contains(group));
        self.roles.iter().filter(move |(_, role)| is_theirs(role)).map(|(name, _)| name.as_str())
    }
}

impl Role {
    pub(crate) fn grant(&self, dataset: &str) -> Option<&RoleGrant> {
        self.datasets.get(dataset).or_else(|| self.datasets.get(EVERY_DATASET))
    }

    /// Those that its filters read.
    pub(crate) fn claim_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.datasets.values().flat_map(|grant| claims::named_in(&grant.filter)).collect();
        names.sort();
        names.dedup();
        names
    }

    /// A value for each of those, by which its filters can be checked.
    pub(crate) fn example_claims(&self) -> Claims {
        Claims(self.claim_names().into_iter().map(|name| (name, "0".into())).collect())
    }
}

impl RoleGrant {
    fn validate(&self, role: &Role, dataset: &str) -> Result<()> {
        if dataset != EVERY_DATASET {
            dataset.parse::<DatasetKey>()?;
        }
        if role.can == Ability::Admin && !self.filter.is_empty() {
            bail!(InvalidConfig, "an admin sees every row, so this role can have no `filter`");
        }
        Condition::parse(&role.example_claims().fill(&self.filter).unwrap_or_default()).map(drop)
    }
}
