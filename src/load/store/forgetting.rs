//! What a home that takes over has no copy of.

use crate::catalog::{Commit, GenerationRecord, State, Status};
use crate::config::Config;
use crate::model::DatasetKey;

/// The commit that forgets the generations that have neither index nor backup here.
pub(in crate::load) fn forget_what_is_gone(config: &Config, state: &State, report: &mut Vec<String>) -> Commit {
    let mut commit = Commit::default();
    for record in state.generations() {
        let mut places = vec![record.index(config).location];
        if let Some(backup) = record.backup(config) {
            places.extend([config.staging().join(&record.name), backup.location]);
        }
        if places.iter().any(|place| place.holds_a_copy() != Ok(false)) {
            continue;
        }
        match (record.status, &record.backup) {
            // Its dataset is damaged until the backup is put back, or a load replaces it.
            (Status::Live, Some(_)) => continue,
            (Status::Live, None) => report.push(how_to_load_again(&record.name.dataset, state)),
            (Status::Held, _) => {
                report.push(format!("{} was held, and had no backup yet; load it again", record.name));
                // A job is published whole or not at all.
                let its_others = state.generations().filter(|other| other.name.job == record.name.job);
                commit.forgotten.extend(its_others.map(|other| other.name.clone()));
            }
            (Status::Kept, _) => {}
        }
        commit.forgotten.push(record.name.clone());
    }
    commit
}

fn how_to_load_again(dataset: &DatasetKey, state: &State) -> String {
    let looks_it_up = |facts: &&GenerationRecord| facts.schema.lookups.iter().any(|lookup| lookup.dataset == *dataset);
    let live = state.live_generations();
    let facts: Vec<&str> = live.filter(looks_it_up).map(|facts| facts.name.dataset.as_str()).collect();
    let mut line = format!("{dataset} has no backup, since its loads were offline or `keep` was 0; load it again");
    if !facts.is_empty() {
        line += &format!(", after a full load of {}, whose rows have its lost keys", facts.join(" and "));
    }
    line
}
