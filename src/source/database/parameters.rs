//! Statements, and the values that are bound to their placeholders.

use jiff::tz::TimeZone;

use super::dialect::Dialect;
use crate::model::sql_text::{Scanned, scan};
use crate::model::time::civil_time;
use crate::model::{Result, Time};

const SECRET_NAMES: [&str; 5] = ["password", "passwd", "pwd", "secret", "token"];

/// A value bound to a placeholder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bound {
    Null,
    /// The server converts it to what the SQL compares it with.
    Text(String),
    Integer(i64),
    /// A reading of a clock in microseconds, which is sent to the second.
    Clock(i64),
    /// A lower bound for timestamps.
    Since {
        instant: Time,
        /// The same for those with no zone: the lowest reading of the source's clock from then on.
        local: i64,
    },
}

/// Liveset's own placeholders, with a value for each.
#[derive(Clone, Default)]
pub(crate) struct Statement {
    pub sql: String,
    /// What the job should say of how it was written.
    pub notes: Vec<String>,
    pub(super) values: Vec<Bound>,
    /// The values that are only asked `IS NULL`, from which no type can be inferred.
    pub(super) untyped: Vec<usize>,
    /// The values whose names say that they are not for a log.
    secret: Vec<usize>,
}

/// A clock's reading to the second, as every database reads it.
pub(super) fn clock_text(local: i64) -> String {
    civil_time(local.clamp(Time::MIN.0, Time::MAX.0)).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

impl Bound {
    /// For SQL that may compare it with either kind of timestamp. `zone` is that of the source's clock.
    pub(crate) fn since(instant: Time, zone: &TimeZone) -> Self {
        Self::Since { instant, local: instant.lowest_local_from(zone) }
    }

    /// For a column that is known to hold instants.
    pub(super) fn since_instant(instant: Time) -> Self {
        Self::Since { instant, local: Time::MAX.0 }
    }

    /// For servers that take every value as text. `zone` is the one in which the server compares that with an instant.
    pub(super) fn text(&self, zone: &TimeZone) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Text(text) => Some(text.clone()),
            Self::Integer(number) => Some(number.to_string()),
            Self::Clock(local) => Some(clock_text(*local)),
            Self::Since { instant, local } => Some(clock_text(instant.lowest_local_from(zone).min(*local))),
        }
    }
}

impl Statement {
    pub(super) fn push(&mut self, sql: &str) {
        self.sql += sql;
    }

    pub(super) fn bind(&mut self, value: Bound, dialect: Dialect) {
        let number = self.values.len() + 1;
        let placeholder = match value {
            Bound::Since { .. } => dialect.time_placeholder(number),
            Bound::Clock(_) => dialect.clock_placeholder(number),
            _ => dialect.placeholder(number),
        };
        self.push(&placeholder);
        self.values.push(value);
    }

    /// The bound values, for a log.
    pub(super) fn shown_values(&self) -> Vec<String> {
        let mut shown = Vec::new();
        for (at, value) in self.values.iter().enumerate() {
            shown.push(match value {
                _ if self.secret.contains(&at) => "***".to_owned(),
                Bound::Null => "NULL".to_owned(),
                Bound::Text(text) => format!("'{text}'"),
                Bound::Integer(number) => number.to_string(),
                Bound::Clock(local) => clock_text(*local),
                Bound::Since { instant, .. } => instant.to_string(),
            });
        }
        shown
    }

    /// Adds hand-written SQL, without its closing semicolon.
    pub(super) fn push_written(
        &mut self,
        sql: &str,
        dialect: Dialect,
        value: &dyn Fn(&str) -> Result<Bound>,
    ) -> Result<()> {
        let Scanned { names, end } = scan(sql, dialect.syntax());
        let mut copied = 0;
        for name in names {
            self.push(&sql[copied..name.start - 1]);
            copied = name.end;
            let following = sql[copied..].trim_start().get(..3).unwrap_or("");
            if following.trim_end().eq_ignore_ascii_case("is") {
                self.untyped.push(self.values.len());
            }
            let lowercase = sql[name.clone()].to_lowercase();
            if SECRET_NAMES.iter().any(|word| lowercase.contains(word)) {
                self.secret.push(self.values.len());
            }
            self.bind(value(&sql[name])?, dialect);
        }
        self.push(&sql[copied..end.max(copied)]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::source::database::dialect::Product;

    fn written(sql: &str) -> String {
        let mut statement = Statement::default();
        statement
            .push_written(sql, Dialect { server: Product::Postgres, odbc: false }, &|name| Ok(Bound::Text(name.into())))
            .unwrap();
        statement.sql
    }

    #[test]
    fn only_real_parameters_become_placeholders() {
        assert_eq!(
            written("SELECT :a::date, ':b', \":c\" -- :d\n, $x$:e$x$, v[lo:hi] /* :f */, :größe; -- end"),
            "SELECT $1::date, ':b', \":c\" -- :d\n, $x$:e$x$, v[lo:hi] /* :f */, $2"
        );
        assert_eq!(written(r"SELECT E'\':a', '\', :b"), r"SELECT E'\':a', '\', $1");
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn text_in_quotes_is_left_alone(text in "[^']*", noise in "[:'\"$eE\\\\é*/; a-]{0,20}") {
            prop_assert_eq!(written(&format!("SELECT '{text}', :x")), format!("SELECT '{text}', $1"));
            prop_assert!(noise.contains(':') || noise.starts_with(&written(&noise)));
        }
    }
}
