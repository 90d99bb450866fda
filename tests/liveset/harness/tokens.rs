//! An `[auth]` section, and the `Authorization` headers of its callers.

use super::{Value, json};

pub const AUTH: &str = "[auth]\nadmin_token = 'admin'\nread_token = 'read'\njwt_secret = 'secret'";

pub fn jwt(secret: &str, claims: Value) -> String {
    let key = jsonwebtoken::EncodingKey::from_secret(secret.as_bytes()).unwrap();
    format!("Bearer {}", jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap())
}

pub fn granted(datasets: Value) -> String {
    jwt("secret", json!({"exp": 4_000_000_000_u64, "datasets": datasets}))
}

/// A token of someone with these roles and claims.
pub fn member(roles: Value, mut claims: Value) -> String {
    claims["exp"] = json!(4_000_000_000_u64);
    claims["roles"] = roles;
    jwt("secret", claims)
}
