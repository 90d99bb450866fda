//! Fixed limits. `docs/operations.md` states them, beside those that `[limits]` sets.

pub(crate) const COLUMNS: usize = 2_000;
pub(crate) const VALUE_BYTES: usize = 1 << 20;
pub(crate) const RECORD_BYTES: usize = 16 << 20;
pub(crate) const IDENTIFIER_CHARS: usize = 240;
pub(crate) const IDENTIFIERS: usize = 100_000;
/// Keys that one load reads. They are numbered in 32 bits.
pub(crate) const KEYS: usize = 4_000_000_000;
pub(crate) const FILTER_DEPTH: usize = 32;
pub(crate) const FILTER_TESTS: usize = 2_000;
pub(crate) const EXPRESSION_CHARS: usize = 4_000;
pub(crate) const EXPRESSION_DEPTH: usize = 100;
/// These two are of an expression with its casts, and with the measures that it names put in their places.
pub(crate) const EXPRESSION_TERMS: usize = 10_000;
pub(crate) const TYPED_DEPTH: usize = 250;
/// Of what `BETWEEN`, or a `CASE` with an operand, compares several times.
pub(crate) const REPEATED_TERMS: usize = 200;
pub(crate) const SEARCH_CHARS: usize = 1_000;
pub(crate) const SEARCH_WORDS: usize = 32;
pub(crate) const PAGE_ROWS: usize = 10_000;
pub(crate) const OFFSET: usize = 1_000_000;
/// Facet values or group rows in one answer.
pub(crate) const LISTED_GROUPS: usize = 1_000_000;
/// Combinations of the values in lists that a few thousand neighbouring rows may make.
pub(crate) const COMBINATIONS: usize = 10_000_000;
/// Groups that one facet, group or `distinct` may hold while it is computed from a cluster's answers.
pub(crate) const GROUPS: usize = 10_000_000;
/// Facets, groups, metrics, sort keys or ranges in one list, and queries in one batch.
pub(crate) const LIST_ITEMS: usize = 200;
/// Row numbers within a segment are `u16`.
pub(crate) const SEGMENT_ROWS: usize = 1 << 16;
/// Rejected rows listed on a job; all of them are counted.
pub(crate) const LISTED_REJECTIONS: usize = 1_000;
pub(crate) const LEAST_MEMORY_MB: u64 = 128;
/// The keys that `$has` sends to OpenSearch.
pub(crate) const LISTED_KEYS: usize = 100_000;
/// Relations that one name or one `$has` follows in a row.
pub(crate) const RELATION_CHAIN: usize = 8;
/// Computed attributes or measures that name one another in a row.
pub(crate) const DEFINITION_DEPTH: usize = 16;
/// Computed columns and steps along relations that one query needs.
pub(crate) const DERIVED_COLUMNS: usize = 2_000;
/// Metrics that the measures of one list are computed from.
pub(crate) const FORMULA_METRICS: usize = 1_000;
/// Steps of a running total that is counted anew for each.
pub(crate) const RECOUNTED_STEPS: usize = 1_000;
pub(crate) const LEAST_FOLLOW_INTERVAL: std::time::Duration = std::time::Duration::from_millis(10);
