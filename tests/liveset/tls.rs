//! TLS in the server.

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::harness::tls::write_certificates;
use crate::harness::*;

/// Puts a certificate of a new authority in place, and gives a client that trusts only that.
fn renew(home: &Home) -> ureq::Agent {
    let folder = tempfile::tempdir().unwrap();
    write_certificates(folder.path());
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    for name in ["server.pem", "server.key"] {
        home.write(name, read(name));
    }
    let trust = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&[Certificate::from_pem(&read("ca.pem")).unwrap()]))
        .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    ureq::Agent::config_builder().proxy(None).max_idle_connections(0).tls_config(trust.build()).build().new_agent()
}

#[test]
fn a_reload_renews_the_certificate_and_refuses_a_broken_one() {
    let home = Home::with_file(&numbered(2, 1), "");
    home.settings("[server]\ntls = {certificate = 'server.pem', key = 'server.key'}");
    assert!(home.fails(&["serve"]).contains("server.pem"));
    let first = renew(&home);
    let server = home.start(home.command(BINARY));
    let health = format!("{}/health", server.url.replace("127.0.0.1", "localhost"));
    let answers = |client: &ureq::Agent| client.get(&health).call().is_ok();
    assert!(health.starts_with("https://") && answers(&first));
    assert!(server.agent.get(health.replace("https", "http")).call().is_err());
    home.ok(&["load", "d"]);

    let old_key = std::fs::read(home.path("server.key")).unwrap();
    let second = renew(&home);
    assert!(!answers(&second));
    home.ok(&["reload"]);
    assert!(answers(&second) && !answers(&first));

    home.write("server.key", old_key);
    assert!(home.fails(&["reload"]).contains("does not go with"));
    home.settings("");
    assert!(home.fails(&["reload"]).contains("restart"));
    assert!(answers(&second));
}
