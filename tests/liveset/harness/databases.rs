//! Database servers of the tests' own, on loopback.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{Home, eventually};

pub const PASSWORD: &str = "s3cret-pw";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Sqlite,
    Postgres,
    Mariadb,
    Mysql,
    /// Whatever `LIVESET_TEST_ODBC` names.
    Foreign,
}

pub struct Database {
    pub kind: Kind,
    /// For a role that may only read.
    pub url: String,
    pub port: u16,
    folder: tempfile::TempDir,
    /// Keeps the port from other tests until the server takes it.
    reservation: Option<std::net::TcpListener>,
    server: Option<Child>,
    /// The server that a pooler or a standby stands before, which takes the tests' own SQL.
    primary: Option<Box<Database>>,
    is_standby: bool,
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A program that Debian lacks, or has too old.
fn newer(name: &str) -> String {
    let folder = std::env::var("LIVESET_TEST_SERVERS")
        .expect("LIVESET_TEST_SERVERS must name a folder with MySQL and PostgreSQL 17 or later");
    format!("{folder}/{name}")
}

fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap();
    let debian = glob::glob("/usr/lib/postgresql/*/bin").unwrap().flatten();
    let folders = debian.chain(std::env::split_paths(&path)).chain(["/usr/sbin".into()]);
    folders
        .map(|folder| folder.join(name))
        .find(|file| file.exists())
        .unwrap_or_else(|| panic!("{name} is not installed"))
}

fn unprivileged(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(program(name));
    command.current_dir(folder).stdout(Stdio::null()).stderr(Stdio::null());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Database {
    fn new(kind: Kind) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let reservation = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = reservation.local_addr().unwrap().port();
        super::tls::write_certificates(folder.path());
        if is_root() {
            assert!(
                Command::new("chown")
                    .args(["-R", &format!("{NOBODY}:{NOBODY}")])
                    .arg(folder.path())
                    .status()
                    .unwrap()
                    .success()
            );
        }
        Self {
            kind,
            url: String::new(),
            port,
            reservation: Some(reservation),
            folder,
            server: None,
            primary: None,
            is_standby: false,
        }
    }

    pub fn file(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn sqlite() -> Self {
        let mut database = Self::new(Kind::Sqlite);
        database.url = format!("sqlite:{}", database.file("db.sqlite"));
        database.sql("PRAGMA journal_mode = WAL");
        database
    }

    pub fn postgres() -> Self {
        Self::postgres_in("Asia/Tokyo", str::to_owned)
    }

    pub fn newer_postgres_in(zone: &str) -> Self {
        Self::postgres_in(zone, newer)
    }

    fn postgres_in(zone: &str, named: fn(&str) -> String) -> Self {
        let mut database = Self::new(Kind::Postgres);
        let folder = database.folder.path();
        assert!(
            unprivileged(&named("initdb"), folder)
                .args([
                    "-D",
                    "data",
                    "-U",
                    "postgres",
                    "-E",
                    "UTF8",
                    "--locale=C",
                    "--no-sync",
                    "--auth-local=trust",
                    "--auth-host=scram-sha-256"
                ])
                .status()
                .unwrap()
                .success()
        );
        let settings = [
            "listen_addresses=127.0.0.1",
            "fsync=off",
            "ssl=on",
            "ssl_cert_file=../server.pem",
            "ssl_key_file=../server.key",
            &format!("timezone={zone}"),
        ];
        let mut server = unprivileged(&named("postgres"), folder);
        server
            .args(["-D", "data", "-p", &database.port.to_string(), "-k"])
            .arg(folder)
            .args(settings.iter().flat_map(|setting| ["-c", setting]));
        database.await_start(server);
        database.sql(&format!("CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'; GRANT pg_read_all_data TO reader;"));
        database.url = format!("postgres://reader:{PASSWORD}@127.0.0.1:{}/postgres", database.port);
        database
    }

    /// PgBouncer in transaction mode, which hands out its two connections in turn.
    pub fn behind_pgbouncer(self) -> Self {
        let mut pooler = Self::new(Kind::Postgres);
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 2\nmin_pool_size = 2\nserver_round_robin = 1\n",
            self.port, pooler.port
        );
        std::fs::write(pooler.file("pgbouncer.ini"), settings).unwrap();
        std::fs::write(pooler.file("users"), format!("\"reader\" \"{PASSWORD}\"")).unwrap();
        pooler.reservation = None;
        pooler.server = Some(unprivileged("pgbouncer", pooler.folder.path()).arg("pgbouncer.ini").spawn().unwrap());
        eventually("the pooler to start", || std::net::TcpStream::connect(("127.0.0.1", pooler.port)).ok());
        pooler.url = self.url.replace(&format!(":{}/", self.port), &format!(":{}/", pooler.port));
        pooler.primary = Some(Box::new(self));
        pooler
    }

    /// Whatever is then committed has been replayed there before the commit returns.
    pub fn with_standby(self) -> Self {
        let mut standby = Self::new(Kind::Postgres);
        let folder = standby.folder.path();
        let port = standby.port.to_string();
        let mut copy = unprivileged("pg_basebackup", folder);
        copy.args([
            "-D",
            "data",
            "-R",
            "-N",
            "-c",
            "fast",
            "-U",
            "postgres",
            "-p",
            &self.port.to_string(),
            "-h",
            &self.file(""),
        ]);
        assert!(copy.status().unwrap().success());
        let mut server = unprivileged("postgres", folder);
        server
            .args(["-D", "data", "-p", &port, "-c", "listen_addresses=127.0.0.1", "-c", "fsync=off", "-k"])
            .arg(folder);
        standby.await_start(server);
        self.sql("ALTER SYSTEM SET synchronous_standby_names = '*'; ALTER SYSTEM SET synchronous_commit = remote_apply; SELECT pg_reload_conf();");
        eventually("replication", || (self.sql("SELECT sync_state FROM pg_stat_replication;") == "sync").then_some(()));
        standby.url = self.url.replace(&format!(":{}/", self.port), &format!(":{port}/"));
        standby.primary = Some(Box::new(self));
        standby.is_standby = true;
        standby
    }

    pub fn is_standby(&self) -> bool {
        self.is_standby
    }

    /// The server takes its zone from the system.
    pub fn mysql_in(zone: &str) -> Self {
        let mut database = Self::new(Kind::Mysql);
        let folder = database.folder.path();
        let shared = [
            "--no-defaults".to_owned(),
            format!("--datadir={}", database.file("data")),
            format!("--tmpdir={}", folder.display()),
        ];
        assert!(
            unprivileged(&newer("mysqld"), folder)
                .args(&shared)
                .arg("--initialize-insecure")
                .status()
                .unwrap()
                .success()
        );
        let mut server = unprivileged(&newer("mysqld"), folder);
        server.env("TZ", zone).args(&shared).args([
            "--bind-address=127.0.0.1",
            "--mysqlx=OFF",
            "--skip-log-bin",
            "--innodb-flush-log-at-trx-commit=0",
        ]);
        database.start_like_mysql(server);
        database
    }

    pub fn mariadb() -> Self {
        Self::mariadb_in("Asia/Kolkata")
    }

    pub fn mariadb_in(zone: &str) -> Self {
        let mut database = Self::new(Kind::Mariadb);
        let folder = database.folder.path();
        let shared = [
            "--no-defaults".to_owned(),
            format!("--datadir={}", database.file("data")),
            format!("--tmpdir={}", folder.display()),
            "--innodb-log-file-size=8M".into(),
        ];
        assert!(
            unprivileged("mariadb-install-db", folder)
                .args(&shared)
                .args(["--auth-root-authentication-method=normal", "--skip-test-db"])
                .status()
                .unwrap()
                .success()
        );
        let mut server = unprivileged("mariadbd", folder);
        server.env("TZ", zone).args(&shared).args([
            "--bind-address=127.0.0.1",
            "--innodb-flush-log-at-trx-commit=0",
            "--character-set-server=utf8mb4",
        ]);
        database.start_like_mysql(server);
        database
    }

    fn start_like_mysql(&mut self, mut server: Command) {
        let database = self;
        server.args(
            [
                ("port", database.port.to_string()),
                ("socket", database.file("socket")),
                ("ssl-cert", database.file("server.pem")),
                ("ssl-key", database.file("server.key")),
            ]
            .map(|(name, value)| format!("--{name}={value}")),
        );
        database.await_start(server);
        database.sql(&format!(
            "CREATE USER reader@localhost IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON erp.* TO reader@localhost;"
        ));
        database.url = format!("mysql://reader:{PASSWORD}@127.0.0.1:{}/erp", database.port);
    }

    #[cfg(feature = "odbc")]
    pub fn through_odbc(mut self) -> Self {
        self.url = match self.kind {
            Kind::Sqlite => format!("odbc:Driver=SQLite3;Database={};BigInt=1", self.file("db.sqlite")),
            _ => format!(
                "odbc:Driver=PostgreSQL Unicode;Server=127.0.0.1;Port={};Database=postgres;Uid=reader;Pwd={PASSWORD};UseDeclareFetch=1",
                self.port
            ),
        };
        self
    }

    #[cfg(feature = "odbc")]
    pub fn foreign(connection_string: &str) -> Self {
        let mut database = Self::new(Kind::Foreign);
        database.url = format!("odbc:{connection_string}");
        database
    }

    fn await_start(&mut self, mut server: Command) {
        self.reservation = None;
        self.server = Some(server.spawn().unwrap());
        eventually("the database to start", || {
            assert!(self.server.as_mut().unwrap().try_wait().unwrap().is_none(), "the database server stopped");
            self.try_sql("SELECT 1;").ok()
        });
    }

    /// The server's own client, reading SQL from its standard input, with full rights.
    pub fn client(&self) -> Child {
        if let Some(primary) = &self.primary {
            return primary.client();
        }
        let mut command = Command::new(match self.kind {
            Kind::Postgres => program("psql"),
            Kind::Mysql => newer("mysql").into(),
            _ => program("mariadb"),
        });
        match self.kind {
            Kind::Postgres => command
                .args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-U", "postgres", "-p", &self.port.to_string(), "-h"])
                .arg(self.folder.path()),
            _ => command.args([
                "--no-defaults",
                "-uroot",
                "-Nn",
                "--default-character-set=utf8mb4",
                "-S",
                &self.file("socket"),
            ]),
        };
        let mut client = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let start = if self.kind == Kind::Postgres {
            "SET TimeZone = 'UTC';\n"
        } else {
            "CREATE DATABASE IF NOT EXISTS erp; USE erp; SET time_zone = '+00:00', sql_mode = '';\n"
        };
        let _ = client.stdin.as_mut().unwrap().write_all(start.as_bytes());
        client
    }

    fn try_sql(&self, sql: &str) -> Result<String, String> {
        let mut client = self.client();
        let _ = client.stdin.take().unwrap().write_all(sql.as_bytes());
        let output = client.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Gives what a server's client printed.
    pub fn sql(&self, sql: &str) -> String {
        match self.kind {
            Kind::Sqlite => rusqlite::Connection::open(self.file("db.sqlite")).unwrap().execute_batch(sql).unwrap(),
            #[cfg(feature = "odbc")]
            Kind::Foreign => {
                let connection = odbc_api::environment()
                    .unwrap()
                    .connect_with_connection_string(&self.url["odbc:".len()..], Default::default())
                    .unwrap();
                for statement in sql.split(';').filter(|statement| !statement.trim().is_empty()) {
                    let result = connection.execute(statement, (), None).map(drop);
                    assert!(result.is_ok() || statement.starts_with("DROP"), "{statement}: {result:?}");
                }
            }
            _ => return self.try_sql(sql).unwrap(),
        }
        String::new()
    }

    /// A home whose connection `db` is this database, with these further settings.
    pub fn home(&self, connection: &str) -> Home {
        let home = Home::empty();
        self.connect(&home, &self.url, connection);
        home
    }

    pub fn connect(&self, home: &Home, url: &str, connection: &str) {
        home.write("config/liveset.toml", format!("{}{connection}", super::ONLINE.replace("sqlite:db.sqlite", url)));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            // PostgreSQL must end its own children. PgBouncer may inherit a shell's order to ignore that signal.
            let is_postgres_itself = self.kind == Kind::Postgres && !self.folder.path().join("pgbouncer.ini").exists();
            let signal = if is_postgres_itself { "-QUIT" } else { "-KILL" };
            let _ = Command::new("kill").args([signal, &server.id().to_string()]).status();
            let _ = server.wait();
        }
    }
}

/// Runs `sql` in a transaction that stays open until the result is called.
pub fn open_transaction(database: &Database, sql: &str) -> impl FnOnce() + use<> {
    let mut client = database.client();
    writeln!(client.stdin.as_mut().unwrap(), "BEGIN; {sql}; SELECT 1;").unwrap();
    std::io::Read::read_exact(client.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    move || {
        writeln!(client.stdin.take().unwrap(), "COMMIT;").unwrap();
        assert!(client.wait().unwrap().success());
    }
}
