//! Reading the JSON of answers and jobs.

use super::Value;

/// JSON with its numbers exactly as written.
pub fn exact(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// A job's inserted, updated, unchanged and deleted rows.
pub fn changes(job: &Value) -> [u64; 4] {
    ["inserted", "updated", "unchanged", "deleted"].map(|kind| job["rows"][kind].as_u64().unwrap())
}

/// One member of each object in a list.
pub fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

/// Whether one of a job's warnings has these words.
pub fn warns(job: &Value, words: &str) -> bool {
    job["warnings"].as_array().unwrap().iter().any(|warning| warning.as_str().unwrap().contains(words))
}
