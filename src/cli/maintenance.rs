//! `liveset reload` and `liveset restore`.

use std::path::Path;

use serde_json::json;

use super::arguments::Global;
use super::client::Client;
use super::output::{items, say, text};
use crate::config::Config;
use crate::model::Result;

pub(super) fn reload(client: &Client) -> Result<()> {
    let answer = client.send("POST", "/config/reload", &json!({}))?;
    client.show(&answer, || {
        let mut report = if client.is_in_process() {
            "The config is valid. No server is running.".to_owned()
        } else {
            "The server has read the config again.".to_owned()
        };
        for warning in items(&answer["warnings"]) {
            report += &format!("\nwarning: {}", text(warning));
        }
        report
    });
    Ok(())
}

pub(super) fn restore(global: &Global, backup: Option<&Path>) -> Result<()> {
    let report = crate::load::restore(Config::read_what_is_valid(&global.home)?, backup)?;
    if global.json {
        say(json!({"restored": report}));
    } else {
        say(report.join("\n"));
    }
    Ok(())
}
