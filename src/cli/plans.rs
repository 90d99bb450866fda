//! `liveset run`.

use serde_json::json;

use super::arguments::Wait;
use super::client::Client;
use super::jobs;
use super::outcome::Outcome;
use crate::model::{DatasetKey, Result};

pub(super) fn run(client: &Client, plan: &DatasetKey, wait: &Wait) -> Result<Outcome> {
    jobs::start(client, &format!("/plans/{plan}/runs"), &json!({}), wait)
}

pub(super) fn pause(client: &Client, plan: &DatasetKey) -> Result<()> {
    let answer = client.send("POST", &format!("/plans/{plan}/pause"), &json!({}))?;
    client.show(&answer, || format!("The schedule of {plan} is paused."));
    Ok(())
}

pub(super) fn resume(client: &Client, plan: &DatasetKey) -> Result<()> {
    let answer = client.send("POST", &format!("/plans/{plan}/resume"), &json!({}))?;
    client.show(&answer, || format!("The schedule of {plan} is running again."));
    Ok(())
}
