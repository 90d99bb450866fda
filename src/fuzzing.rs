//! What must hold for any input to the parsers. Seeded cases run with the tests, and `.ci/fuzz` feeds them to libFuzzer.

mod expressions;
mod home;
mod paging;
mod querying;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use expressions::expressions;
use jiff::tz::TimeZone;
pub use paging::cursors;
pub use querying::queries;

use crate::config::Definition;
use crate::model::sql_text::parameter_names;
use crate::model::{AttributeType, Cancel, IdentifierRequest, Value};
use crate::source::files::{Files, Reader};
use crate::source::{Purpose, RawBatch, Sink, Typer};

/// An identifier that is accepted is read back from the way it is shown.
pub fn identifiers(input: &[u8]) {
    let controllers = ["org".to_owned(), "year".to_owned()];
    let read = |text: String| IdentifierRequest(text.into()).scopes(&controllers);
    for scope in read(String::from_utf8_lossy(input).into()).unwrap_or_default() {
        if scope.identifier.check_length().is_ok() {
            assert_eq!(read(scope.identifier.to_string()), Ok(vec![scope]));
        }
    }
}

/// Every parameter that is found is a name after a colon.
pub fn sql_parameters(input: &[u8]) {
    let sql = String::from_utf8_lossy(input);
    for name in parameter_names(&sql) {
        assert!(!name.is_empty() && sql.contains(&format!(":{name}")));
    }
}

/// A value that is accepted is read back from the way it is shown.
pub fn values(input: &[u8]) {
    use AttributeType::*;
    let text = std::string::String::from_utf8_lossy(input);
    for kind in [Integer, Decimal(2), Decimal(18), Float, Boolean, Date, Timestamp] {
        if let Some(cell) = kind.read(&text) {
            assert_eq!(kind.read(&Value::from_cell(kind, cell).to_string()), Some(cell), "{kind}");
        }
    }
}

/// Numbers and dates as people write them, in a file: each row is typed or rejected, and its values can be shown.
pub fn files(input: &[u8]) {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    let definition: Arc<Definition> = toml::from_str("").unwrap();
    let source = definition.sources[0].clone();
    std::fs::write(&file, input).unwrap();
    let typer = Typer::new(definition, source.clone(), TimeZone::get("Europe/Paris").unwrap(), &[], false);
    let mut check = |raw: RawBatch| {
        let rows = raw.rows() + raw.rejected.len();
        let typed = typer.read(typer.match_columns(raw, Purpose::Rows)?);
        assert_eq!(typed.batch.rows + typed.rejected.len(), rows);
        for (_, column) in &typed.batch.columns {
            for row in 0..typed.batch.rows {
                let value = column.value(row);
                assert!(value.is_null() || column.kind.read(&value.to_string()).is_some());
            }
        }
        Ok(())
    };
    let bytes_read = AtomicU64::new(0);
    let reader = Reader::of_source(&source, &[], &bytes_read);
    let read =
        Files::one("input", file.path().into()).unwrap().read(&reader, &mut Sink::new(&Cancel::default(), &mut check));
    drop(read.and_then(|()| typer.settle()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    const VALUE: &str = "[-+(]?[0-9]{0,20}[.,]?[0-9]{0,20}(e-?[0-9]{1,3})?|[0-9]{1,4}[-/.][01][0-9][-/.][0-3][0-9]{1,3}([T ][0-2][0-9]:[0-6][0-9](:[0-9.]{2,12})?(Z|[-+][01][0-9]:30)?)?";

    proptest! {
        #![proptest_config(crate::model::seeded())]
        #[test]
        fn identifiers_read_back(text in r"[a é\\|]{0,12}") {
            super::identifiers(text.as_bytes());
        }

        #[test]
        fn parameters_are_names(sql in r#"[:'"`$é*/\n a-]{0,24}"#) {
            super::sql_parameters(sql.as_bytes());
        }

        #[test]
        fn values_read_back_and_rows_are_typed_or_rejected(first in VALUE, second in VALUE) {
            super::values(first.as_bytes());
            super::files(format!("a;b\n{first};{second}\n{second};x\n").as_bytes());
        }

        #[test]
        fn queries_with_awkward_values_are_refused_or_answered_rightly(name in "[infstdl]", value in VALUE, unit in "year|week|hour|day") {
            let filtered = serde_json::json!({"filter": {&name: {"gte": value}}, "metrics": [format!("median({name})")]});
            super::queries(filtered.to_string().as_bytes());
            for by in [format!("{unit}({name})"), format!("bucket({name}, {value})")] {
                let grouped = serde_json::json!({"groups": {"g": {"by": [by]}}, "timezone": "Pacific/Apia"});
                super::queries(grouped.to_string().as_bytes());
            }
        }

        #[test]
        fn expressions_are_refused_or_answer_alike(
            left in r"[infstd]|(abs|length|sum|round)\([infs]\)|CAST\([sn] AS (int|date|text)\)|NULL",
            operator in r"[-+*/<=>]|<>|>=|\|\||AND|LIKE|IS NULL OR",
            right in r"[infstd]|-?[0-9]{1,20}(\.[0-9]{1,3})?|'(a%|2024-02-29|)'|current_date|INTERVAL '1 month'",
            negation in "|NOT",
        ) {
            super::expressions(format!("{negation} ({left} {operator} {right})").as_bytes());
        }

        #[test]
        fn composed_queries_are_refused_or_answered_rightly(choices in prop::collection::vec(any::<u8>(), 0..64)) {
            super::queries(&choices);
        }

        #[test]
        fn a_changed_cursor_gives_only_granted_rows_in_order(order: u8, place in 0usize..20, change in prop_oneof![0u8..8, any::<u8>()]) {
            let mut input = vec![order];
            input.resize(1 + place, 0);
            input.push(change);
            super::cursors(&input);
        }
    }
}
