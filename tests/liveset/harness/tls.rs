//! Certificates for `localhost`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes `server.pem` and `server.key`, the `ca.pem` that signed them, and an `other.pem` that did not.
/// Of the authority's two lists, `lists/revoked.crl` revokes the server's certificate and `clean.crl` does not.
pub fn write_certificates(folder: &Path) {
    let authority = |name: &str| {
        let mut params = rcgen::CertificateParams::default();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap()
    };
    let ours = authority("ours");
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap();
    params.serial_number = Some(7.into());
    let certificate = params.signed_by(&key, &ours).unwrap();
    let revoking = |serial: u64| {
        let revocation_time = rcgen::date_time_ymd(2020, 1, 1);
        let serial_number = serial.into();
        let revoked =
            rcgen::RevokedCertParams { serial_number, revocation_time, reason_code: None, invalidity_date: None };
        let list = rcgen::CertificateRevocationListParams {
            this_update: revocation_time,
            next_update: rcgen::date_time_ymd(2200, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: vec![revoked],
            key_identifier_method: rcgen::KeyIdMethod::Sha256,
        };
        list.signed_by(&ours).unwrap().pem().unwrap()
    };
    std::fs::create_dir(folder.join("lists")).unwrap();
    for (name, pem) in [
        ("ca.pem", ours.pem()),
        ("lists/revoked.crl", revoking(7)),
        ("clean.crl", revoking(8)),
        ("other.pem", authority("other").pem()),
        ("server.pem", certificate.pem()),
        ("server.key", key.serialize_pem()),
    ] {
        std::fs::write(folder.join(name), pem).unwrap();
        std::fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o600)).unwrap();
    }
}

/// A server's side of TLS, from what [`write_certificates`] wrote.
pub fn server_config(folder: &Path) -> rustls::ServerConfig {
    use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
    let certificate = CertificateDer::from_pem_file(folder.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap()
}
