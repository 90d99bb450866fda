//! What an engine is asked: a query with its names resolved and its values typed.

use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::tz::TimeZone;

use super::query::{Function, Grouping};
use super::time::{self, DAY, HOUR};
use super::{
    Attribute, AttributeType, Budget, Cell, Charged, Code, Column, Error, Having, Like, Name, PathStep, Time, Value,
    float_bits, float_from_bits, system,
};

/// A value for each row: a stored column, or something derived from one.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// The same for fields with the same values; a stored column's own name.
    pub id: Name,
    pub kind: AttributeType,
    pub multi: bool,
    pub derived: Option<Arc<Derived>>,
}

#[derive(Debug)]
pub(crate) enum Derived {
    /// The first field, or the second where that is null.
    Fallback(Field, Field),
    /// A dimension's value for the surrogate key in the field.
    Lookup(Field, Arc<Charged<LookupTable>>),
    Bucket(Field, Bucket),
}

/// One attribute of a dimension, by surrogate key.
#[derive(Debug)]
pub(crate) struct LookupTable {
    pub rows: HashMap<i64, u32>,
    pub values: Column,
}

impl Field {
    pub(crate) fn stored(column: impl Into<Name>, kind: AttributeType) -> Self {
        Self { id: column.into(), kind, multi: false, derived: None }
    }

    pub(crate) fn of(attribute: &Attribute) -> Self {
        Self { multi: attribute.multi, ..Self::stored(attribute.name.clone(), attribute.kind) }
    }

    pub(crate) fn or_else(self, fallback: Self) -> Self {
        let id = format!("\0{:?} or {:?}", self.id, fallback.id).into();
        Self { id, kind: self.kind, multi: self.multi, derived: Some(Arc::new(Derived::Fallback(self, fallback))) }
    }

    /// `table_id` must be the same for tables with the same contents, and only for those.
    pub(crate) fn looked_up(self, table_id: &str, table: Arc<Charged<LookupTable>>) -> Self {
        let id = format!("\0{:?} in {table_id:?}", self.id).into();
        let kind = table.values.kind;
        let multi = table.values.offsets.is_some();
        Self { id, kind, multi, derived: Some(Arc::new(Derived::Lookup(self, table))) }
    }

    pub(crate) fn bucketed(self, bucket: Bucket) -> Self {
        let (kind, rule) = match &bucket {
            Bucket::Calendar(Grouping::Hour, zone) => {
                (AttributeType::Timestamp, format!("hour {:?}", zone.iana_name()))
            }
            Bucket::Calendar(unit, zone) => (AttributeType::Date, format!("{unit:?} {:?}", zone.iana_name())),
            Bucket::Width { kind, .. } => (*kind, format!("{bucket:?}")),
            Bucket::FloatWidth(_) => (AttributeType::Float, format!("{bucket:?}")),
            Bucket::Ranges(_) => (AttributeType::Integer, format!("{bucket:?}")),
        };
        let id = format!("\0{:?} by {rule}", self.id).into();
        Self { id, kind, multi: self.multi, derived: Some(Arc::new(Derived::Bucket(self, bucket))) }
    }
}

#[derive(Debug)]
pub(crate) enum Bucket {
    Calendar(Grouping, TimeZone),
    /// Values times `factor`, rounded down to a multiple of `width`, are of type `kind`.
    Width {
        factor: i128,
        width: i128,
        kind: AttributeType,
    },
    FloatWidth(f64),
    /// The position of the range that holds the value.
    Ranges(Vec<(i64, i64)>),
}

impl Bucket {
    /// The bucket of a stored number of type `kind`.
    pub(crate) fn of(&self, number: i64, kind: AttributeType) -> Option<i64> {
        match self {
            Self::Width { factor, width, .. } => {
                ((i128::from(number) * factor).div_euclid(*width) * width).try_into().ok()
            }
            Self::FloatWidth(width) => Some(float_bits((float_from_bits(number) / width).floor() * width)),
            Self::Ranges(ranges) => {
                ranges.iter().position(|(first, last)| (*first..=*last).contains(&number)).map(|at| at as i64)
            }
            Self::Calendar(Grouping::Hour, zone) => Some(number - Time(number).local(zone).rem_euclid(HOUR)),
            Self::Calendar(unit, zone) => {
                let days = if kind == AttributeType::Date { number } else { Time(number).local(zone).div_euclid(DAY) };
                let date = time::civil_date(days);
                Some(match unit {
                    Grouping::Year => time::days_of(date.first_of_year()),
                    Grouping::Quarter => {
                        time::days_of(jiff::civil::date(date.year(), (date.month() - 1) / 3 * 3 + 1, 1))
                    }
                    Grouping::Month => time::days_of(date.first_of_month()),
                    Grouping::Week => days - i64::from(date.weekday().to_monday_zero_offset()),
                    _ => days,
                })
            }
        }
    }
}

/// A row with several values passes if any of them does. Its copies share their lists.
#[derive(Clone, Debug)]
pub(crate) enum Test {
    Present,
    /// Inclusive ranges.
    Numbers(Arc<[(i64, i64)]>),
    Texts(Arc<[(Bound<String>, Bound<String>)]>),
    Like(Like),
    /// A stored, searched column holds the word, or with `prefix` one that starts with it.
    Word {
        word: String,
        prefix: bool,
    },
}

#[derive(Clone, Debug)]
pub(crate) enum Predicate {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    Test(Field, Test),
}

impl Predicate {
    pub(crate) const ALWAYS: Self = Self::All(Vec::new());
    pub(crate) const NEVER: Self = Self::Any(Vec::new());

    pub(crate) fn not(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub(crate) fn missing(field: Field) -> Self {
        Self::Test(field, Test::Present).not()
    }

    pub(crate) fn between(field: Field, first: i64, last: i64) -> Self {
        Self::Test(field, Test::Numbers([(first, last)].into()))
    }

    /// Rows in which a system flag is set.
    pub(crate) fn flag(name: &str) -> Self {
        Self::between(Field::stored(name, AttributeType::Boolean), 1, 1)
    }

    /// Rows from the source of this name. With no name, which is `[source]`, every row.
    pub(crate) fn from_source(name: Option<&str>) -> Self {
        let Some(name) = name else { return Self::ALWAYS };
        Self::one_of(Field::stored(system::SOURCE, AttributeType::String), [Cell::Text(name)].into_iter())
    }

    pub(crate) fn one_of<'a>(field: Field, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut numbers = Vec::new();
        let mut texts = Vec::new();
        for cell in cells {
            match cell {
                Cell::Number(number) => numbers.push((number, number)),
                Cell::Text(text) => texts.push((Bound::Included(text.to_owned()), Bound::Included(text.to_owned()))),
                Cell::Null => {}
            }
        }
        let test = if field.kind.is_text() { Test::Texts(texts.into()) } else { Test::Numbers(numbers.into()) };
        Self::Test(field, test)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Metric {
    pub function: Function,
    /// `None` counts rows.
    pub field: Option<Field>,
    pub filter: Option<Predicate>,
    pub per: Vec<Field>,
}

impl Metric {
    pub(crate) const COUNT: Self = Self { function: Function::Count, field: None, filter: None, per: Vec::new() };

    pub(crate) fn kind(&self) -> AttributeType {
        match (self.function, &self.field) {
            (Function::Avg, _) => AttributeType::Float,
            (Function::Count | Function::Distinct, _) | (_, None) => AttributeType::Integer,
            // An export gives a median one more decimal, since it may lie half-way between two values.
            (Function::Sum | Function::Min | Function::Max | Function::Median, Some(field)) => field.kind,
        }
    }
}

/// Where a tally was asked for.
#[derive(Clone, Default)]
pub(crate) struct Place {
    /// For a message.
    pub name: String,
    pub path: Vec<PathStep>,
}

impl Place {
    /// Names the place in an error about a limit.
    pub(crate) fn blame(&self, error: Error) -> Error {
        if error.code != Code::LimitExceeded {
            return error;
        }
        Error { path: self.path.clone(), ..error.in_part(&self.name) }
    }
}

/// Metrics for each combination of `by`. A facet is a tally by one field, and plain metrics one by none.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub place: Place,
    pub by: Vec<Field>,
    pub metrics: Vec<Metric>,
    /// Replaces the scan's predicate.
    pub predicate: Option<Predicate>,
    /// Leaves out the group whose first key is null.
    pub skip_null: bool,
    pub having: Option<Having>,
    /// Positions among the keys and metrics, and whether they descend. Ties are ordered by the keys.
    pub order: Vec<(usize, bool)>,
    pub offset: usize,
    pub limit: usize,
}

/// How well a row fits a search: for each word, the largest share of a value that it makes up.
#[derive(Clone, Debug)]
pub(crate) struct Relevance {
    pub words: Vec<String>,
    pub columns: Vec<Field>,
}

impl Relevance {
    /// The score of a word that is all of a value.
    pub(crate) const WHOLE_VALUE: usize = 1_000;
}

#[derive(Clone, Default)]
pub(crate) struct Page {
    pub select: Vec<Field>,
    /// Ranks before `sort`.
    pub relevance: Option<Relevance>,
    /// Fields, and whether they descend. Together they must tell all rows apart.
    pub sort: Vec<(Field, bool)>,
    /// A [`Found::last`] of the same generation.
    pub after: Option<u64>,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Clone)]
pub(crate) struct Scan {
    pub predicate: Predicate,
    pub tallies: Vec<Tally>,
    pub page: Page,
    pub budget: Budget,
}

pub(crate) struct Table {
    /// Groups before `offset` and `limit`.
    pub total: usize,
    pub rows: Vec<Vec<Value>>,
}

pub(crate) struct Found {
    pub total: u64,
    pub tables: Vec<Table>,
    pub rows: Vec<Vec<Value>>,
    /// The page's last row, if more follow.
    pub last: Option<u64>,
}
