//! Asks a database for a table's primary key and its foreign keys.

use super::dialect::Product;
use super::parameters::{Bound, Statement};
use super::session::Session;
use crate::model::{Cancel, Result};
use crate::source::raw::RawBatch;
use crate::source::sink::Sink;

pub(crate) struct ForeignKey {
    /// The table that it refers to, without its schema.
    pub table: String,
    pub columns: Vec<ColumnPair>,
}

/// A column of a foreign key, and the one that it refers to.
pub(crate) struct ColumnPair {
    pub ours: String,
    /// Empty where SQLite means the primary key's.
    pub theirs: String,
}

impl Session {
    /// Its columns in their order. Empty if it has none, or if this database cannot be asked.
    pub(crate) fn primary_key(&mut self, table: &str) -> Result<Vec<String>> {
        let sql = match self.dialect().server {
            Product::Sqlite => "SELECT name FROM pragma_table_info(:name) WHERE pk > 0 ORDER BY pk",
            Product::Postgres => {
                "SELECT CAST(a.attname AS text) FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid
                 JOIN generate_series(0, 31) place ON place < i.indnkeyatts AND a.attnum = i.indkey[place]
                 WHERE i.indisprimary AND i.indrelid = CAST(CAST(:quoted AS text) AS regclass) ORDER BY place"
            }
            Product::Mysql => {
                "SELECT column_name FROM information_schema.statistics WHERE index_name = 'PRIMARY'
                 AND table_name = :name AND table_schema = COALESCE(:schema, DATABASE()) ORDER BY seq_in_index"
            }
            Product::Oracle => {
                "SELECT k.column_name FROM all_constraints c
                 JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name
                 WHERE c.constraint_type = 'P' AND c.table_name = :name
                 AND c.owner = NVL(:schema, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')) ORDER BY k.position"
            }
            Product::SqlServer => {
                "SELECT COL_NAME(k.object_id, k.column_id) FROM sys.indexes i
                 JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
                 WHERE i.is_primary_key = 1 AND k.key_ordinal > 0 AND i.object_id = OBJECT_ID(:quoted) ORDER BY k.key_ordinal"
            }
            Product::Other => return Ok(Vec::new()),
        };
        self.texts(&self.about_table(sql, table)?)
    }

    /// Empty if this database cannot be asked.
    pub(crate) fn foreign_keys(&mut self, table: &str) -> Result<Vec<ForeignKey>> {
        // Each gives a row for each column: the constraint, the other table, the column and the other's.
        let sql = match self.dialect().server {
            Product::Sqlite => {
                r#"SELECT CAST(id AS text) AS k, "table", "from", coalesce("to", '') AS other
                   FROM pragma_foreign_key_list(:name) ORDER BY id DESC, seq"#
            }
            Product::Postgres => {
                "SELECT CAST(c.conname AS text) AS k, CAST(t.relname AS text) AS t,
                        CAST(ours.attname AS text) AS ours, CAST(theirs.attname AS text) AS theirs
                 FROM pg_constraint c
                 JOIN pg_class t ON t.oid = c.confrelid AND NOT t.relispartition
                 JOIN generate_series(1, 32) place ON place <= cardinality(c.conkey)
                 JOIN pg_attribute ours ON ours.attrelid = c.conrelid AND ours.attnum = c.conkey[place]
                 JOIN pg_attribute theirs ON theirs.attrelid = c.confrelid AND theirs.attnum = c.confkey[place]
                 WHERE c.contype = 'f' AND c.conrelid = CAST(CAST(:quoted AS text) AS regclass)
                 ORDER BY c.conname, place"
            }
            Product::Mysql => {
                "SELECT constraint_name, referenced_table_name, column_name, referenced_column_name
                 FROM information_schema.key_column_usage
                 WHERE referenced_table_name IS NOT NULL AND table_name = :name
                   AND table_schema = COALESCE(:schema, DATABASE())
                 ORDER BY constraint_name, ordinal_position"
            }
            Product::Oracle => {
                "SELECT c.constraint_name, theirs.table_name, ours.column_name AS ours, theirs.column_name AS theirs
                 FROM all_constraints c
                 JOIN all_cons_columns ours ON ours.owner = c.owner AND ours.constraint_name = c.constraint_name
                 JOIN all_cons_columns theirs ON theirs.owner = c.r_owner
                  AND theirs.constraint_name = c.r_constraint_name AND theirs.position = ours.position
                 WHERE c.constraint_type = 'R' AND c.table_name = :name
                   AND c.owner = NVL(:schema, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'))
                 ORDER BY c.constraint_name, ours.position"
            }
            Product::SqlServer => {
                "SELECT OBJECT_NAME(constraint_object_id) AS k, OBJECT_NAME(referenced_object_id) AS t,
                        COL_NAME(parent_object_id, parent_column_id) AS ours,
                        COL_NAME(referenced_object_id, referenced_column_id) AS theirs
                 FROM sys.foreign_key_columns WHERE parent_object_id = OBJECT_ID(:quoted)
                 ORDER BY constraint_object_id, constraint_column_id"
            }
            Product::Other => return Ok(Vec::new()),
        };
        let statement = self.about_table(sql, table)?;
        let mut keys: Vec<ForeignKey> = Vec::new();
        let mut last_constraint = String::new();
        let mut keep = |batch: RawBatch| {
            for row in 0..batch.rows() {
                let cell = |column| batch.cell(row, column).unwrap_or_default().to_owned();
                let constraint = cell(0);
                let pair = ColumnPair { ours: cell(2), theirs: cell(3) };
                match keys.last_mut() {
                    Some(key) if constraint == last_constraint => key.columns.push(pair),
                    _ => keys.push(ForeignKey { table: cell(1), columns: vec![pair] }),
                }
                last_constraint = constraint;
            }
            Ok(())
        };
        self.query("the query", &statement, &mut Sink::new(&Cancel::default(), &mut keep))?;
        Ok(keys)
    }

    /// `sql` may use `:name`, `:schema` and `:quoted`, which is the table as a query would write it.
    fn about_table(&self, sql: &str, table: &str) -> Result<Statement> {
        let dialect = self.dialect();
        let as_stored = |part: &str| match part.trim_matches(['"', '`', '[', ']']) {
            bare if bare == part && dialect.server == Product::Oracle => Bound::Text(bare.to_uppercase()),
            bare => Bound::Text(bare.to_owned()),
        };
        let TableName { schema, name } = TableName::of(table);
        let value = |parameter: &str| {
            Ok(match parameter {
                "quoted" => Bound::Text(dialect.table(table)),
                "schema" => schema.map_or(Bound::Null, as_stored),
                _ => as_stored(name),
            })
        };
        let mut statement = Statement::default();
        statement.push_written(sql, dialect, &value)?;
        Ok(statement)
    }
}

/// The parts of a table's name from config, each with its quotes.
#[derive(Debug, PartialEq)]
struct TableName<'a> {
    schema: Option<&'a str>,
    name: &'a str,
}

impl<'a> TableName<'a> {
    /// Splits at the last dot that is outside quotes.
    fn of(table: &'a str) -> Self {
        let mut parts = Self { schema: None, name: table };
        let mut closing_quote = None;
        for (at, character) in table.char_indices() {
            match (closing_quote, character) {
                (Some(quote), _) if character == quote => closing_quote = None,
                (None, '"' | '`') => closing_quote = Some(character),
                (None, '[') => closing_quote = Some(']'),
                (None, '.') => parts = Self { schema: Some(&table[..at]), name: &table[at + 1..] },
                _ => {}
            }
        }
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_in_quotes_names_no_schema() {
        for (table, schema, name) in [
            ("orders", None, "orders"),
            ("erp.orders", Some("erp"), "orders"),
            (r#""orders.2024""#, None, r#""orders.2024""#),
            ("`erp.eu`.`orders.2024`", Some("`erp.eu`"), "`orders.2024`"),
            ("dbo.[orders.2024]", Some("dbo"), "[orders.2024]"),
        ] {
            assert_eq!(TableName::of(table), TableName { schema, name });
        }
    }
}
