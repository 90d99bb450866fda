//! The list of results that answers a batch.

use crate::live::AnswerJson;
use crate::model::{Budget, Charged, Meter, Result};

/// Writes `{"results":[…]}`. `write_result` is given a request's position, and appends its result.
pub(super) fn write_results<T>(
    requests: Vec<T>,
    budget: &Budget,
    mut write_result: impl FnMut(usize, T, &mut Vec<u8>) -> Result<()>,
) -> Result<AnswerJson> {
    let mut meter = Meter::new(budget);
    let mut out = br#"{"results":["#.to_vec();
    for (position, request) in requests.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        let before = out.len();
        write_result(position, request, &mut out)?;
        meter.add(out.len() - before)?;
    }
    out.extend(b"]}");
    Ok(Charged::new(out, meter.into_reservation()))
}
