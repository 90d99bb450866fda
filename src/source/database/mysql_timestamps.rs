//! Has MySQL give each TIMESTAMP in UTC, whatever its session's zone. A local time is ambiguous when clocks go back.

use super::dialect::Dialect;
use crate::model::sql_text::{OuterWords, Syntax};

/// A column of a query's result.
pub(super) struct ResultColumn {
    pub name: String,
    pub is_instant: bool,
}

fn in_utc(expression: &str, name: &str) -> String {
    format!("CAST('1970-01-01' AS DATETIME(6)) + INTERVAL UNIX_TIMESTAMP({expression}) SECOND AS {name}")
}

/// The query with those columns changed. `None` if it has none.
pub(super) fn with_timestamps_in_utc(sql: &str, columns: &[ResultColumn], dialect: Dialect) -> Option<String> {
    if !columns.iter().any(|column| column.is_instant) {
        return None;
    }
    let mut by_name = Vec::new();
    for column in columns {
        let name = dialect.quote(&column.name);
        by_name.push(if column.is_instant { in_utc(&name, &name) } else { name });
    }
    let by_name = by_name.join(", ");
    // Through a derived table MySQL goes by the local time after all, so that is the last resort. MariaDB does not.
    Some(
        in_place(sql, columns, &by_name, dialect)
            .unwrap_or_else(|| format!("SELECT {by_name} FROM ({}) q", keeping_its_order(sql))),
    )
}

/// `None` unless there is one select list, which is `*` or names each of those columns plainly.
fn in_place(sql: &str, columns: &[ResultColumn], by_name: &str, dialect: Dialect) -> Option<String> {
    let words = OuterWords::of(sql, Syntax::Mysql);
    if words.find(&["UNION", "EXCEPT", "INTERSECT", "GROUP", "HAVING"]).is_some() {
        return None;
    }
    let items = words.select_list();
    let mut changed = sql.to_owned();
    if let [all] = &items[..]
        && sql[all.clone()].trim() == "*"
    {
        changed.replace_range(all.clone(), &format!(" {by_name} "));
        return Some(changed);
    }
    if items.len() != columns.len() || items.iter().any(|item| sql[item.clone()].trim().ends_with('*')) {
        return None;
    }
    for (item, column) in items.into_iter().zip(columns).rev().filter(|(_, column)| column.is_instant) {
        let written = &sql[item.clone()];
        let expression =
            written[..OuterWords::of(written, Syntax::Mysql).find(&["AS"]).unwrap_or(written.len())].trim();
        if !expression.chars().all(|letter| letter.is_alphanumeric() || "_$.`".contains(letter)) {
            return None;
        }
        changed.replace_range(item, &format!(" {} ", in_utc(expression, &dialect.quote(&column.name))));
    }
    Some(changed)
}

/// MariaDB keeps a derived table's order only if it has a limit.
fn keeping_its_order(sql: &str) -> String {
    let words = OuterWords::of(sql, Syntax::Mysql);
    let needs_limit = words.find(&["ORDER"]).is_some() && words.find(&["LIMIT", "FETCH", "FOR", "LOCK"]).is_none();
    if needs_limit { format!("{sql} LIMIT {}", i64::MAX) } else { sql.to_owned() }
}
