//! Judges a server's certificate and its signature of the handshake.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// Checks as much as the mode asks: nothing, the chain, or the chain and the name.
#[derive(Debug)]
pub(super) struct Verifier {
    pub checks_chain: bool,
    pub checks_name: bool,
    pub revocation_check: Option<Arc<WebPkiServerVerifier>>,
    pub roots: RootCertStore,
    pub trusted: Vec<CertificateDer<'static>>,
    pub provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.checks_chain {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed certificate that is itself listed needs no chain.
            if !self.trusted.iter().any(|trusted| trusted.as_ref() == certificate.as_ref()) {
                let algorithms = self.provider.signature_verification_algorithms.all;
                rustls::client::verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    algorithms,
                )?;
            }
            if let Some(check) = &self.revocation_check {
                match check.verify_server_cert(certificate, intermediates, name, &[], now) {
                    // It tests the name last, and the mode decides whether that counts.
                    Ok(_) | Err(rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })) => {
                    }
                    Err(refusal) => return Err(refusal),
                }
            }
            if self.checks_name {
                rustls::client::verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let public_key = public_key_of(certificate)?;
        let signer = webpki::RawPublicKeyEntity::try_from(&public_key).map_err(|_| CertificateError::BadEncoding)?;
        // In TLS 1.2 a scheme does not fix the curve, so it may stand for several algorithms.
        let schemes = self.provider.signature_verification_algorithms.mapping;
        let Some((_, algorithms)) = schemes.iter().find(|(scheme, _)| *scheme == signed.scheme) else {
            return Err(rustls::PeerMisbehaved::SignedHandshakeWithUnadvertisedSigScheme.into());
        };
        for algorithm in *algorithms {
            if signer.verify_signature(*algorithm, message, signed.signature()).is_ok() {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature_with_raw_key(
            message,
            &public_key_of(certificate)?,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// The key that must have signed the handshake. Only webpki's parser of anchors reads a version 1 certificate,
/// which is what PostgreSQL's manual makes with OpenSSL 3.0. Nothing is trusted by being read this way.
fn public_key_of(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, rustls::Error> {
    let parsed = webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(webpki::spki_for_anchor(&parsed))
}
