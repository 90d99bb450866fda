//! Which older generations a load pushes out. Only a load that swaps does, so no change of config removes any.

use std::collections::BTreeSet;

use crate::catalog::{Catalog, GenerationRecord, Status};
use crate::config::Config;
use crate::model::{DatasetKey, GenerationName, JobRequest};

/// Of a dataset's `generations`, in the catalog's order, those that `keep` does not cover once `incoming` is live.
pub(super) fn pushed_out(
    incoming: &GenerationRecord,
    generations: &[GenerationRecord],
    keep: usize,
) -> Vec<GenerationName> {
    // Many small loads must not push out the way back from a bad full load.
    let before_full_load = incoming.before_full_load.as_ref().filter(|_| keep > 0);
    let older = generations.iter().filter(|record| record.status != Status::Held).skip(keep);
    older.map(|record| record.name.clone()).filter(|name| Some(name) != before_full_load).collect()
}

/// Says so if the dataset has more than its config now keeps, which its next swap will remove.
pub(super) fn warning(dataset: &DatasetKey, generations: &[GenerationRecord], config: &Config) -> Option<String> {
    let keep = config.keep(dataset);
    let live = generations.first().filter(|record| record.status == Status::Live)?;
    // The way back from a full load may be kept beside the others, and after a rollback it is another one.
    let surplus = pushed_out(live, &generations[1..], keep + usize::from(live.rolled_back && keep > 0));
    let loses_its_backup = keep == 0 && live.backup.is_some();
    if surplus.is_empty() && !loses_its_backup {
        return None;
    }
    let reason =
        if config.is_online(dataset) { format!("`keep` is {keep}") } else { "online loads are off".to_owned() };
    let names: Vec<String> = pushed_out(live, generations, keep).iter().map(ToString::to_string).collect();
    Some(format!(
        "{reason} for {dataset}, so its swap removes {} with any backups; only cancelling the job before its swap keeps them",
        names.join(", ")
    ))
}

/// What the request's swaps would remove because the config now keeps less.
pub(in crate::load) fn warnings(request: &JobRequest, catalog: &Catalog, config: &Config) -> Vec<String> {
    let datasets: BTreeSet<&DatasetKey> = request.steps().iter().map(|step| &step.dataset).collect();
    datasets.into_iter().filter_map(|dataset| warning(dataset, &catalog.generations(dataset), config)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_swap_keeps_the_latest_and_the_way_back_from_the_last_full_load() {
        let generations = [("d-5", Status::Live), ("d-4", Status::Kept), ("d-1", Status::Kept), ("d-6", Status::Held)]
            .map(|(name, status)| GenerationRecord::example(name, status));
        for (keep, before_full_load, expected) in [
            (0, Some("d-1"), vec![5, 4, 1]),
            (1, Some("d-1"), vec![4]),
            (1, Some("d-5"), vec![4, 1]),
            (2, None, vec![1]),
            (3, None, vec![]),
        ] {
            let mut incoming = GenerationRecord::example("d-7", Status::Live);
            incoming.before_full_load = before_full_load.map(|name| name.parse().unwrap());
            let jobs: Vec<i64> = pushed_out(&incoming, &generations, keep).iter().map(|name| name.job.0).collect();
            assert_eq!(jobs, expected, "keep = {keep}");
        }
    }
}
