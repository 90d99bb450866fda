//! A home in a temporary folder, and the commands that run in it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::{Api, Server, bucket, cluster, eventually};

pub const BINARY: &str = env!("CARGO_BIN_EXE_liveset");
pub const ONLINE: &str =
    "[online_full_load]\nenabled = true\ndatasets = ['*']\n[connections.db]\nurl = 'sqlite:db.sqlite'\n";
pub const TINY_CACHE_BYTES: usize = 8_000;
const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];

pub struct Home {
    folder: tempfile::TempDir,
    /// Where its datasets are kept, in a test that runs on OpenSearch.
    cluster: Option<cluster::Cluster>,
    store_url: String,
}

impl Home {
    pub fn empty() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            cluster: cluster::is_chosen().then(cluster::Cluster::new),
            store_url: bucket::NO_STORE.into(),
        }
    }

    /// Its processes reach S3 at this address.
    pub fn reaching(self, store: &str) -> Self {
        Self { store_url: store.to_owned(), ..self }
    }

    pub fn cluster(&self) -> &cluster::Cluster {
        self.cluster.as_ref().unwrap()
    }

    /// With online loads, and a connection `db` to its own SQLite file.
    pub fn new() -> Self {
        let home = Self::empty();
        home.settings("");
        home
    }

    /// A dataset `d` keyed by `id`, from `d.csv`.
    pub fn with_file(contents: &str, more: &str) -> Self {
        let home = Self::new();
        home.write("d.csv", contents);
        home.dataset("d", &format!("key = 'id'\nsource.file = 'd.csv'\n{more}"));
        home
    }

    /// A dataset `d` keyed by `id`, from the table `t` that `sql` makes.
    pub fn with_table(sql: &str, more: &str) -> Self {
        let home = Self::new();
        home.sql(sql);
        home.table("d", "t", more);
        home
    }

    /// Another home with the same files.
    pub fn copy(&self) -> Self {
        let copy = Self::empty();
        copy_folder(&self.path(""), &copy.path(""));
        copy
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(self.path(".writing"), contents).unwrap();
        fs::rename(self.path(".writing"), path).unwrap();
    }

    /// In the middle of the file, and in place, so that its hard links and whoever has it open see it too.
    pub fn flip_a_bit(&self, name: &str) {
        self.flip_bit_at(name, fs::metadata(self.path(name)).unwrap().len() / 2, 0);
    }

    pub fn flip_bit_at(&self, name: &str, offset: u64, bit: usize) {
        use std::os::unix::fs::FileExt;
        let file = fs::File::options().read(true).write(true).open(self.path(name)).unwrap();
        let mut byte = [0];
        file.read_exact_at(&mut byte, offset).unwrap();
        file.write_all_at(&[byte[0] ^ (1 << bit)], offset).unwrap();
    }

    pub fn settings(&self, more: &str) {
        let engine = self.cluster.as_ref().map_or(String::new(), |cluster| cluster.settings(&cluster.api.url));
        self.write("config/liveset.toml", format!("{engine}{ONLINE}{more}"));
    }

    /// Replaces the settings by ones with this staging folder or bucket, and with no connection.
    pub fn stage_in(&self, staging: &str, more: &str) {
        let online = format!("[online_full_load]\nenabled = true\ndatasets = ['*']\nstaging = '{staging}'");
        self.write("config/liveset.toml", format!("{online}\n{more}"));
    }

    pub fn dataset(&self, key: &str, definition: &str) {
        let engine = if self.cluster.is_some() && !definition.contains("engine =") { "engine = 'big'\n" } else { "" };
        self.write(&format!("config/datasets/{key}.toml"), format!("{engine}{definition}"));
    }

    pub fn table(&self, key: &str, table: &str, more: &str) {
        self.dataset(key, &format!("key = 'id'\nsource.connection = 'db'\nsource.table = '{table}'\n{more}"));
    }

    pub fn sql(&self, sql: &str) {
        rusqlite::Connection::open(self.path("db.sqlite"))
            .unwrap()
            .execute_batch(&format!("PRAGMA synchronous = OFF; {sql}"))
            .unwrap();
    }

    /// Makes `name` a pipe, so that a load of it waits until the test writes to it.
    pub fn pipe(&self, name: &str) {
        let _ = fs::remove_file(self.path(name));
        assert!(Command::new("mkfifo").arg(self.path(name)).status().unwrap().success());
    }

    /// The folders in `indexes` or `staging`, hidden ones too, but not the publications, nor an empty one for uploads.
    pub fn folders(&self, parent: &str) -> Vec<String> {
        let paths = fs::read_dir(self.path(parent)).into_iter().flatten().map(|entry| entry.unwrap().path());
        let counts = |path: &PathBuf| {
            path.is_dir()
                && !path.ends_with("publications")
                && !(path.ends_with(".jobs") && fs::read_dir(path).unwrap().next().is_none())
        };
        let mut names: Vec<_> =
            paths.filter(counts).map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null()).env("RUST_BACKTRACE", "0");
        for variable in ["LIVESET_HOME", "LIVESET_URL", "LIVESET_TOKEN", "LIVESET_LOG"] {
            command.env_remove(variable);
        }
        command.envs(bucket::environment(&self.store_url));
        command
    }

    /// The binary, with one more variable in its environment.
    pub fn command_with(&self, variable: &str, value: &str) -> Command {
        let mut command = self.command(BINARY);
        command.env(variable, value);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(BINARY).args(arguments).output().unwrap()
    }

    /// The output of a command that must succeed.
    pub fn ok(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a command that must fail says.
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{arguments:?}: {}", String::from_utf8_lossy(&output.stdout));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Runs a command that must reach this crash point, and die there.
    pub fn kill_at(&self, point: &str, arguments: &[&str]) {
        let output = self.command_with("LIVESET_CRASH_AT", point).args(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), None, "{arguments:?} never reached {point}: {said}");
    }

    pub fn kill_server_at(&self, point: &str) {
        self.kill_at(point, &SERVE);
    }

    pub fn start(&self, command: Command) -> Server {
        self.start_with(command, &[])
    }

    /// A follower, which has fetched the newest publication if it had none.
    pub fn follow(&self) -> Server {
        let mut server = self.start_with(self.command(BINARY), &["--follow"]);
        server.api = server.with("authorization", "Bearer admin");
        server
    }

    pub fn start_with(&self, mut command: Command, options: &[&str]) -> Server {
        let log = fs::File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut child = command.args(SERVE).args(options).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap_or_else(|| panic!("no server: {}", self.log()))
            .unwrap();
        Server { child, api: Api::new(line.rsplit(' ').next().unwrap().to_owned()) }
    }

    /// A server whose first loads have ended. If it needs a token, that is `admin`.
    pub fn serve(&self) -> Server {
        self.serve_by(self.command(BINARY))
    }

    /// As [`Self::serve`], from a command that the test has prepared.
    pub fn serve_by(&self, command: Command) -> Server {
        let mut server = self.start(command);
        server.api = server.with("authorization", "Bearer admin");
        server.settle();
        server
    }

    /// A server with segments of `segment_rows` rows, a column cache that holds a few of them, and four cores for scans.
    pub fn serve_with_tiny_sizes(&self, segment_rows: usize) -> Server {
        let mut command = self.command(BINARY);
        command.env("LIVESET_SEGMENT_ROWS", segment_rows.to_string());
        command.env("LIVESET_COLUMN_CACHE_BYTES", TINY_CACHE_BYTES.to_string());
        command.env("LIVESET_SCAN_CORES", "4");
        self.serve_by(command)
    }

    pub fn log(&self) -> String {
        self.read("log")
    }

    pub fn await_log(&self, words: &str) {
        eventually(words, || self.log().contains(words).then_some(()));
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success());
}
