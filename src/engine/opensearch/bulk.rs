//! Bulk requests. Every document has its own id, so sending one twice is harmless.

use super::answers::{items, unreadable};
use super::client::Client;
use crate::model::{Cancel, Result};

const REQUEST_BYTES: usize = 5 << 20;

pub(super) fn delete_action(row: u64) -> Vec<u8> {
    format!("{{\"delete\":{{\"_id\":\"{row}\"}}}}\n").into_bytes()
}

/// Returns once the cluster has confirmed every action.
pub(super) fn send(
    client: &Client,
    index: &str,
    actions: impl Iterator<Item = Vec<u8>>,
    cancel: &Cancel,
) -> Result<()> {
    let mut request = Vec::new();
    let mut bytes = 0;
    for action in actions {
        bytes += action.len();
        request.push(action);
        if bytes >= REQUEST_BYTES {
            send_request(client, index, std::mem::take(&mut request), cancel)?;
            bytes = 0;
        }
    }
    send_request(client, index, request, cancel)
}

/// Sends again the actions that a busy or recovering shard turned away.
fn send_request(client: &Client, index: &str, mut actions: Vec<Vec<u8>>, cancel: &Cancel) -> Result<()> {
    let wait = client.job_wait(Some(cancel));
    let mut attempt = 0;
    let path = format!("{index}/_bulk?filter_path=error,items.*.status,items.*.error");
    while !actions.is_empty() {
        cancel.check()?;
        let answer = client.send_bytes("POST", &path, &actions.concat(), &wait)?.ok()?;
        let results = items(&answer["items"]);
        if results.len() != actions.len() {
            return Err(unreadable("a result for each row"));
        }
        let mut refused = Vec::new();
        let mut reason = None;
        for (action, result) in actions.into_iter().zip(results) {
            let result = result.get("index").unwrap_or(&result["delete"]);
            let failure = || fault!(EngineUnavailable, "{index} refused a row: {}", result["error"]["reason"]);
            match result["status"].as_u64() {
                // A delete that is repeated finds nothing.
                Some(200 | 201 | 404) if result["error"].is_null() => {}
                Some(429 | 500..) => {
                    reason.get_or_insert_with(failure);
                    refused.push(action);
                }
                _ => return Err(failure()),
            }
        }
        if let Some(reason) = reason
            && !wait.pause(attempt)?
        {
            return Err(reason);
        }
        actions = refused;
        attempt += 1;
    }
    Ok(())
}
