//! `server.tls`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::Deserialize;

use crate::model::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tls {
    /// The server's own first, then those that lead to its authority.
    certificate: PathBuf,
    key: PathBuf,
    /// What the two files held when the config was read.
    #[serde(skip)]
    pub loaded: Option<Arc<ServerConfig>>,
}

impl Tls {
    pub(super) fn load(&mut self, home: &Path) -> Result<()> {
        let certificate = home.join(&self.certificate);
        let key = home.join(&self.key);
        let unreadable = |path: &Path, cause| fault!(InvalidConfig, "{}: {cause}", path.display());
        let chain = CertificateDer::pem_file_iter(&certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|cause| unreadable(&certificate, cause))?;
        let private_key = PrivateKeyDer::from_pem_file(&key).map_err(|cause| unreadable(&key, cause))?;
        let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key))
            .map_err(|cause| {
                fault!(InvalidConfig, "{} does not go with {}: {cause}", certificate.display(), key.display())
            })?;
        self.loaded = Some(Arc::new(config));
        Ok(())
    }
}
