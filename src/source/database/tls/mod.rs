//! What a connection's URL and environment ask of TLS.

mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use self::verifier::Verifier;
use super::{decoded, failed};
use crate::model::Result;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    /// Reads PostgreSQL's or MySQL's spelling. `setting` names where the value came from.
    fn parse(setting: &str, value: &str) -> Result<Self> {
        match value.to_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" => Ok(Self::Disable),
            "allow" | "prefer" | "preferred" => Ok(Self::Prefer),
            "require" | "required" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" | "verify-identity" => Ok(Self::VerifyFull),
            _ => bail!(SourceFailed, "{setting} `{value}` is not disable, prefer, require, verify-ca or verify-full"),
        }
    }
}

/// The TLS settings as they were given, before a database's defaults fill the gaps.
#[derive(Default)]
pub(super) struct Requested {
    mode: Option<Mode>,
    /// A file's name, or `system`.
    authorities: Option<String>,
}

impl Requested {
    /// Takes the TLS settings, in PostgreSQL's or MySQL's spelling, out of a URL.
    pub(super) fn split_from(url: &str) -> Result<(String, Self)> {
        let (address, settings) = url.split_once('?').unwrap_or((url, ""));
        let mut requested = Self::default();
        let mut others = Vec::new();
        for setting in settings.split('&').filter(|setting| !setting.is_empty()) {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            match key.to_lowercase().replace(['-', '_'], "").as_str() {
                "sslmode" => requested.mode = Some(Mode::parse("sslmode", value)?),
                "requiressl" if value.eq_ignore_ascii_case("true") => requested.mode = Some(Mode::VerifyFull),
                "sslrootcert" | "sslca" => requested.authorities = Some(decoded(value).to_string()),
                _ => others.push(setting),
            }
        }
        let url = if others.is_empty() { address.to_owned() } else { format!("{address}?{}", others.join("&")) };
        Ok((url, requested))
    }

    /// Fills the gaps as `psql` does: from its environment variables, then from its default file.
    pub(super) fn for_postgres(mut self, home: &Path) -> Result<Tls> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        if self.mode.is_none() {
            if let Some(mode) = variable("PGSSLMODE") {
                self.mode = Some(Mode::parse("PGSSLMODE", &mode)?);
            } else if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
                self.mode = Some(Mode::Require);
            }
        }
        if self.authorities.is_none() {
            self.authorities = variable("PGSSLROOTCERT");
        }
        if self.authorities.is_none()
            && let Some(user_home) = std::env::home_dir()
        {
            let default_file = user_home.join(".postgresql/root.crt");
            if default_file.exists() {
                self.authorities = Some(default_file.to_string_lossy().into_owned());
            }
        }
        Ok(self.settle(home))
    }

    /// Fills the gaps as `mysql` does: an authority with no mode means `VERIFY_CA`, and `PREFERRED` uses none.
    pub(super) fn for_mysql(mut self, home: &Path) -> Tls {
        match self.mode {
            None if self.authorities.is_some() => self.mode = Some(Mode::VerifyCa),
            Some(Mode::Prefer) => self.authorities = None,
            _ => {}
        }
        self.settle(home)
    }

    fn settle(self, home: &Path) -> Tls {
        let mode = self.mode.unwrap_or(Mode::Prefer);
        match self.authorities {
            Some(name) if mode > Mode::Disable => {
                // Anyone can get a certificate from a public authority, so its chain alone proves nothing.
                if name.eq_ignore_ascii_case("system") {
                    return Tls { mode: Mode::VerifyFull, authorities: None };
                }
                let mode = if mode == Mode::Require { Mode::VerifyCa } else { mode };
                Tls { mode, authorities: Some(home.join(name)) }
            }
            _ => Tls { mode, authorities: None },
        }
    }
}

pub(super) struct Tls {
    pub mode: Mode,
    /// Trusted in place of the system's authorities.
    pub authorities: Option<PathBuf>,
}

impl Tls {
    fn checks_chain(&self) -> bool {
        self.mode >= Mode::VerifyCa || self.authorities.is_some()
    }

    pub(super) fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        match &self.authorities {
            _ if !self.checks_chain() => Ok(Vec::new()),
            None => Ok(rustls_native_certs::load_native_certs().certs),
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|cause| failed(format_args!("the certificates in {}: {cause}", path.display()))),
        }
    }

    pub(super) fn client_config(&self) -> Result<ClientConfig> {
        let (provider, mut roots) = (Arc::new(aws_lc_rs::default_provider()), RootCertStore::empty());
        let trusted = self.trusted()?;
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Arc::new(Verifier {
            checks_chain: self.checks_chain(),
            checks_name: self.mode == Mode::VerifyFull,
            roots,
            trusted,
            provider: provider.clone(),
        });
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(failed)?;
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}
