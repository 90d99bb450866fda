//! `liveset check`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::arguments::Global;
use super::client::Client;
use super::outcome::Outcome;
use super::output::{printable, say};
use crate::catalog::is_followers_home;
use crate::config::Config;
use crate::load::{Finding, owner_address, verify};
use crate::model::{DatasetKey, Result};

pub(super) fn check(config: &Arc<Config>, global: &Global) -> Outcome {
    let findings = if is_followers_home(config) {
        vec![Finding::warning("follower", "only liveset.toml was read; run this on the leader to verify the data")]
    } else {
        verify_and_mend(config, global)
    };
    let ok = findings.iter().all(|finding| finding.ok);
    if global.json {
        say(json!({"ok": ok, "findings": findings}));
    } else {
        for finding in &findings {
            let verdict = if finding.ok { "ok" } else { "FAILED" };
            say(format!("{verdict:<7}{}: {}", finding.subject, printable(&finding.message)));
        }
    }
    if ok { Outcome::Done } else { Outcome::Failed }
}

fn verify_and_mend(config: &Arc<Config>, global: &Global) -> Vec<Finding> {
    let report = verify(config);
    let mut findings = report.findings;
    match ask_server_to_mend(global, &report.damaged) {
        Ok(server_findings) => findings.extend(server_findings),
        Err(error) => {
            let warning = format!("it could not be asked to verify the catalog and to mend damage: {error}");
            findings.push(Finding::warning("server", warning));
        }
    }
    findings
}

/// Has the home's server, if one runs, mend what was found. Gives that server's own findings.
fn ask_server_to_mend(global: &Global, damaged: &BTreeSet<DatasetKey>) -> Result<Vec<Finding>> {
    if owner_address(&global.home).is_none() {
        return Ok(Vec::new());
    }
    // The files that were read are this home's, whichever server `--url` names.
    let Some(client) = Client::to_server(&Global { url: None, ..global.clone() })? else { return Ok(Vec::new()) };
    let mut answer = client.send("POST", "/mend", &json!({"datasets": damaged}))?;
    serde_json::from_value(answer["findings"].take()).map_err(|cause| fault!(Internal, "{cause}"))
}
