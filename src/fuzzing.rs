//! What must hold for any input to the parsers. Seeded cases run with the tests, and `.ci/fuzz` feeds them to libFuzzer.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::config::{Config, Definition, FileFormat};
use crate::live::Caller;
use crate::load::Service;
use crate::model::{AttributeType, Cancel, IdentifierRequest, Value, parse_json};
use crate::source::database::parameter_names;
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
    parameter_names(&sql).for_each(|name| assert!(!name.is_empty() && sql.contains(&format!(":{name}"))));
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
    let (file, definition) = (tempfile::NamedTempFile::new().unwrap(), Arc::new(Definition::default()));
    std::fs::write(&file, input).unwrap();
    let typer = Typer::new(definition.clone(), TimeZone::get("Europe/Paris").unwrap(), &[], false);
    let mut check = |raw: RawBatch| {
        let rows = raw.rows() + raw.rejected.len();
        let typed = typer.read(typer.match_columns(raw, Purpose::Rows)?);
        assert_eq!(typed.batch.rows + typed.rejected.len(), rows);
        for (_, column) in &typed.batch.columns {
            (0..typed.batch.rows).for_each(|row| {
                assert!(column.kind.read(&column.value(row).to_string()).is_some() || column.value(row).is_null())
            });
        }
        Ok(())
    };
    let (options, bytes_read) = (&definition.source, &AtomicU64::new(0));
    let reader = Reader { options, format: Some(FileFormat::Csv), limit: u64::MAX, bytes_read };
    let read =
        Files::one("input", file.path().into()).unwrap().read(&reader, &mut Sink::new(&Cancel::default(), &mut check));
    drop(read.and_then(|()| typer.settle()));
}

static HOME: LazyLock<(TempDir, Arc<Service>)> = LazyLock::new(|| {
    let home = tempfile::tempdir().unwrap();
    let rows = "i,n,f,s,t,d,l\n1,-9999999999999999.99,1e300,é,0001-01-01T00:00:00Z,9999-12-31,a;b\n9223372036854775807,0.01,-2,,9999-12-31T23:59:59Z,0001-01-01,\n";
    let definition = "cache = false\nsource.file = 'd.csv'\nattributes = {f = 'float', l = {split = ';'}}";
    std::fs::create_dir_all(home.path().join("config/datasets")).unwrap();
    std::fs::write(home.path().join("d.csv"), rows).unwrap();
    std::fs::write(home.path().join("config/datasets/d.toml"), definition).unwrap();
    let service = Service::open(Config::read(home.path()).unwrap(), crate::load::Process::Command).unwrap();
    service.scheduler.submit_first_loads().unwrap();
    service.scheduler.start();
    while !service.scheduler.active_jobs().is_empty() {
        std::thread::yield_now();
    }
    assert_eq!(service.live.snapshot().generations.len(), 1);
    (home, service)
});

fn answer(query: &[u8]) -> Option<Json> {
    let live = &HOME.1.live;
    let answer = parse_json(query)
        .and_then(|query| live.answer_in_json(&live.prepare(&live.snapshot(), "d", query, &Caller::Reader)?));
    answer.ok().map(|answer| serde_json::from_slice(&answer).unwrap())
}

/// A query is refused, or answered in JSON.
pub fn queries(input: &[u8]) {
    assert!(answer(input).is_none_or(|answer| answer["total"].as_u64() <= Some(2)));
}

/// A changed cursor is refused, or gives no row from outside its query.
pub fn cursors(input: &[u8]) {
    let mut query = json!({"limit": 1});
    let mut cursor =
        URL_SAFE_NO_PAD.decode(answer(query.to_string().as_bytes()).unwrap()["cursor"].as_str().unwrap()).unwrap();
    cursor.resize(cursor.len().max(input.len()), 0);
    cursor.iter_mut().rev().zip(input).for_each(|(byte, change)| *byte ^= change);
    query["cursor"] = URL_SAFE_NO_PAD.encode(cursor).into();
    assert!(answer(query.to_string().as_bytes()).is_none_or(|answer| answer["rows"][0]["i"] != 1));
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
        fn queries_are_refused_or_answered(name in "[infstdl]", value in VALUE, unit in "year|week|hour|day", change: [u8; 2]) {
            let by = [format!("{unit}({name})"), format!("bucket({name}, {value})")];
            super::queries(serde_json::json!({"filter": {&name: {"gte": value}}, "metrics": [format!("median({name})")]}).to_string().as_bytes());
            by.iter().for_each(|by| super::queries(serde_json::json!({"groups": {"g": {"by": [by]}}, "timezone": "Pacific/Apia"}).to_string().as_bytes()));
            super::cursors(&change);
        }
    }
}
