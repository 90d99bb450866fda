//! The OpenID Connect provider: its keys, the code flow, and its tokens. It is first asked when someone needs it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreIdToken, CoreIdTokenVerifier,
    CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope, TokenResponse,
};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::tokens::invalid_token;
use crate::config::{Claims, Oidc, https_trust, proxy_for};
use crate::model::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(5);
/// After this, keys are read again, so that one which the provider has withdrawn stops counting.
const KEYS_LAST: Duration = Duration::from_secs(600);
/// Anyone can send a token with an unknown key, and must not thereby flood the provider.
const LEAST_PAUSE: Duration = Duration::from_secs(2);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// What a browser holds from leaving for the provider until it returns.
#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    pub state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

#[derive(Default)]
pub(super) struct Provider {
    /// Its endpoints and keys as they were last read, and when.
    known: RwLock<Option<(Arc<CoreProviderMetadata>, Instant)>>,
    /// When the last reading ended. It is held during one.
    last_asked: Mutex<Option<Instant>>,
}

fn send(request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
    let agent = ureq::Agent::config_builder()
        .timeout_global(Some(TIMEOUT))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy_for(&request.uri().to_string()))
        .tls_config(https_trust(None).unwrap_or_default())
        .build()
        .new_agent();
    let (head, body) = request.into_parts();
    let response = if body.is_empty() {
        agent.run(ureq::http::Request::from_parts(head, ()))
    } else {
        agent.run(ureq::http::Request::from_parts(head, body))
    };
    let (head, mut body) = response?.into_parts();
    Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
}

/// The library's own message says little without its causes.
fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn unavailable(error: &dyn std::error::Error) -> Error {
    fault!(ProviderUnavailable, "the provider of sign-on cannot be used: {}", with_causes(error))
}

impl Provider {
    fn known(&self, oidc: &Oidc) -> Option<(Arc<CoreProviderMetadata>, Instant)> {
        self.known.read().clone().filter(|(metadata, _)| metadata.issuer().as_str() == oidc.issuer)
    }

    fn discover(&self, oidc: &Oidc) -> Result<Arc<CoreProviderMetadata>> {
        let issuer = IssuerUrl::new(oidc.issuer.clone()).map_err(|error| unavailable(&error))?;
        let discovered = tokio::task::block_in_place(|| CoreProviderMetadata::discover(&issuer, &send));
        let metadata = Arc::new(discovered.map_err(|error| unavailable(&error))?);
        *self.known.write() = Some((metadata.clone(), Instant::now()));
        Ok(metadata)
    }

    /// Reads the keys again, unless that has just been tried. If it fails, those that are known stay.
    fn refresh(&self, oidc: &Oidc, last_asked: &mut Option<Instant>) {
        if last_asked.is_none_or(|at| at.elapsed() > LEAST_PAUSE) {
            if let Err(error) = self.discover(oidc) {
                tracing::warn!("{error}");
            }
            *last_asked = Some(Instant::now());
        }
    }

    /// Waits for a reading that is under way.
    fn newest(&self, oidc: &Oidc) -> Result<Arc<CoreProviderMetadata>> {
        tokio::task::block_in_place(|| self.refresh(oidc, &mut self.last_asked.lock()));
        let known = self.known(oidc).map(|(metadata, _)| metadata);
        known.ok_or_else(|| {
            fault!(ProviderUnavailable, "the provider of sign-on cannot be reached; the server's log says why")
        })
    }

    /// The claims of an access token that the provider signed for this audience.
    pub(super) fn bearer_claims(&self, oidc: &Oidc, audience: &str, token: &str) -> Result<Claims> {
        let token: CoreIdToken = token.parse().map_err(|_| invalid_token())?;
        let any_nonce = |_: Option<&Nonce>| Ok(());
        // One request renews old keys, while the others go on with them.
        if self.known(oidc).is_some_and(|(_, read)| read.elapsed() > KEYS_LAST)
            && let Some(mut last_asked) = self.last_asked.try_lock()
            && last_asked.is_none_or(|at| at.elapsed() > KEYS_LAST / 10)
        {
            self.refresh(oidc, &mut last_asked);
        }
        let verified = match self.known(oidc).map(|(metadata, _)| verify(&metadata, audience, &token, any_nonce)) {
            None | Some(Err(ClaimsVerificationError::SignatureVerification(_))) => {
                verify(&*self.newest(oidc)?, audience, &token, any_nonce)
            }
            Some(verified) => verified,
        };
        verified.map_err(refusal)
    }

    /// Where the browser is to go.
    pub(super) fn begin(&self, oidc: &Oidc, callback: String) -> Result<(String, Attempt)> {
        let metadata = self.newest(oidc)?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = client(&metadata, oidc, callback)?
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(scopes(&metadata, oidc))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url.into(), Attempt { state, nonce, verifier }))
    }

    /// Trades the code for what the provider says of the person. `wanted` are the claims that the config reads.
    pub(super) fn finish(
        &self,
        oidc: &Oidc,
        callback: String,
        code: String,
        attempt: Attempt,
        wanted: &[String],
    ) -> Result<Claims> {
        // The keys may have been rotated a moment ago.
        let metadata = self.discover(oidc)?;
        let client = client(&metadata, oidc, callback)?;
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(|error| unavailable(&error))?;
        let tokens = match exchange.set_pkce_verifier(attempt.verifier).request(&send) {
            Ok(tokens) => tokens,
            Err(RequestTokenError::ServerResponse(answer)) => {
                bail!(Unauthorized, "the provider refused the code: {answer}")
            }
            Err(error) => return Err(unavailable(&error)),
        };
        let id_token = tokens.id_token().ok_or_else(|| fault!(Unauthorized, "the provider gave no ID token"))?;
        let mut claims = verify(&metadata, &oidc.client_id, id_token, &attempt.nonce).map_err(refusal)?;
        if claims.text("azp").is_some_and(|party| party != oidc.client_id) {
            bail!(Unauthorized, "the ID token was issued to another client");
        }
        // Many providers keep all but the subject out of the ID token.
        if wanted.iter().any(|name| claims.get(name).is_none()) {
            match user_info(&metadata, tokens.access_token().secret()) {
                Ok(more) if more.text("sub") == claims.text("sub") => {
                    claims.0 = more.0.into_iter().chain(claims.0).collect()
                }
                // A group that is missed could be one whose role hides something.
                Err(error) if claims.get(&oidc.groups_claim).is_none() => return Err(error),
                _ => {}
            }
        }
        Ok(claims)
    }
}

fn client(metadata: &CoreProviderMetadata, oidc: &Oidc, callback: String) -> Result<Client> {
    let secret = oidc.client_secret.as_ref().map(|secret| ClientSecret::new(secret.reveal().to_owned()));
    let methods = metadata.token_endpoint_auth_methods_supported();
    let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
    Ok(CoreClient::from_provider_metadata(metadata.clone(), ClientId::new(oidc.client_id.clone()), secret)
        .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
        .set_redirect_uri(RedirectUrl::new(callback).map_err(|error| unavailable(&error))?))
}

/// Some providers refuse a scope that they do not know.
fn scopes(metadata: &CoreProviderMetadata, oidc: &Oidc) -> Vec<Scope> {
    if let Some(scopes) = &oidc.scopes {
        return scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new).collect();
    }
    let usual = ["profile", "email", "groups"].map(|name| Scope::new(name.to_owned()));
    usual.into_iter().filter(|scope| metadata.scopes_supported().is_some_and(|listed| listed.contains(scope))).collect()
}

fn user_info(metadata: &CoreProviderMetadata, access_token: &str) -> Result<Claims> {
    let Some(endpoint) = metadata.userinfo_endpoint() else { return Ok(Claims::default()) };
    let request = ureq::http::Request::get(endpoint.as_str()).header("authorization", format!("Bearer {access_token}"));
    let request = request.header("accept", "application/json").body(Vec::new()).map_err(|error| unavailable(&error))?;
    let response = send(request).map_err(|error| unavailable(&error))?;
    if !response.status().is_success() {
        bail!(ProviderUnavailable, "the provider answered {} when it was asked about the user", response.status());
    }
    serde_json::from_slice(response.body()).map_err(|error| unavailable(&error))
}

/// Checks the signature, the issuer, the audience and the expiry. No shared secret ever counts as a key.
fn verify(
    metadata: &CoreProviderMetadata,
    audience: &str,
    token: &CoreIdToken,
    nonce: impl NonceVerifier,
) -> Result<Claims, ClaimsVerificationError> {
    use CoreJwsSigningAlgorithm::*;
    let verifier = CoreIdTokenVerifier::new_public_client(
        ClientId::new(audience.to_owned()),
        metadata.issuer().clone(),
        metadata.jwks().clone(),
    )
    .set_allowed_algs([
        RsaSsaPkcs1V15Sha256,
        RsaSsaPkcs1V15Sha384,
        RsaSsaPkcs1V15Sha512,
        RsaSsaPssSha256,
        RsaSsaPssSha384,
        RsaSsaPssSha512,
        EcdsaP256Sha256,
        EcdsaP384Sha384,
        EdDsa,
    ])
    .allow_all_jose_types()
    .set_other_audience_verifier_fn(|_| true);
    token.claims(&verifier, nonce)?;
    let payload = URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1).unwrap_or_default()).unwrap_or_default();
    serde_json::from_slice(&payload).map_err(|cause| ClaimsVerificationError::Other(cause.to_string()))
}

fn refusal(error: ClaimsVerificationError) -> Error {
    match error {
        ClaimsVerificationError::Expired(_) => fault!(Unauthorized, "the token has expired"),
        ClaimsVerificationError::InvalidIssuer(_) => {
            fault!(Unauthorized, "the token's `iss` is not `auth.oidc.issuer`")
        }
        ClaimsVerificationError::InvalidAudience(_) => fault!(Unauthorized, "the token's `aud` is not this server's"),
        ClaimsVerificationError::InvalidNonce(_) => {
            fault!(Unauthorized, "the token is not the one that this sign-in asked for")
        }
        _ => invalid_token(),
    }
}
