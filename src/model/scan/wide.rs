//! Exact numbers too large for a column's 64 bits, kept as texts that sort as the numbers do.

use crate::model::decimal::Decimal;
use crate::model::{AttributeType, Cell, Value};

const SIGN: u128 = 1 << 127;

pub(crate) fn text_of(units: i128) -> String {
    format!("{:032x}", units.cast_unsigned() ^ SIGN)
}

pub(crate) fn units_of(text: &str) -> i128 {
    (u128::from_str_radix(text, 16).expect("a wide column holds what `text_of` wrote") ^ SIGN).cast_signed()
}

pub(super) fn value_of(kind: AttributeType, cell: Cell) -> Value {
    let Cell::Text(text) = cell else { return Value::Null };
    Value::Number(Decimal { units: units_of(text), scale: kind.scale() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_sort_as_their_numbers_and_read_back() {
        let numbers = [i128::MIN, -(1 << 70), -1, 0, 1, 255, 1 << 70, i128::MAX];
        let texts = numbers.map(text_of);
        assert!(texts.is_sorted());
        assert_eq!(texts.map(|text| units_of(&text)), numbers);
    }
}
