//! The manual's examples work.

use std::path::{Path, PathBuf};

use crate::harness::*;

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    manual
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([root.join("README.md")])
        .collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

pub fn journal_triggers(heading: &str) -> String {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/journals.md")).unwrap();
    blocks(page.split_once(&format!("### {heading}\n")).unwrap().1, "sql")[0].to_owned()
}

#[test]
fn config_examples_are_valid() {
    let mut checked = 0;
    for path in pages() {
        let (page, home) = (std::fs::read_to_string(&path).unwrap(), Home::empty());
        home.ok(&["init"]);
        for block in blocks(&page, "toml") {
            let file = block
                .strip_prefix("# ")
                .and_then(|rest| rest.split_whitespace().next())
                .unwrap_or_else(|| panic!("{path:?}: no file is named in\n{block}"));
            let mut table: toml::Table = if file == "config/liveset.toml" {
                std::fs::read_to_string(home.path(file)).unwrap().parse().unwrap()
            } else {
                toml::Table::new()
            };
            for (name, value) in block.parse::<toml::Table>().unwrap() {
                match (table.get_mut(&name), value) {
                    (Some(toml::Value::Table(known)), toml::Value::Table(more)) => known.extend(more),
                    (_, value) => drop(table.insert(name, value)),
                }
            }
            home.write(file, table.to_string());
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
            let output =
                home.command("sh").args(["-c", &line.replacen("liveset", &format!("'{BINARY}'"), 1)]).output().unwrap();
            assert!(output.status.success(), "{path:?}: {line}: {}", String::from_utf8_lossy(&output.stderr));
            ran += 1;
        }
    }
    assert!(ran > 10);
}
