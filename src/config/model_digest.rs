//! Tells whether a change of config may have changed which rows a query selects, or their order.

use serde_json::json;

use super::Config;
use crate::model::DatasetKey;

impl Config {
    /// Of what these datasets' models say about rows. Labels and measures are not in it.
    pub(crate) fn model_digest<'a>(&self, datasets: impl Iterator<Item = &'a DatasetKey>) -> u64 {
        let mut models = Vec::new();
        for definition in datasets.filter_map(|dataset| self.datasets.get(dataset)) {
            let computed: Vec<_> =
                definition.computed.iter().map(|(name, computed)| (name, &computed.expr, &computed.values)).collect();
            let orders: Vec<_> = definition
                .attributes
                .iter()
                .filter_map(|(name, declared)| Some((name, declared.0.values.as_ref()?)))
                .collect();
            let relations: Vec<_> = definition
                .relations
                .iter()
                .map(|relation| (relation.role(), &relation.dataset, &relation.on, &relation.reverse))
                .collect();
            models.push(json!([
                computed,
                orders,
                relations,
                definition.timezone.0.iana_name(),
                definition.fiscal_year_start
            ]));
        }
        xxhash_rust::xxh3::xxh3_64(json!(models).to_string().as_bytes())
    }
}
