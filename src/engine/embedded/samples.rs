//! Random rows and scans for the tests of the kernels. The columns reach every width of code and every domain.

use std::ops::Bound;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use proptest::test_runner::Config;

use super::masked_segment::MaskedSegment;
use super::scanning::{Scanning, Tuning};
use super::segment::Segment;
use super::segments::Segments;
use super::workers::Workers;
use crate::engine::cache::ColumnCache;
use crate::engine::mask::Mask;
use crate::model::query::Function;
use crate::model::scan::{Field, Found, Metric, Page, Place, Predicate, Scan, Tally, Test};
use crate::model::{AttributeType, Batch, Budget, Cell, Column, ColumnBuilder, JobId, Like, Schema, float_bits};

const NUMBERS: [&str; 10] = ["few", "dozens", "byte", "short", "word", "far", "listed", "no_nulls", "float", "absent"];
const OTHERS: [&str; 4] = ["text", "texts", "numbers", "name"];
/// More than a small segment has, so that segments differ in which they have.
static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| (0..300).map(|number| format!("b{number}")).collect());
const TEXTS: [&str; 9] =
    ["", "a", "ab", "abc", "b", "é", "sixteen bytes of", "sixteen bytes of text", "sixteen bytes of another"];

/// For properties whose every case builds a sample and tries much on it.
pub(super) fn few_cases() -> Config {
    Config { cases: 24, max_shrink_iters: 0, ..crate::model::seeded() }
}

pub(super) fn field(name: &str) -> Field {
    let kind = match name {
        "text" | "texts" | "name" => AttributeType::String,
        "float" => AttributeType::Float,
        _ => AttributeType::Integer,
    };
    Field { multi: matches!(name, "texts" | "numbers"), ..Field::stored(name, kind) }
}

pub(super) fn all_fields() -> Vec<Field> {
    NUMBERS.into_iter().chain(OTHERS).map(field).collect()
}

/// Segments, and their live rows in one batch, in the same order.
pub(super) struct Sample {
    pub segments: Segments,
    pub rows: Batch,
}

pub(super) struct Random(pub u64);

impl Random {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(1);
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % bound as u64) as usize
    }

    fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn number(&mut self, name: &str) -> i64 {
        match name {
            "few" | "no_nulls" | "numbers" => self.below(5) as i64 - 2,
            "dozens" => self.below(30) as i64,
            "byte" => self.below(200) as i64,
            "short" => self.below(5_000) as i64 * 7 - 900,
            "word" => self.below(500_000) as i64,
            "far" => self.below(1 << 30) as i64,
            "float" => float_bits(self.below(40) as f64 / 4.0 - 5.0),
            _ => self.pick(&[i64::MIN, -1, 0, 1, 1 << 40, i64::MAX]),
        }
    }

    fn cell(&mut self, field: &Field) -> Cell<'static> {
        if *field.id == *"name" {
            return Cell::Text(&NAMES[self.below(NAMES.len())]);
        }
        if field.kind.is_text() { Cell::Text(self.pick(&TEXTS)) } else { Cell::Number(self.number(&field.id)) }
    }

    pub(super) fn column(&mut self, field: &Field, rows: usize) -> Column {
        let mut builder = ColumnBuilder::new(field.kind, field.multi);
        for _ in 0..rows {
            let count = match &*field.id {
                "absent" => 0,
                "no_nulls" => 1,
                _ if field.multi => self.below(4),
                _ => usize::from(!self.one_in(6)),
            };
            let cells: Vec<_> = (0..count).map(|_| self.cell(field)).collect();
            builder.push_all(cells.into_iter());
        }
        builder.finish()
    }

    /// Full, dense or sparse.
    pub(super) fn mask(&mut self, rows: usize) -> Mask {
        let percent = self.pick(&[100, 99, 90, 50, 5]);
        let mut mask = Mask::none(rows);
        for row in 0..rows {
            if self.below(100) < percent {
                mask.insert(row);
            }
        }
        mask
    }

    /// The column `id` numbers the rows.
    pub(super) fn sample(&mut self, segment_count: usize, most_rows: usize) -> Sample {
        // An open segment holds its file, so the folder need not last.
        let folder = tempfile::tempdir().unwrap();
        let cache = ColumnCache::new(1 << 30, 1 << 30);
        let mut segments = Vec::new();
        let mut live_rows = Vec::new();
        for number in 0..segment_count {
            let mut batch = Batch::new(1 + self.below(most_rows));
            let ids = (0..batch.rows).map(|row| Some((number * most_rows + row) as i64));
            batch.set("id", Column::from_numbers(AttributeType::Integer, ids));
            for field in all_fields() {
                let column = self.column(&field, batch.rows);
                batch.set(field.id, column);
            }
            let alive = self.mask(batch.rows);
            let alive_rows: Vec<u32> = (0..batch.rows as u32).filter(|row| alive.contains(*row as usize)).collect();
            live_rows.push(batch.take(&alive_rows));
            let name = format!("{number}.seg");
            let segment = Segment::write(folder.path(), name, vec![batch], &Schema::default(), &cache).unwrap();
            segments.push(MaskedSegment { segment: Arc::new(segment), alive: Arc::new(alive), job: JobId(1) });
        }
        let segments = Segments { folder: folder.path().to_owned(), segments, cache: cache.scope() };
        Sample { segments, rows: Batch::concat(live_rows).unwrap() }
    }

    pub(super) fn field(&mut self) -> Field {
        let mut fields = all_fields();
        fields.swap_remove(self.below(fields.len()))
    }

    /// Unlike the others, `id` has the rows in its order.
    fn key(&mut self) -> Field {
        if self.one_in(8) { field("id") } else { self.field() }
    }

    fn text_bound(&mut self) -> Bound<String> {
        match self.below(5) {
            0 => Bound::Unbounded,
            1 | 2 => Bound::Included(self.pick(&TEXTS).to_owned()),
            _ => Bound::Excluded(self.pick(&TEXTS).to_owned()),
        }
    }

    fn test(&mut self, field: &Field) -> Test {
        if self.one_in(8) {
            return Test::Present;
        }
        if field.kind.is_text() && self.one_in(3) {
            return Test::Like(Like::new(self.pick(&["a%", "%b%", "_", "sixteen%t", "%", "", "%ab%", "%a", "_%e_n%"])));
        }
        let count = self.pick(&[1, 1, 2, 3, 6, 16]);
        if field.kind.is_text() {
            return Test::Texts((0..count.min(3)).map(|_| (self.text_bound(), self.text_bound())).collect());
        }
        let mut ranges = Vec::new();
        for _ in 0..count {
            let first = self.number(&field.id);
            let other = self.number(&field.id);
            // Many ranges must be narrow, or they join into one.
            let last = if count > 3 { first.saturating_add(other.saturating_abs() / 30) } else { other };
            ranges.push((first, last));
        }
        Test::Numbers(ranges.into())
    }

    pub(super) fn predicate(&mut self, depth: usize) -> Predicate {
        match if depth == 0 { 3 } else { self.below(5) } {
            0 => Predicate::All((0..self.below(3)).map(|_| self.predicate(depth - 1)).collect()),
            1 => Predicate::Any((0..self.below(4)).map(|_| self.predicate(depth - 1)).collect()),
            2 => self.predicate(depth - 1).not(),
            _ => {
                let field = self.field();
                let test = self.test(&field);
                Predicate::Test(field, test)
            }
        }
    }

    fn metric(&mut self, functions: &[Function]) -> Metric {
        let function = self.pick(functions);
        let mut metric = Metric { function, ..Metric::COUNT };
        metric.field = match function {
            Function::Count if self.one_in(2) => None,
            Function::Sum if self.one_in(6) => Some(field("numbers")),
            Function::Sum | Function::Avg | Function::Median => Some(field(self.pick(&NUMBERS))),
            _ => Some(self.field()),
        };
        if self.one_in(3) {
            metric.filter = Some(self.predicate(1));
        }
        if matches!(function, Function::Sum | Function::Avg | Function::Median) && self.one_in(6) {
            metric.per = (0..1 + self.below(2)).map(|_| field(self.pick(&["few", "text", "word", "id"]))).collect();
        }
        metric
    }

    pub(super) fn tally(&mut self, functions: &[Function]) -> Tally {
        let by: Vec<_> = (0..self.pick(&[0, 0, 1, 1, 1, 2, 2, 4])).map(|_| self.key()).collect();
        let metrics: Vec<_> = (0..1 + self.below(3)).map(|_| self.metric(functions)).collect();
        let order = (0..self.below(3)).map(|_| (self.below(by.len() + metrics.len()), self.one_in(2))).collect();
        Tally {
            predicate: self.one_in(5).then(|| self.predicate(1)),
            skip_null: !by.is_empty() && self.one_in(3),
            having: None,
            place: Place::default(),
            offset: self.pick(&[0, 0, 2]),
            limit: self.pick(&[3, usize::MAX, usize::MAX]),
            by,
            metrics,
            order,
        }
    }

    pub(super) fn page(&mut self) -> Page {
        let mut sort = Vec::new();
        for _ in 0..self.below(3) {
            let name = if self.one_in(6) { "text" } else { self.pick(&NUMBERS) };
            sort.push((field(name), self.one_in(2)));
        }
        sort.push((field("id"), self.one_in(2)));
        let select = vec![field("id"), self.field()];
        Page { select, sort, offset: self.pick(&[0, 0, 3]), limit: self.pick(&[1, 2, 7, 40]), ..Page::default() }
    }

    /// With one to four threads, and the usual sizes or tiny ones.
    pub(super) fn answer(&mut self, sample: &Sample, scan: &Scan) -> Found {
        let workers = Workers { cores: usize::MAX, threads: 1 + self.below(4), worthwhile: Duration::ZERO };
        let tuning = if self.one_in(3) { Tuning { workers, ..Tuning::of_process() } } else { Tuning::tiny(workers) };
        if self.one_in(2) {
            sample.segments.cache.clear();
        }
        super::scan::answer(&Scanning::new(&sample.segments, &scan.budget, tuning), scan).unwrap()
    }

    pub(super) fn scan(&mut self, tallies: Vec<Tally>, page: Page) -> Scan {
        let predicate = if self.one_in(2) { Predicate::ALWAYS } else { self.predicate(2) };
        Scan { predicate, tallies, page, budget: Budget::default() }
    }
}
