//! The authorities that HTTPS requests trust.

use std::path::Path;

use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use crate::model::{AtPath, Result};

/// Trusts the authorities in a PEM file, or with no file the system's.
pub(crate) fn https_trust(file: Option<&Path>) -> Result<TlsConfig> {
    let mut trusted = Vec::new();
    if let Some(file) = file {
        let pem = std::fs::read(file).at_path(file)?;
        for item in ureq::tls::parse_pem(&pem) {
            if let Ok(PemItem::Certificate(certificate)) = item {
                trusted.push(certificate);
            }
        }
    } else {
        for der in &rustls_native_certs::load_native_certs().certs {
            trusted.push(Certificate::from_der(der).to_owned());
        }
    }
    Ok(TlsConfig::builder().root_certs(RootCerts::new_with_certs(&trusted)).build())
}
