//! The manual's examples work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::harness::*;

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Those whose examples work on the sample. The tutorial makes a home of its own.
fn pages() -> Vec<PathBuf> {
    let manual = std::fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    manual
        .filter(|path| path.extension().is_some_and(|extension| extension == "md") && !path.ends_with("tutorial.md"))
        .chain([in_project("README.md")])
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn file_of(block: &str) -> &str {
    let named = block.strip_prefix("# ").and_then(|rest| rest.split_whitespace().next());
    named.unwrap_or_else(|| panic!("no file is named in\n{block}"))
}

/// A file with the block's settings added to its sections.
fn merged(earlier: &str, block: &str) -> String {
    let mut table: toml::Table = earlier.parse().unwrap();
    for (name, value) in block.parse::<toml::Table>().unwrap() {
        match (table.get_mut(&name), value) {
            (Some(toml::Value::Table(known)), toml::Value::Table(more)) => known.extend(more),
            (_, value) => drop(table.insert(name, value)),
        }
    }
    table.to_string()
}

/// Runs a line that must succeed, and gives what it printed.
fn shell(home: &Home, line: &str) -> String {
    let script = format!("liveset() {{ '{BINARY}' \"$@\"; }}\n{line}");
    let output = home.command("sh").args(["-c", &script]).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{line}: {printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}

pub fn journal_triggers(heading: &str) -> String {
    let page = std::fs::read_to_string(in_project("docs/journals.md")).unwrap();
    blocks(page.split_once(&format!("### {heading}\n")).unwrap().1, "sql")[0].to_owned()
}

#[test]
fn config_examples_are_valid() {
    let mut checked = 0;
    for path in pages() {
        let (page, home) = (std::fs::read_to_string(&path).unwrap(), Home::empty());
        home.ok(&["init"]);
        for block in blocks(&page, "toml") {
            let file = file_of(block);
            let earlier = if file == "config/liveset.toml" {
                std::fs::read_to_string(home.path(file)).unwrap()
            } else {
                String::new()
            };
            home.write(file, merged(&earlier, block));
            let variables = page
                .split("${")
                .skip(1)
                .map(|rest| (rest.split_once('}').unwrap().0, "a-value-that-is-long-enough-for-a-secret"));
            let output = home.command(BINARY).envs(variables).arg("status").output().unwrap();
            assert!(output.status.success(), "{path:?}: {}", String::from_utf8_lossy(&output.stderr));
            checked += 1;
        }
    }
    assert!(checked > 10);
}

#[test]
fn commands_run() {
    let mut ran = 0;
    for path in pages() {
        let (page, home) = (std::fs::read_to_string(&path).unwrap().replace("\\\n", ""), Home::empty());
        let is_runnable = |line: &&str| {
            line.starts_with("liveset ") && !line.starts_with("liveset serve") && !line.starts_with("liveset init")
        };
        for (number, line) in blocks(&page, "sh").into_iter().flat_map(str::lines).filter(is_runnable).enumerate() {
            if number == 0 {
                home.ok(&["init"]);
                home.ok(&["run", "nightly"]);
            }
            shell(&home, line);
            ran += 1;
        }
    }
    assert!(ran > 10);
}

/// Does what each block says, in order. The servers are started last, on free ports.
#[test]
fn the_tutorial_ends_with_a_dashboard_on_two_nodes() {
    let page = std::fs::read_to_string(in_project("docs/tutorial.md")).unwrap();
    let page = page.replace("https://login.example.com", "http://127.0.0.1:1");
    let home = Home::empty();
    let sql = |text: &str| rusqlite::Connection::open(home.path("erp.sqlite")).unwrap().execute_batch(text).unwrap();
    let (mut secrets, mut servers) = (BTreeMap::new(), Vec::new());
    for (language, block) in page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()) {
        match language {
            "sql" => sql(block),
            "toml" => {
                let earlier = std::fs::read_to_string(home.path(file_of(block))).unwrap_or_default();
                home.write(file_of(block), merged(&earlier, block));
            }
            _ => {
                for line in block.lines() {
                    if line.ends_with('&') {
                        servers.push(line);
                    } else if let Some((name, value)) =
                        line.strip_prefix("export ").and_then(|rest| rest.split_once('='))
                    {
                        secrets.insert(name, shell(&home, &format!("printf %s {value}")));
                    } else {
                        shell(&home, line);
                    }
                }
            }
        }
    }
    let start = |line: &str| {
        let words: Vec<&str> =
            line.split(' ').skip(1).take_while(|word| *word != "--listen").filter(|word| *word != "serve").collect();
        let mut command = home.command(BINARY);
        command.envs(secrets.clone());
        home.start_with(command, &words)
    };
    let (leader, follower) = (start(servers[0]), start(servers[1]));
    let [first, second] =
        [&leader, &follower].map(|node| node.with("authorization", &format!("Bearer {}", secrets["ADMIN_TOKEN"])));
    sql("UPDATE lines SET quantity = 1, changed = datetime(); DELETE FROM lines WHERE id = 2");
    assert_job!(first.job("plans/often/runs"), "succeeded");
    second.catch_up_with(&first);
    drop(leader);
    assert_eq!(second.metric("lines", "sales"), exact("8370.50"));
    assert_eq!(
        second.with("liveset-role", "sellers").with("liveset-claims", r#"{"regions": ["South"]}"#).total("lines"),
        332
    );
    assert_eq!(second.get("dashboards").ok()["dashboards"][0]["title"], "Sales");
}

#[test]
fn links_lead_to_pages_and_headings() {
    let anchor = |line: &str| {
        let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        Some(heading.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""))
    };
    let mut checked = 0;
    let matching = |pattern| glob::glob(in_project(pattern).to_str().unwrap()).unwrap().map(Result::unwrap);
    for path in ["*.md", "docs/**/*.md", "benches/*.md"].into_iter().flat_map(matching) {
        let page = std::fs::read_to_string(&path).unwrap();
        let links = page.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text = std::fs::read(&target).unwrap_or_else(|_| panic!("{path:?}: {link}"));
            let has_heading = String::from_utf8_lossy(&text).lines().filter_map(anchor).any(|one| one == heading);
            assert!(heading.is_empty() || has_heading, "{path:?}: {link}");
            checked += 1;
        }
    }
    assert!(checked > 100);
}
