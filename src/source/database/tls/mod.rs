//! What a connection's URL and environment ask of TLS.

mod libpq;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer};
use rustls::{ClientConfig, RootCertStore};

use self::verifier::Verifier;
use super::contract::failed;
use super::url::{UrlParts, percent_decoded};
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
    /// A file of revocation lists, and a folder of such files.
    revocation_file: Option<String>,
    revocation_folder: Option<String>,
}

impl Requested {
    /// Takes the TLS settings, in PostgreSQL's or MySQL's spelling, out of a URL.
    pub(super) fn split_from(url: &str) -> Result<(String, Self)> {
        let UrlParts { address, settings } = UrlParts::of(url);
        let mut requested = Self::default();
        let mut others = Vec::new();
        for setting in settings {
            let value = setting.value;
            match setting.folded_name().as_str() {
                "sslmode" => requested.mode = Some(Mode::parse("sslmode", value)?),
                "requiressl" if value.eq_ignore_ascii_case("true") => requested.mode = Some(Mode::VerifyFull),
                "sslrootcert" | "sslca" => requested.authorities = Some(percent_decoded(value).to_string()),
                _ => others.push(setting),
            }
        }
        Ok((UrlParts { address, settings: others }.joined(), requested))
    }

    /// Fills the gaps as `psql` does.
    pub(super) fn for_postgres(mut self, home: &Path) -> Result<Tls> {
        let service = libpq::service_settings()?;
        let setting = |key: &str| match service.iter().find(|(known, _)| known == key) {
            Some((_, value)) => Some(value.clone()),
            None => libpq::variable(&format!("PG{}", key.to_uppercase())),
        };
        if self.mode.is_none() {
            if let Some(mode) = setting("sslmode") {
                self.mode = Some(Mode::parse("PGSSLMODE, or the service's sslmode,", &mode)?);
            } else if setting("requiressl").is_some_and(|value| value.starts_with('1')) {
                self.mode = Some(Mode::Require);
            }
        }
        if self.authorities.is_none() {
            self.authorities = setting("sslrootcert").or_else(|| libpq::default_file(".postgresql/root.crt"));
        }
        self.revocation_file = setting("sslcrl");
        self.revocation_folder = setting("sslcrldir");
        if self.revocation_file.is_none() && self.revocation_folder.is_none() {
            self.revocation_file = libpq::default_file(".postgresql/root.crl");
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
        let mut tls = Tls {
            mode,
            authorities: None,
            revocation_file: self.revocation_file.map(|name| home.join(name)),
            revocation_folder: self.revocation_folder.map(|name| home.join(name)),
        };
        if mode == Mode::Disable {
            return tls;
        }
        match self.authorities {
            // Anyone can get a certificate from a public authority, so its chain alone proves nothing.
            Some(name) if name.eq_ignore_ascii_case("system") => tls.mode = Mode::VerifyFull,
            Some(name) => {
                tls.authorities = Some(home.join(name));
                if mode == Mode::Require {
                    tls.mode = Mode::VerifyCa;
                }
            }
            None => {}
        }
        tls
    }
}

pub(super) struct Tls {
    pub mode: Mode,
    /// Trusted in place of the system's authorities.
    pub authorities: Option<PathBuf>,
    revocation_file: Option<PathBuf>,
    revocation_folder: Option<PathBuf>,
}

impl Tls {
    fn checks_chain(&self) -> bool {
        self.mode >= Mode::VerifyCa || self.authorities.is_some()
    }

    pub(super) fn trusted(&self) -> Result<Vec<CertificateDer<'static>>> {
        if !self.checks_chain() {
            return Ok(Vec::new());
        }
        match &self.authorities {
            None => Ok(rustls_native_certs::load_native_certs().certs),
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .map_err(|cause| failed(format_args!("the certificates in {}: {cause}", path.display()))),
        }
    }

    /// A file that is not there is passed over, as `psql` does.
    fn revocation_lists(&self) -> Result<Vec<CertificateRevocationListDer<'static>>> {
        let unreadable = |path: &Path, cause: &dyn std::fmt::Display| {
            failed(format_args!("the certificate revocation lists in {}: {cause}", path.display()))
        };
        let mut files = Vec::new();
        if let Some(file) = &self.revocation_file {
            files.push(file.clone());
        }
        if let Some(folder) = &self.revocation_folder {
            for entry in std::fs::read_dir(folder).map_err(|cause| unreadable(folder, &cause))? {
                files.push(entry.map_err(|cause| unreadable(folder, &cause))?.path());
            }
        }
        let mut lists = Vec::new();
        for file in files.iter().filter(|file| file.is_file()) {
            for list in CertificateRevocationListDer::pem_file_iter(file).map_err(|cause| unreadable(file, &cause))? {
                lists.push(list.map_err(|cause| unreadable(file, &cause))?);
            }
        }
        Ok(lists)
    }

    /// Refuses a chain with a certificate that is revoked, or that no current list covers.
    fn revocation_check(
        &self,
        roots: &RootCertStore,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Option<Arc<WebPkiServerVerifier>>> {
        let lists = if self.checks_chain() { self.revocation_lists()? } else { Vec::new() };
        if lists.is_empty() {
            return Ok(None);
        }
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(roots.clone()), provider.clone());
        let check = builder.with_crls(lists).enforce_revocation_expiration().build();
        check.map(Some).map_err(|cause| failed(format_args!("a certificate revocation list: {cause}")))
    }

    pub(super) fn client_config(&self) -> Result<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let mut roots = RootCertStore::empty();
        let trusted = self.trusted()?;
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Arc::new(Verifier {
            checks_chain: self.checks_chain(),
            checks_name: self.mode == Mode::VerifyFull,
            revocation_check: self.revocation_check(&roots, &provider)?,
            roots,
            trusted,
            provider: provider.clone(),
        });
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(failed)?;
        Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    }
}
