//! The values of one expression for a run of rows.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::model::decimal::{self, Decimal};
use crate::model::{AttributeType, Error, Result, Time, Value, limits};

/// Why a row has no result. It becomes an error only if the row is used, so `CASE` and a filter can keep it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    /// It is beyond a stored number, and the column was not made for such.
    NotNarrow,
    TooLarge,
    NoSuchTime,
    Unreadable,
    NegativeLength,
    TooLong,
}

impl Fault {
    /// It never quotes the value, which may be one that the caller is not shown.
    pub(crate) fn error(self) -> Error {
        match self {
            Self::NotNarrow => {
                fault!(OutOfRange, "a number has more than the {} digits that this takes; `round` it", decimal::DIGITS)
            }
            Self::TooLarge => fault!(
                OutOfRange,
                "a number is too large for its type; an exact one has up to {} digits",
                decimal::COMPUTED_DIGITS
            ),
            Self::NoSuchTime => fault!(OutOfRange, "a time lies outside the years 1 to 9999"),
            Self::Unreadable => {
                fault!(InvalidQuery, "`CAST` met a text that is not of its type; keep such rows out with `CASE`")
            }
            Self::NegativeLength => fault!(InvalidQuery, "`substring` was given a negative length"),
            Self::TooLong => fault!(LimitExceeded, "a text is longer than the limit of {} bytes", limits::VALUE_BYTES),
        }
    }
}

/// Of several operands' states, the greatest is that of most operators' result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Present,
    Null,
    Failed(Fault),
}

/// One row's result, or the state of a row that has none.
pub(super) type Outcome<T> = std::result::Result<T, State>;

pub(super) fn or_fail<T>(result: Option<T>, fault: Fault) -> Outcome<T> {
    result.ok_or(State::Failed(fault))
}

/// What stands for a row that is not [`State::Present`] means nothing.
#[derive(Clone)]
pub(super) enum Data<'a> {
    /// Scaled decimals, days, microseconds, or 0 and 1.
    Exact(Vec<i128>),
    Floats(Vec<f64>),
    Texts(Vec<Cow<'a, str>>),
}

#[derive(Clone)]
pub(crate) struct Vector<'a> {
    pub(super) data: Data<'a>,
    pub states: Vec<State>,
}

/// What a [`Data`] holds.
pub(super) trait Item<'a>: Default {
    fn data(items: Vec<Self>) -> Data<'a>;
}

impl<'a> Item<'a> for i128 {
    fn data(items: Vec<Self>) -> Data<'a> {
        Data::Exact(items)
    }
}

impl<'a> Item<'a> for f64 {
    fn data(items: Vec<Self>) -> Data<'a> {
        Data::Floats(items)
    }
}

impl<'a> Item<'a> for Cow<'a, str> {
    fn data(items: Vec<Self>) -> Data<'a> {
        Data::Texts(items)
    }
}

impl<'a> Vector<'a> {
    pub(crate) fn of_exact(numbers: Vec<i128>, states: Vec<State>) -> Self {
        Self { data: Data::Exact(numbers), states }
    }

    pub(crate) fn of_floats(floats: Vec<f64>, states: Vec<State>) -> Self {
        Self { data: Data::Floats(floats), states }
    }

    pub(crate) fn of_texts(texts: Vec<Cow<'a, str>>, states: Vec<State>) -> Self {
        Self { data: Data::Texts(texts), states }
    }

    /// The values must be null or of that type. An exact one may have fewer decimals.
    pub(crate) fn of_values(kind: AttributeType, values: impl Iterator<Item = &'a Value> + Clone) -> Self {
        let states = values.clone().map(|value| if value.is_null() { State::Null } else { State::Present }).collect();
        let text_of = |value: &'a Value| if let Value::Text(text) = value { text.as_str() } else { "" };
        let exact_of = |value: &Value| match *value {
            Value::Number(number) => number.rounded(kind.scale()),
            Value::Boolean(boolean) => boolean.into(),
            Value::Date(number) | Value::Timestamp(Time(number)) => number.into(),
            _ => 0,
        };
        match kind {
            AttributeType::Float => {
                Self::of_floats(values.map(|value| value.to_float().unwrap_or(0.0)).collect(), states)
            }
            _ if kind.is_text() => Self::of_texts(values.map(|value| text_of(value).into()).collect(), states),
            _ => Self::of_exact(values.map(exact_of).collect(), states),
        }
    }

    pub(super) fn repeat(value: &'a Value, kind: AttributeType, rows: usize) -> Self {
        let one = Self::of_values(kind, std::iter::once(value));
        let data = match one.data {
            Data::Exact(numbers) => Data::Exact(vec![numbers[0]; rows]),
            Data::Floats(floats) => Data::Floats(vec![floats[0]; rows]),
            Data::Texts(texts) => Data::Texts(vec![texts[0].clone(); rows]),
        };
        Self { data, states: vec![one.states[0]; rows] }
    }

    /// Calls `compute` for each row in which all the operands are present.
    #[inline]
    pub(super) fn strict<T: Item<'a>>(operands: &[Vector], mut compute: impl FnMut(usize) -> Outcome<T>) -> Self {
        let mut states = operands[0].states.clone();
        for operand in &operands[1..] {
            for (state, other) in states.iter_mut().zip(&operand.states) {
                if *other != State::Present {
                    *state = (*state).max(*other);
                }
            }
        }
        let items = states.iter_mut().enumerate().map(|(row, state)| {
            if *state != State::Present {
                return T::default();
            }
            compute(row).unwrap_or_else(|absent| {
                *state = absent;
                T::default()
            })
        });
        Self { data: T::data(items.collect()), states }
    }

    /// Empty unless the vector is of that sort. So are the next two.
    pub(crate) fn exact(&self) -> &[i128] {
        if let Data::Exact(numbers) = &self.data { numbers } else { &[] }
    }

    pub(crate) fn floats(&self) -> &[f64] {
        if let Data::Floats(floats) = &self.data { floats } else { &[] }
    }

    pub(crate) fn texts(&self) -> &[Cow<'a, str>] {
        if let Data::Texts(texts) = &self.data { texts } else { &[] }
    }

    /// How the row's value compares with that in another vector of the same type.
    #[inline]
    pub(super) fn order(&self, other: &Self, row: usize) -> Ordering {
        match (&self.data, &other.data) {
            (Data::Exact(ours), Data::Exact(theirs)) => ours[row].cmp(&theirs[row]),
            (Data::Floats(ours), Data::Floats(theirs)) => (ours[row] + 0.0).total_cmp(&(theirs[row] + 0.0)),
            _ => self.texts()[row].cmp(&other.texts()[row]),
        }
    }

    /// Moves a row here from another vector of the same type.
    #[inline]
    pub(super) fn take_row(&mut self, other: &mut Self, row: usize) {
        self.states[row] = other.states[row];
        match (&mut self.data, &mut other.data) {
            (Data::Exact(ours), Data::Exact(theirs)) => ours[row] = theirs[row],
            (Data::Floats(ours), Data::Floats(theirs)) => ours[row] = theirs[row],
            (Data::Texts(ours), Data::Texts(theirs)) => ours[row] = std::mem::take(&mut theirs[row]),
            _ => unreachable!("the operands were given one type"),
        }
    }

    pub(crate) fn value(&self, row: usize, kind: AttributeType) -> Result<Value> {
        match self.states[row] {
            State::Present => {}
            State::Null => return Ok(Value::Null),
            State::Failed(fault) => return Err(fault.error()),
        }
        Ok(match (&self.data, kind) {
            (Data::Texts(texts), _) => Value::Text(texts[row].to_string()),
            (Data::Floats(floats), _) => Value::Float(floats[row] + 0.0),
            (Data::Exact(numbers), AttributeType::Boolean) => Value::Boolean(numbers[row] != 0),
            (Data::Exact(numbers), AttributeType::Date) => Value::Date(numbers[row] as i64),
            (Data::Exact(numbers), AttributeType::Timestamp) => Value::Timestamp(Time(numbers[row] as i64)),
            (Data::Exact(numbers), _) => Value::Number(Decimal { units: numbers[row], scale: kind.scale() }),
        })
    }
}
