//! Workbooks as spreadsheet programs save them, and exports as they show them.

use std::io::{Cursor, Write};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use crate::files::{clean, load};
use crate::harness::*;

fn zipped<'a>(files: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The workbook with a piece of its XML replaced.
fn edited(book: &mut Workbook, from: &str, to: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(Cursor::new(book.save_to_buffer().unwrap())).unwrap();
    let mut parts = Vec::new();
    for position in 0..archive.len() {
        let part = archive.by_index(position).unwrap();
        let name = part.enclosed_name().unwrap();
        parts.push((name, std::io::read_to_string(part).unwrap()));
    }
    assert!(parts.iter().any(|(_, text)| text.contains(from)), "the workbook has no {from}");
    zipped(parts.iter().map(|(name, text)| (name.to_str().unwrap(), text.replace(from, to).into_bytes())))
}

/// Has LibreOffice convert a file of the home, and gives the result.
fn converted(home: &Home, file: &str, options: &[&str], extension: &str) -> Vec<u8> {
    let profile = format!("-env:UserInstallation=file://{}", home.path("office").display());
    let output = home
        .command("soffice")
        .args([&profile, "--headless"])
        .args(options)
        .args(["--outdir", "out", file])
        .output()
        .unwrap();
    let (stem, _) = file.rsplit_once('.').unwrap();
    std::fs::read(home.path(&format!("out/{stem}.{extension}"))).unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn a_number_shown_with_leading_zeros_is_a_code_unless_its_attribute_is_a_number() {
    let book = |format: &str| {
        let mut book = Workbook::new();
        let sheet = book.add_worksheet();
        let format = Format::new().set_num_format(format);
        sheet
            .write(0, 0, "zip")
            .unwrap()
            .write_with_format(1, 0, 2035, &format)
            .unwrap()
            .write_with_format(2, 0, 90210, &format)
            .unwrap();
        book.save_to_buffer().unwrap()
    };
    assert_eq!(each(&load("d.xlsx", book("00000"), "").1, "zip"), json!(["02035", "90210"]));
    let home = Home::new();
    home.write("d.xlsx", book("0"));
    home.dataset("d", "source.file = 'd.xlsx'");
    let server = home.serve();
    home.write("d.xlsx", book("00000"));
    server.load("d", json!({}));
    assert_eq!(server.select("d", "zip"), json!([2035, 90210]));
}

/// The clean rows in one sheet. The writer does not know the 1904 epoch, so that is edited in.
fn workbook(epoch_1904: bool) -> Vec<u8> {
    let mut written = Workbook::new();
    let sheet = written.add_worksheet();
    let date = Format::new().set_num_format("dd/mm/yyyy");
    let day = |serial: u32| serial - if epoch_1904 { 1_462 } else { 0 };
    sheet.write(0, 1, "Payables").unwrap().write_row(2, 1, ["code", "name", "amount", "day"]).unwrap();
    sheet
        .write_row(3, 1, ["007", "Café, Ltd"])
        .unwrap()
        .write(3, 3, 1234.4 + 0.1)
        .unwrap()
        .write_with_format(3, 4, day(45_376), &date)
        .unwrap();
    sheet.write_row(5, 1, ["7", "NA"]).unwrap().write_with_format(5, 4, day(45_385), &date).unwrap();
    if epoch_1904 {
        edited(&mut written, "<workbookPr ", "<workbookPr date1904=\"1\" ")
    } else {
        written.save_to_buffer().unwrap()
    }
}

#[test]
fn workbooks_of_both_epochs_give_the_same_rows() {
    for epoch_1904 in [false, true] {
        assert_eq!(
            load("d.xlsx", workbook(epoch_1904), "").1,
            exact(&clean().to_string().replace("1234.50", "1234.5"))
        );
    }
    assert_job!(load("d.xlsx", workbook(false), "sheet = 'Shet1'").0, "failed", "did you mean `Sheet1`");
}

#[test]
fn a_number_in_a_workbook_is_never_taken_for_thousands() {
    // The first with decimals comes among the rows that are searched for the header, or long after them.
    for first_line in [1, 500] {
        let mut book = Workbook::new();
        let sheet = book.add_worksheet();
        sheet.write_row(0, 1, ["rate", "typed_in"]).unwrap();
        for line in 1..first_line {
            sheet.write(line, 1, 1).unwrap().write(line, 2, "1,5").unwrap();
        }
        sheet.write_column(first_line, 1, [1.234, 2.345]).unwrap().write(first_line, 2, "1,5").unwrap();
        let home = Home::new();
        home.write("d.xlsx", book.save_to_buffer().unwrap());
        home.dataset("d", "source.file = 'd.xlsx'");
        let server = home.serve();
        assert_eq!(
            [server.metric("d", "max(rate)"), server.metric("d", "max(typed_in)")],
            [exact("2.345"), exact("1.5")]
        );
    }
}

#[test]
fn midnight_in_a_workbook_is_a_time_like_any_other() {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let time = Format::new().set_num_format("hh:mm");
    sheet.write(0, 0, "starts").unwrap();
    sheet.write_with_format(1, 0, 0.0, &time).unwrap().write_with_format(2, 0, 0.5, &time).unwrap();
    let (_, rows) = load("d.xlsx", book.save_to_buffer().unwrap(), "");
    assert_eq!(each(&rows, "starts"), json!(["00:00:00", "12:00:00"]));
}

fn merged_orders() -> Vec<u8> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let plain = Format::new();
    let date = Format::new().set_num_format("yyyy-mm-dd");
    sheet
        .merge_range(0, 0, 1, 3, "Orders", &plain)
        .unwrap()
        .write_row(2, 0, ["customer", "day", "freight", "item"])
        .unwrap();
    for column in 0..3 {
        sheet.merge_range(3, column, 4, column, "Acme", &plain).unwrap();
    }
    sheet
        .write_with_format(3, 1, ExcelDateTime::from_ymd(2024, 3, 25).unwrap(), &date)
        .unwrap()
        .write(3, 2, 7.5)
        .unwrap();
    sheet.write_column(3, 3, ["bolt", "nut", "größe"]).unwrap();
    book.save_to_buffer().unwrap()
}

fn orders() -> Value {
    json!([
        {"customer": "Acme", "day": "2024-03-25", "freight": 7.5, "item": "bolt"},
        {"customer": "Acme", "day": "2024-03-25", "freight": null, "item": "nut"},
        {"customer": null, "day": null, "freight": null, "item": "größe"},
    ])
}

#[test]
fn a_merged_text_or_date_is_in_each_row_and_a_number_only_once() {
    assert_eq!(load("d.xlsx", merged_orders(), "").1, orders());
}

#[test]
fn a_formula_with_no_stored_value_is_warned_of() {
    let mut book = Workbook::new();
    book.add_worksheet()
        .write_row(0, 0, ["n", "double"])
        .unwrap()
        .write(1, 0, 4)
        .unwrap()
        .write_formula(1, 1, "=A2*2")
        .unwrap();
    // The last is how a formula that gives an empty text is stored.
    for (stored, is_missing) in [
        ("<c r=\"B2\"><f>A2*2</f></c>", true),
        ("<c r=\"B2\"><f>A2*2</f><v/></c>", true),
        ("<c r=\"B2\" t=\"str\"><f>A2*2</f><v></v></c>", false),
    ] {
        let (job, rows) = load("d.xlsx", edited(&mut book, "<c r=\"B2\"><f>A2*2</f><v>0</v></c>", stored), "");
        assert_eq!(
            (warns(&job, "cell 2 of row 2, have no stored value"), rows),
            (is_missing, json!([{"n": 4, "double": null}]))
        );
    }
}

#[test]
fn a_binary_workbook_loads() {
    let record = |kind: &[u8], body: &[&[u8]]| [kind, &[body.concat().len() as u8], &body.concat()].concat();
    let wide = |text: &str| {
        [&(text.len() as u32).to_le_bytes()[..], &text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()]
            .concat()
    };
    let row = |number: u32| record(&[0], &[&number.to_le_bytes(), &[0; 13]]);
    let book = [
        record(&[0x9c, 1], &[&[0; 8], &wide("rId1"), &wide("Sheet1")]),
        record(&[0x90, 1], &[]),
        record(&[0x84, 1], &[]),
    ];
    let sheet = [
        record(&[0x81, 1], &[]),
        record(&[0x94, 1], &[&[0; 16]]),
        record(&[0x91, 1], &[]),
        row(0),
        record(&[6], &[&[0; 8], &wide("amount")]),
        row(1),
        record(&[5], &[&[0; 8], &1.25f64.to_le_bytes()]),
        record(&[0x92, 1], &[]),
        record(&[0x82, 1], &[]),
    ];
    let relations = r#"<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin"/></Relationships>"#;
    let file = zipped([
        ("xl/workbook.bin", book.concat()),
        ("xl/_rels/workbook.bin.rels", relations.into()),
        ("xl/worksheets/sheet1.bin", sheet.concat()),
    ]);
    let (job, rows) = load("d.xlsb", file, "");
    assert_eq!(rows, json!([{"amount": 1.25}]), "{job}");
    for name in ["d.xls", "d.xlsb", "d.ods"] {
        assert_job!(load(name, "id\n1\n", "").0, "failed", "not a readable");
    }
}

#[test]
#[ignore = "needs LibreOffice"]
fn what_libreoffice_saves_as_xls_and_ods_loads() {
    let home = Home::new();
    home.write("orders.xlsx", merged_orders());
    assert_eq!(load("d.xls", converted(&home, "orders.xlsx", &["--convert-to", "xls"], "xls"), "").1, orders());
    let mut unmerged = orders();
    unmerged[1]["customer"] = Value::Null;
    unmerged[1]["day"] = Value::Null;
    assert_eq!(load("d.ods", converted(&home, "orders.xlsx", &["--convert-to", "ods"], "ods"), "").1, unmerged);
}

fn postings() -> Home {
    let rows = "id,name,amount,day,at\n1,\"Müller, \"\"A\"\"\",-1234.50,2024-02-29,2026-01-01 00:00:00\n2,=1+1,0.10,,2026-07-01 12:30:15\n";
    let home = Home::with_file(rows, "source.timezone = 'Europe/Berlin'");
    home.ok(&["load", "d"]);
    for file in ["sheet.xlsx", "text.csv"] {
        home.ok(&["export", "d", "--output", file, r#"{"timezone": "Europe/Berlin"}"#]);
    }
    home
}

#[test]
fn an_exported_sheet_has_the_times_of_its_querys_zone() {
    let home = postings();
    let (_, rows) = load("d.xlsx", std::fs::read(home.path("sheet.xlsx")).unwrap(), "");
    assert_eq!(each(&rows, "at"), json!(["2026-01-01T00:00:00Z", "2026-07-01T12:30:15Z"]));
    assert!(home.fails(&["export", "d", "--output", "d.ods"]).contains("does not write it"));
}

#[test]
#[ignore = "needs LibreOffice"]
fn libreoffice_shows_the_values_of_exported_rows() {
    let home = postings();
    // Tabs between cells, in UTF-8, with each cell as it is shown.
    let as_shown = ["--convert-to", "csv:Text - txt - csv (StarCalc):9,,76,,,,,,true"];
    let shown = |file: &str, options: &[&str]| {
        String::from_utf8(converted(&home, file, &[options, &as_shown].concat(), "csv")).unwrap()
    };
    let expected = "id\tname\tamount\tday\tat\n1\tMüller, \"A\"\t-1234.50\t2024-02-29\t2026-01-01 00:00:00\n2\t=1+1\t0.10\t\t2026-07-01 12:30:15\n";
    assert_eq!(shown("sheet.xlsx", &[]), expected);
    let expected = "id\tname\tamount\tday\tat\n1\tMüller, \"A\"\t-1234.5\t2024-02-29\t2025-12-31T23:00:00Z\n2\t'=1+1\t0.1\t\t2026-07-01T10:30:15Z\n";
    assert_eq!(shown("text.csv", &["--infilter=CSV:44,34,76"]), expected);
}
