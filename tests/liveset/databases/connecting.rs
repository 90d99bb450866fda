//! URLs, the environment, TLS and timeouts.

use crate::harness::databases::{Database, PASSWORD};
use crate::harness::*;

pub fn tls(database: &Database) {
    let home = database.home("");
    home.dataset("d", "source = {connection = 'db', sql = 'SELECT 1 AS one'}");
    for (host, mode, authority, works) in [
        ("localhost", "verify-full", "ca.pem", true),
        ("127.0.0.1", "verify-full", "ca.pem", false),
        ("127.0.0.1", "verify-ca", "ca.pem", true),
        ("localhost", "verify-ca", "other.pem", false),
        ("localhost", "verify-full", "", false),
        ("127.0.0.1", "require", "", true),
    ] {
        let authority =
            if authority.is_empty() { String::new() } else { format!("&sslrootcert={}", database.file(authority)) };
        database.connect(&home, &format!("{}?sslmode={mode}{authority}", database.url.replace("127.0.0.1", host)), "");
        let said = if works { home.ok(&["load", "d"]) } else { home.fails(&["load", "d"]) };
        assert!(said.contains(if works { "1 read" } else { "certificate" }), "{host} {mode} {authority}: {said}");
    }
    unstated_tls_settings(database, &home);
    database.connect(&home, &database.url.replace(PASSWORD, "wrong-password"), "");
    assert!(!home.fails(&["load", "d"]).contains("wrong-password"));
}

/// What a URL leaves out comes from where the database's own client would take it.
fn unstated_tls_settings(database: &Database, home: &Home) {
    let connects = |settings: &str, environment: &[(&str, &str)]| {
        database.connect(home, &format!("{}?{settings}", database.url.replace("127.0.0.1", "localhost")), "");
        let output = home.command(BINARY).envs(environment.iter().copied()).args(["load", "d"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() || said.contains("certificate"), "{settings} {environment:?}: {said}");
        output.status.success()
    };
    let trusted = database.file("ca.pem");
    let other = database.file("other.pem");
    assert!(connects(&format!("ssl-ca={trusted}"), &[]));
    assert!(!connects(&format!("ssl-ca={other}"), &[]));
    assert!(!connects("sslrootcert=system", &[]));
    assert!(!connects("sslrootcert=system&sslmode=require", &[]));
    assert!(connects("sslrootcert=system", &[("SSL_CERT_FILE", &trusted)]));
    if !database.url.starts_with("postgres") {
        assert!(connects("", &[("PGSSLMODE", "verify-full")]));
        return;
    }
    assert!(!connects("", &[("PGSSLMODE", "verify-full")]));
    assert!(connects("sslmode=require", &[("PGSSLMODE", "verify-full")]));
    assert!(connects("", &[("PGSSLMODE", "verify-full"), ("PGSSLROOTCERT", &trusted)]));
    assert!(!connects("sslmode=require", &[("PGSSLROOTCERT", &other)]));
    home.write("user/.postgresql/root.crt", std::fs::read(&other).unwrap());
    assert!(!connects("sslmode=require", &[("HOME", home.path("user").to_str().unwrap())]));

    let verified = format!("sslmode=verify-ca&sslrootcert={trusted}");
    let revoked = database.file("lists/revoked.crl");
    assert!(connects(&verified, &[("PGSSLCRL", &database.file("clean.crl"))]));
    assert!(!connects(&verified, &[("PGSSLCRL", &revoked)]));
    assert!(!connects(&verified, &[("PGSSLCRLDIR", &database.file("lists"))]));
    home.write("user/.postgresql/root.crl", std::fs::read(&revoked).unwrap());
    assert!(!connects(&verified, &[("HOME", home.path("user").to_str().unwrap())]));

    home.write("services", format!("[lax]\nsslmode=require\n[strict]\nsslmode=verify-ca\nsslrootcert={other}\n"));
    let services = home.path("services");
    let with_service = |name| [("PGSERVICEFILE", services.to_str().unwrap()), ("PGSERVICE", name)];
    assert!(connects("", &with_service("lax")));
    assert!(!connects("", &with_service("strict")));
    assert!(!connects("", &with_service("undefined")));
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL 3.0"]
fn postgres_with_a_version_1_certificate_is_read_encrypted_but_never_verified() {
    let database = Database::postgres();
    let openssl = |arguments: &str| {
        let mut command = std::process::Command::new("openssl");
        let output = command.current_dir(database.file("")).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    openssl("req -new -key server.key -subj /CN=localhost -out server.csr");
    openssl("x509 -req -in server.csr -signkey server.key -out server.pem");
    assert!(openssl("x509 -in server.pem -noout -text").contains("Version: 1 "));
    let home = database.home("");
    home.dataset(
        "d",
        "source = {connection = 'db', sql = 'SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()'}",
    );
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        database.sql(&format!("ALTER SYSTEM SET ssl_max_protocol_version = '{protocol}'"));
        database.sql("SELECT pg_reload_conf()");
        // The server takes up the certificate in the same reload as the protocol.
        eventually(protocol, || {
            home.ok(&["load", "d"]);
            (home.serve().select("d", "version") == json!([protocol])).then_some(())
        });
    }
    database.connect(&home, &format!("{}?sslmode=verify-ca&sslrootcert={}", database.url, database.file("ca.pem")), "");
    assert!(home.fails(&["load", "d"]).contains("certificate"));
}

fn loads_with(database: &Database, url: &str, environment: &[(&str, &str)]) {
    let home = database.home("");
    database.connect(&home, url, "");
    home.dataset("d", "source = {connection = 'db', sql = \"SELECT 'größe 東京' AS name\"}");
    let output = home.command(BINARY).envs(environment.iter().copied()).args(["load", "d"]).output().unwrap();
    assert!(output.status.success(), "{url}: {}", String::from_utf8_lossy(&output.stderr));
    assert!(home.ok(&["query", "d"]).contains("größe 東京"));
}

#[test]
#[ignore = "needs PostgreSQL 17 or later, and MariaDB"]
fn what_the_databases_own_clients_take_in_a_url_or_the_environment_works() {
    let postgres = Database::newer_postgres_in("UTC");
    for settings in
        ["gssencmode=disable&client_encoding=LATIN1&keepalives_count=3", "sslmode=require&sslnegotiation=direct"]
    {
        loads_with(&postgres, &format!("{}?{settings}", postgres.url), &[]);
    }
    loads_with(&postgres, &postgres.url.replace(&format!(":{PASSWORD}"), ""), &[("PGPASSWORD", PASSWORD)]);
    postgres.sql("CREATE TYPE tongue AS ENUM ('en', 'de'); CREATE TABLE t (id integer, lang tongue, title text); INSERT INTO t VALUES (1, 'en', 'a'), (1, 'de', 'b');");
    let home = postgres.home("");
    home.table("d", "t", "languages = {attribute = 'lang', translated = 'title', default = 'en'}");
    assert!(home.ok(&["load", "d", "--languages", "DE"]).contains("1 read"));

    let mariadb = Database::mariadb();
    loads_with(&mariadb, &format!("{}?charset=latin1", mariadb.url), &[]);
    loads_with(&mariadb, &mariadb.url.replace(&format!(":{PASSWORD}"), ""), &[("MYSQL_PWD", PASSWORD)]);
    mariadb.sql(&format!("INSTALL SONAME 'auth_ed25519'; ALTER USER reader@localhost IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}');"));
    loads_with(&mariadb, &mariadb.url, &[]);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for scheme in ["postgres", "mysql"] {
        let home = Home::empty();
        home.write(
            "config/liveset.toml",
            format!(
                "[connections.db]\nurl = '{scheme}://app@{}/erp'\nconnect_timeout = '200ms'",
                silent.local_addr().unwrap()
            ),
        );
        home.table("d", "t", "");
        assert!(home.fails(&["load", "d"]).contains("connect_timeout"));
    }
}
