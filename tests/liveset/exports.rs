//! Exports in every format.

use crate::harness::*;

#[test]
fn every_format_loads_again_to_the_same_rows() {
    let file = "id,name,amount,ratio,ok,day,at,tags\n9007199254740993,\"a \"\"b\"\",\nc\",-12.50,1e-300,true,2024-02-29,2024-02-29T13:30:05Z,\"x,y\"\n2,007,0.05,0.5,false,0001-01-01,9999-12-31T23:59:59.999999Z,\n3,,,,,,,z\n";
    let home = Home::with_file(file, "attributes.tags.split = ','");
    home.dataset("copy", "key = 'id'\nattributes.tags.split = ','");
    let server = home.serve();
    for format in ["csv", "tsv", "json", "ndjson", "xlsx", "parquet"] {
        let exported = server.get(&format!("datasets/d/export?format={format}"));
        let uploader = server.with("content-type", exported.headers["content-type"].to_str().unwrap());
        assert_job!(
            uploader.send("POST", "datasets/copy/rows?operation=replace&reset=true&wait=true", exported.body).ok(),
            "succeeded"
        );
        assert_eq!(
            (server.types("copy"), server.query("copy", json!({}))["rows"].take()),
            (server.types("d"), server.query("d", json!({}))["rows"].take()),
            "{format}"
        );
    }
}

#[test]
fn a_file_that_is_named_as_gzipped_is_so() {
    let home = Home::with_file("id,qty\n1,5\n", "");
    home.ok(&["load", "d"]);
    home.ok(&["export", "d", "--output", "out.csv.gz"]);
    let zipped = std::fs::File::open(home.path("out.csv.gz")).unwrap();
    assert_eq!(std::io::read_to_string(flate2::read::GzDecoder::new(zipped)).unwrap(), "id,qty\n1,5\n");
}

#[test]
fn a_cell_that_looks_like_a_formula_stays_text() {
    let home = Home::with_file("id,=name\n-1,=1+1\n2,@SUM(A1)\n3,-2+3\n", "");
    let server = home.serve();
    assert_eq!(server.get("datasets/d/export").text(), "id,'=name\n-1,'=1+1\n2,'@SUM(A1)\n3,'-2+3\n");
    let mut workbook =
        zip::ZipArchive::new(std::io::Cursor::new(server.get("datasets/d/export?format=xlsx").body)).unwrap();
    let sheet = std::io::read_to_string(workbook.by_name("xl/worksheets/sheet1.xml").unwrap()).unwrap();
    assert!(sheet.contains("<t>=1+1</t>") && !sheet.contains("<f>"), "{sheet}");
}

#[test]
pub fn an_export_has_every_matching_row_or_group_in_order() {
    let home = Home::with_file(&numbered(12_000, 2), "");
    let server = home.serve();
    let export = |query: Value| server.get(&format!("datasets/d/export?query={}", encoded(query))).text();
    let expected: String = (3..=12_000).rev().map(|id| format!("{id}\n")).collect();
    assert_eq!(
        export(json!({"select": ["id"], "sort": ["-id"], "filter": {"id": {"gt": 2}}})),
        format!("id\n{expected}")
    );
    assert_eq!(export(json!({"groups": {"g": {"by": ["id"], "metrics": ["sum(qty)"]}}})).lines().count(), 12_001);
}

#[test]
fn what_a_sheet_cannot_hold_is_refused_before_anything_is_sent() {
    let home = Home::with_file(&format!("id,note\n1,{}\n", "x".repeat(40_000)), "");
    home.write("many.csv", format!("n\n{}", "1\n".repeat(1_048_576)));
    home.dataset("many", "source.file = 'many.csv'");
    let server = home.serve();
    assert_refused!(server.get("datasets/d/export?format=xlsx"), 400, "`note`", "32767");
    assert_refused!(server.get("datasets/many/export?format=xlsx"), 400, "1048576", "1048575");
}

#[test]
fn a_byte_order_mark_is_written_only_when_it_is_asked_for() {
    let home = Home::with_file("id,name\n1,Müller\n", "");
    let server = home.serve();
    let plain = "id,name\n1,Müller\n";
    assert_eq!(server.get("datasets/d/export").text(), plain);
    for route in ["export?bom=true", "rows?format=csv&$bom=true"] {
        assert_eq!(server.get(&format!("datasets/d/{route}")).text(), format!("\u{feff}{plain}"));
    }
    assert_eq!(home.ok(&["export", "d", "--bom"]), format!("\u{feff}{plain}"));
    assert_eq!(server.get("datasets/d/export?format=json&bom=true").ok()[0]["name"], "Müller");
}
