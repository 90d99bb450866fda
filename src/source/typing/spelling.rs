//! Numbers and dates as people write them.

use std::borrow::Cow;

use jiff::fmt::strtime;

use super::ways::{DateOrder, DecimalMark};
use crate::model::time::{self, Written, digits};

/// What stands for "no value" in a column that is not text.
pub(in crate::source) fn is_missing(text: &str) -> bool {
    const MISSING: [&str; 11] = ["", "NA", "N/A", "#N/A", "NULL", "(null)", "\\N", "NaN", "None", "NaT", "-"];
    text.len() <= 6 && MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing))
}

/// Values that databases hold and that have no place among numbers or dates.
pub(super) fn is_non_finite_or_zero_date(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+']);
    let zero_part = |range| text.get(range).is_some_and(|part: &str| part.bytes().all(|byte| byte == b'0'));
    let is_date = text.len() >= 10 && text.as_bytes()[4] == b'-' && text.as_bytes()[7] == b'-';
    ["nan", "inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word))
        || (is_date && (zero_part(0..4) || zero_part(5..7) || zero_part(8..10)))
        || is_zero_date(text)
}

/// `00.00.0000` or `0000-00-00`, perhaps with a clock of zeros, which SAP and MySQL write for "no date".
pub(super) fn is_zero_date(text: &str) -> bool {
    const ZERO_DATES: [&str; 4] = ["00.00.0000", "00/00/0000", "00-00-0000", "0000-00-00"];
    let Some((date, clock)) = text.split_at_checked(10) else { return false };
    ZERO_DATES.contains(&date) && clock.chars().all(|character| "0:. ".contains(character))
}

const CURRENCY_SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];

pub(super) fn currency_sign(text: &str) -> Option<char> {
    text.chars().find(|character| CURRENCY_SIGNS.contains(character))
}

/// If most of a string column's first values are numbers or dates, or nearly so: one that is not.
pub(super) fn stray_among_figures<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Option<&'a str> {
    let values = values.filter(|text| !is_missing(text.trim()) && !is_zero_date(text.trim()));
    let sample: Vec<&str> = values.clone().take(50).collect();
    let figures = sample.iter().filter(|text| is_figure(text.trim_end_matches('%'))).count();
    if figures * 2 < sample.len()
        || sample.iter().any(|text| looks_like_code(text.trim()) && date(text.trim(), DateOrder::DayFirst).is_none())
    {
        return None;
    }
    let dates = sample.iter().filter(|text| is_date(text)).count();
    let is_like_most = if dates * 2 > figures { is_date } else { is_number };
    values.clone().find(|text| !is_like_most(text)).or(sample.first().copied())
}

/// Two of the values that differ only in zeros after their last decimal, the longer first.
pub(super) fn same_number_twice<'a>(values: impl Iterator<Item = &'a str> + Clone) -> Option<(&'a str, &'a str)> {
    let mut by_shortest = foldhash::HashMap::default();
    for text in values.clone().filter(|text| text.ends_with('0')) {
        let shortest = text.trim_end_matches('0');
        let has_decimals = shortest.rsplit_once(['.', ',']).is_some_and(|(_, decimals)| !decimals.is_empty());
        if has_decimals && let Some(other) = by_shortest.insert(shortest, text) {
            return Some(if other.len() > text.len() { (other, text) } else { (text, other) });
        }
    }
    if by_shortest.is_empty() {
        return None;
    }
    values.into_iter().find_map(|text| Some((*by_shortest.get(text)?, text)))
}

fn is_figure(text: &str) -> bool {
    is_number(text) || is_date(text)
}

/// Under either convention.
fn is_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].into_iter().any(|mark| plain_number(text.trim(), mark).is_some())
}

/// Under either convention.
fn is_date(text: &str) -> bool {
    [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().any(|order| date(text.trim(), order).is_some())
}

/// A number without its currency sign and thousands separators, with a point and a leading sign. `None` if it is no number
/// when written with this decimal mark.
pub(in crate::source) fn plain_number(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let is_sign_or_wide_digit =
        |character: char| CURRENCY_SIGNS.contains(&character) || ('０'..='９').contains(&character);
    if text.len() < 100 && text.chars().any(is_sign_or_wide_digit) {
        let bare = narrow_without_currency(text)?;
        let plain = plain_number(&bare, mark)?;
        return Some(Cow::Owned(plain.into_owned()));
    }
    let (point, grouping) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let negative = without_minus(text);
    let unsigned = negative.or_else(|| text.strip_prefix('+')).unwrap_or(text);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
    let separator = whole.chars().find(|character| !character.is_ascii_digit());
    if let Some(separator) = separator {
        let is_separator = [grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’'].contains(&separator);
        if !is_separator || !has_regular_groups(whole, separator) {
            return None;
        }
    }
    let valid_exponent = exponent.is_empty() || exponent[1..].parse::<i16>().is_ok();
    if !all_digits(fraction) || !valid_exponent || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    if separator.is_none() && mark == DecimalMark::Point && (negative.is_none() || text.starts_with('-')) {
        return Some(Cow::Borrowed(text));
    }
    let sign = if negative.is_some() { "-" } else { "" };
    let whole: String = whole.chars().filter(char::is_ascii_digit).collect();
    let point = if fraction.is_empty() { "" } else { "." };
    Some(Cow::Owned(format!("{sign}{whole}{point}{fraction}{exponent}")))
}

/// The text with ASCII for its full-width characters, less one currency sign. `None` if it has several signs, or digits
/// on both sides of one.
fn narrow_without_currency(text: &str) -> Option<String> {
    let narrow: String = unicode_normalization::UnicodeNormalization::nfkc(text).collect();
    let (before, after) = narrow.split_once(CURRENCY_SIGNS).unwrap_or((&narrow, ""));
    // A spreadsheet's accounting format shows zero as a sign and a dash.
    if matches!((before.trim(), after.trim()), ("", "-") | ("-", "")) {
        return Some("0".to_owned());
    }
    let has_digits = |part: &str| part.bytes().any(|byte| byte.is_ascii_digit());
    if has_digits(before) == has_digits(after) || currency_sign(after).is_some() {
        return None;
    }
    Some([before.trim(), after.trim()].concat())
}

/// What is left of `(5)`, `-5` or `5-`. `None` if it is not negative.
fn without_minus(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix('(')
        && let Some(inside) = rest.strip_suffix(')')
    {
        return Some(inside);
    }
    text.strip_prefix(['-', '\u{2212}']).or_else(|| text.strip_suffix('-'))
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the digits are in groups of three, or of two before the last as in India. `whole` holds the separator.
fn has_regular_groups(whole: &str, separator: char) -> bool {
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else { return false };
    let in_threes = middle.iter().all(|group| group.len() == 3);
    let in_twos = separator == ',' && middle.iter().all(|group| group.len() == 2);
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && (in_threes || in_twos)
        && last.len() == 3
        && groups.iter().all(|group| all_digits(group))
}

/// Whether reading it as a number would lose something that tells it from other codes: `007`, `+4930123`, `12E3`.
pub(super) fn looks_like_code(text: &str) -> bool {
    let bare_exponent = text
        .split_once('E')
        .is_some_and(|(before, after)| !before.contains(['.', ',']) && !after.starts_with(['+', '-']));
    let phone = text.starts_with('+') && text.len() > 7 && !text.contains(['.', ',']);
    bare_exponent || phone || matches!(text.trim_start_matches(['-', '+']).as_bytes(), [b'0', b'0'..=b'9', ..])
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ParsedDate {
    pub written: Written,
    /// Whether the year had two digits, so that its century is a guess.
    pub short_year: bool,
}

impl From<Written> for ParsedDate {
    fn from(written: Written) -> Self {
        Self { written, short_year: false }
    }
}

/// A date in one of the usual spellings.
pub(super) fn date(text: &str, order: DateOrder) -> Option<ParsedDate> {
    if let Some(written) = Written::iso(text) {
        return Some(written.into());
    }
    let mut rest = text;
    let first = date_part(&mut rest)?;
    let separator = skip_separator(&mut rest)?;
    let second = date_part(&mut rest)?;
    let second_separator = skip_separator(&mut rest)?;
    let DatePart::Number(third, third_digits) = date_part(&mut rest)? else { return None };
    let (year, year_digits, month, day) = match (first, second) {
        (DatePart::Month(month), DatePart::Number(day, ..=2))
        | (DatePart::Number(day, ..=2), DatePart::Month(month)) => (third, third_digits, month, day),
        (DatePart::Number(year, 4), DatePart::Month(month)) => (year, 4, month, third),
        _ if separator != second_separator || separator == ' ' => return None,
        // `1.2.10` and `10-11-12` are more often codes than dates.
        (DatePart::Number(_, a), DatePart::Number(_, b))
            if a < 4 && third_digits == 2 && separator != '/' && (separator, a, b) != ('.', 2, 2) =>
        {
            return None;
        }
        (DatePart::Number(year, 4), DatePart::Number(month, ..=2)) if third_digits <= 2 => (year, 4, month, third),
        // Nobody writes the month first with dots.
        (DatePart::Number(month, ..=2), DatePart::Number(day, ..=2))
            if order == DateOrder::MonthFirst && separator != '.' =>
        {
            (third, third_digits, month, day)
        }
        (DatePart::Number(day, ..=2), DatePart::Number(month, ..=2)) => (third, third_digits, month, day),
        _ => return None,
    };
    let year = match year_digits {
        4 => year,
        2 => year + if year < 69 { 2000 } else { 1900 },
        _ => return None,
    };
    Some(ParsedDate { written: Written::new(year, month, day, rest)?, short_year: year_digits == 2 })
}

/// `20240229`, which is only taken for a date in a column that is known to hold dates.
pub(super) fn compact_date(mut text: &str) -> Option<Written> {
    Written::new(digits(&mut text, 4, 4)?, digits(&mut text, 2, 2)?, digits(&mut text, 2, 2)?, text)
}

/// A date in a `date_format`; a clock may follow a format that has none.
pub(super) fn formatted_date(text: &str, format: &str) -> Option<Written> {
    let (parsed, used) = strtime::BrokenDownTime::parse_prefix(format, text).ok()?;
    let date = parsed.to_date().ok()?;
    let mut written = Written::new(date.year().into(), date.month().into(), date.day().into(), text.get(used..)?)?;
    if parsed.hour().is_some() {
        let clock = parsed.to_time().ok()?.duration_since(jiff::civil::Time::midnight());
        written.clock = Some(clock.as_micros() as i64);
        written.cut = clock.subsec_nanos() % 1_000 != 0;
        written.offset = parsed.offset().map(|offset| i64::from(offset.seconds()) * time::SECOND);
    }
    Some(written)
}

/// Takes `DD/MM/YYYY` as well as strftime's `%d/%m/%Y`.
pub(super) fn strftime_format(format: &str) -> String {
    const FIELDS: [(&str, &str); 11] = [
        (":MM", ":%M"),
        ("YYYY", "%Y"),
        ("YY", "%y"),
        ("MMM", "%b"),
        ("MON", "%b"),
        ("MM", "%m"),
        ("DD", "%d"),
        ("HH24", "%H"),
        ("HH", "%H"),
        ("MI", "%M"),
        ("SS", "%S"),
    ];
    if format.contains('%') {
        return format.to_owned();
    }
    let mut format = format.to_uppercase();
    for (field, directive) in FIELDS {
        format = format.replace(field, directive);
    }
    format
}

#[derive(Clone, Copy)]
enum DatePart {
    /// With its count of digits.
    Number(i64, usize),
    Month(i64),
}

fn date_part(text: &mut &str) -> Option<DatePart> {
    const MONTHS: [&str; 12] = [
        "january",
        "february",
        "march",
        "april",
        "may",
        "june",
        "july",
        "august",
        "september",
        "october",
        "november",
        "december",
    ];
    let before = text.len();
    if let Some(number) = digits(text, 1, 4) {
        return Some(DatePart::Number(number, before - text.len()));
    }
    let (word, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
    let month = MONTHS.iter().position(|month| {
        word.len() >= 3 && month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    })?;
    *text = rest;
    Some(DatePart::Month(month as i64 + 1))
}

fn skip_separator(text: &mut &str) -> Option<char> {
    let separator = text.chars().next().filter(|character| "/-., ".contains(*character))?;
    *text = text[1..].trim_start_matches(' ');
    Some(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_under_one_convention_at_a_time() {
        for (text, with_point, with_comma) in [
            ("1,234.50", Some("1234.50"), None),
            ("1.234,50", None, Some("1234.50")),
            ("1,234", Some("1234"), Some("1.234")),
            ("0,123", None, Some("0.123")),
            ("1 234 567", Some("1234567"), Some("1234567")),
            ("12,34,567", Some("1234567"), None),
            ("(12.5)", Some("-12.5"), None),
            ("12,5-", None, Some("-12.5")),
            ("-$1,234.50", Some("-1234.50"), None),
            ("1.234,50 €", None, Some("1234.50")),
            ("１２．５", Some("12.5"), None),
            ("$-", Some("0"), Some("0")),
            ("- €", Some("0"), Some("0")),
            ("1$2", None, None),
            ("1,2,3", None, None),
            ("10.0.0.1", None, None),
            ("-", None, None),
        ] {
            assert_eq!(plain_number(text, DecimalMark::Point).as_deref(), with_point, "{text}");
            assert_eq!(plain_number(text, DecimalMark::Comma).as_deref(), with_comma, "{text}");
        }
    }

    #[test]
    fn the_usual_date_spellings_give_one_day() {
        let day = Written::iso("2024-03-25").unwrap().days;
        for text in
            ["25/03/2024", "25.3.2024", "25-MAR-24", "25 March 2024", "Mar 25, 2024", "2024/3/25", "25/3/24 1:30 PM"]
        {
            assert_eq!(date(text, DateOrder::DayFirst).map(|date| date.written.days), Some(day), "{text}");
        }
        assert_eq!(date("3/25/2024", DateOrder::MonthFirst).unwrap().written.days, day);
        assert_eq!(formatted_date("25.03.2024", &strftime_format("dd.mm.yyyy")).unwrap().days, day);
        for text in ["3/25/2024", "1.2.10", "10-11-12", "2024-02-30", "Market 1 2024"] {
            assert!(date(text, DateOrder::DayFirst).is_none(), "{text}");
        }
    }
}
