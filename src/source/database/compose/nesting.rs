//! Takes a query apart for SQL Server, which allows no `WITH`, bare `ORDER BY` or `OPTION` in a derived table.

use crate::model::sql_text::{OuterWords, Syntax};

pub(super) struct Nested<'a> {
    /// It goes before the outer query.
    pub with: &'a str,
    pub select: &'a str,
    /// It goes after the outer query.
    pub option: &'a str,
}

impl<'a> Nested<'a> {
    pub(super) fn of(sql: &'a str, syntax: Syntax) -> Self {
        if syntax != Syntax::SqlServer {
            return Self { with: "", select: sql, option: "" };
        }
        let words = OuterWords::of(sql, syntax);
        let select = words.find(&["SELECT"]).unwrap_or(0);
        // A later `WITH` gives a table its hints.
        let with = words.find(&["WITH"]).filter(|with| *with < select);
        let start = if with.is_some() { select } else { 0 };
        let option = words.find(&["OPTION"]).filter(|option| *option > start).unwrap_or(sql.len());
        // An order that chooses rows is allowed, and must stay. `TOP` in one branch of a union does not go with it.
        let has_top = words.find(&["TOP"]).is_some() && words.find(&["UNION", "EXCEPT", "INTERSECT"]).is_none();
        let order = words.find(&["ORDER"]).filter(|order| (start..option).contains(order));
        let end = match order {
            Some(order) if !has_top && OuterWords::of(&sql[order..], syntax).find(&["OFFSET"]).is_none() => order,
            _ => option,
        };
        Self { with: with.map_or("", |with| &sql[with..start]), select: &sql[start..end], option: &sql[option..] }
    }
}
