//! Asks a database for a table's primary key.

use super::dialect::Product;
use super::parameters::{Bound, Statement};
use super::session::Session;
use crate::model::Result;

impl Session {
    /// Its columns in their order. Empty if it has none, or if this database cannot be asked.
    pub(crate) fn primary_key(&mut self, table: &str) -> Result<Vec<String>> {
        let dialect = self.dialect();
        let sql = match dialect.server {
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
        let as_stored = |part: &str| match part.trim_matches(['"', '`', '[', ']']) {
            bare if bare == part && dialect.server == Product::Oracle => Bound::Text(bare.to_uppercase()),
            bare => Bound::Text(bare.to_owned()),
        };
        let value = |parameter: &str| {
            Ok(match (parameter, table.rsplit_once('.')) {
                ("quoted", _) => Bound::Text(dialect.table(table)),
                ("schema", Some((schema, _))) => as_stored(schema),
                ("schema", None) => Bound::Null,
                (_, Some((_, name))) => as_stored(name),
                (_, None) => as_stored(table),
            })
        };
        let mut statement = Statement::default();
        statement.push_written(sql, dialect, &value)?;
        self.texts(&statement)
    }
}
