//! The form in which a value goes to an ODBC driver.

use jiff::tz::TimeZone;

use super::dialect::Product;
use super::parameters::Bound;
use super::postgres;

#[derive(Debug, PartialEq)]
pub(super) enum Binding {
    Null,
    Integer(i64),
    /// ASCII, which every client character set has. On SQL Server, wide text would keep a `varchar` index from serving.
    Narrow(String),
    /// UTF-16, which no driver's setting can garble.
    Wide(String),
}

impl Binding {
    /// `zone` is the connection's.
    pub(super) fn of(value: &Bound, server: Product, zone: &TimeZone) -> Self {
        let text = match (value, server) {
            // Oracle's driver takes no 64-bit integer. These two convert text to what it is compared with.
            (Bound::Integer(number), _) if !matches!(server, Product::Oracle | Product::Postgres) => {
                return Self::Integer(*number);
            }
            (_, Product::Postgres) => postgres::text_of(value, zone),
            // It takes a `datetime2` for UTC beside a `datetimeoffset`, and reads this spelling in every language.
            (Bound::Since { .. } | Bound::Clock(_), Product::SqlServer) => {
                value.text(&TimeZone::UTC).map(|text| text.replace(' ', "T"))
            }
            _ => value.text(zone),
        };
        match text {
            None => Self::Null,
            Some(text) if text.is_ascii() => Self::Narrow(text),
            Some(text) => Self::Wide(text),
        }
    }
}
