//! Files as people save them.

use std::io::Write;

use crate::harness::*;

/// The first job, and the rows if it succeeded.
pub fn load(name: &str, contents: impl AsRef<[u8]>, source: &str) -> (Value, Value) {
    let home = Home::new();
    home.write(name, contents);
    home.dataset("d", &format!("[source]\nfile = '{name}'\n{source}"));
    let job = exact(std::str::from_utf8(&home.run(&["load", "d", "--json"]).stdout).unwrap());
    let rows = if job["state"] == "succeeded" {
        exact(&home.ok(&["query", "d", "--json"]))["rows"].take()
    } else {
        Value::Null
    };
    (job, rows)
}

/// The rows that each way of saving them must give.
pub fn clean() -> Value {
    exact(
        r#"[{"code": "007", "name": "Café, Ltd", "amount": 1234.50, "day": "2024-03-25"}, {"code": "7", "name": "NA", "amount": null, "day": "2024-04-03"}]"#,
    )
}

#[test]
fn ordinary_files_give_the_same_rows_as_a_clean_one() {
    let utf16: Vec<u8> =
        "\u{feff}code\tname\tamount\tday\r\n007\tCafé, Ltd\t1234.50\t2024-03-25\r\n7\tNA\t\t2024-04-03"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped
        .write_all("code,name,amount,day\n007,\"Café, Ltd\",1234.50,2024-03-25\n7,NA,,2024-04-03\n".as_bytes())
        .unwrap();
    let files: [(&str, Vec<u8>, &str); 9] = [
        ("d.csv.gz", gzipped.finish().unwrap(), ""),
        ("d.txt", utf16, ""),
        ("d.csv", "\u{feff}code;name;amount;day\r\n007;Café, Ltd;1.234,50;25.03.2024\r\n;;;\r\n\r\n7;NA;NULL;03.04.2024\r\n".into(), ""),
        ("D.CSV", "Payables,,,\nRun on:,2024-05-01,,\n\ncode,name,amount,day\n007,\"Café, Ltd\",\"1,234.50\",3/25/2024\n7,NA,NA,4/3/2024\n".into(), ""),
        ("d.csv", "sep=|\ncode | name | amount | day\n007 | Café, Ltd | 1 234.50 | 25-MAR-2024\n7 | NA | | 3 April 2024\n".into(), ""),
        ("d.csv", b"code,name,amount,day,\r007,\"Caf\xe9, Ltd\",1234.50,25/03/24,\r7,NA,?,03/04/24,\r".into(), "encoding = 'latin1'\nnulls = ['?']\ndate_format = 'DD/MM/YY'"),
        ("d.json", json!({"count": 2, "data": clean()}).to_string().into(), ""),
        ("d.json", format!("{:#}", clean()).into(), ""),
        ("d.jsonl", format!("{}\r\n\r\n{{\"day\": \"2024-04-03\", \"code\": \"7\", \"name\": \"NA\"}}", clean()[0]).into(), ""),
    ];
    for (name, contents, source) in files {
        let (job, rows) = load(name, &contents, source);
        assert_eq!(rows, clean(), "{}: {}", String::from_utf8_lossy(&contents), job["error"]);
    }
}

#[test]
fn a_broken_or_ambiguous_file_gets_a_message_that_names_the_cause() {
    let files: [(&str, &[u8], &[&str]); 13] = [
        ("d.csv", b"id,note\n1,\"two\nlines\"\n2,\"open\n3,x\n", &["line 4", "quote"]),
        ("d.csv", b"id,note\n1,\"open\n2,\"x\"\n3,y\n", &["line 2", "quote"]),
        ("d.csv", b"id,qty,note\r\n1,2,x\r\n\r\n2,3", &["line 4", "cut off"]),
        ("d.csv", b"id,note\n1,a\n2,b,c\n3,d\n", &["line 3", "`c`"]),
        ("d.csv", b"id,qty,qty\n1,2,3\n", &["`qty`"]),
        ("d.csv", b"id,day\n1,03/04/2024\n2,01/01/2024\n", &["line 2", "`day`", "date_format"]),
        ("d.csv", b"id;qty\n1;1.234\n", &["`1.234`", "decimal_comma"]),
        ("d.csv", b"id,name\n1,Caf\xe9\n", &["line 2", "`name`", "encoding"]),
        ("d.csv", b"1,2\n3,4\n", &["header"]),
        ("d.csv", b"", &["empty"]),
        ("d.json", b"[{\"a\": 1},\n{\"a\": 2", &["line 2"]),
        ("d.xlsx", b"id\n1\n", &["XLSX"]),
        ("d.parquet", b"id\n1\n", &["Parquet"]),
    ];
    for (name, contents, words) in files {
        let (job, _) = load(name, contents, "");
        for word in words {
            assert_job!(job, "failed", word);
        }
    }
}

#[test]
fn units_totals_and_currency_signs_are_set_aside_with_a_warning() {
    let (job, rows) = load(
        "d.csv",
        "name,city,amount\n,,USD\nTotal,Paris,5\nAcme,Lyon,7\nBolt,Lyon,$1.5\nTotal,,13.5\n\n",
        "units_row = true",
    );
    assert_eq!((each(&rows, "amount"), job["warnings"].as_array().unwrap().len()), (exact("[5.0, 7.0, 1.5]"), 2));
    assert_eq!(each(&load("d.csv", "name,kg\n,(kg)\na,1\nb,2\n", "").1, "kg"), json!([1, 2]));
    let either = "name,amount\nAcme,7\nTotal,7\n";
    assert_job!(load("d.csv", either, "").0, "failed", "line 3", "total_row");
    assert_eq!(
        [true, false].map(|totals| load("d.csv", either, &format!("total_row = {totals}")).0["rows"]["read"].take()),
        [1, 2]
    );
    for (file, cause) in [
        ("n\n9/24/06\n1930\n12/8/06\n", "line 3: `1930`"),
        ("n\n5\n9/24/06\n7\n", "line 3: `9/24/06`"),
        ("n\n$1\n€2\n", "mixes the currencies"),
        ("n\n1\n#DIV/0!\n3\n", "line 3: `#DIV/0!`"),
    ] {
        let (job, rows) = load("d.csv", file, "");
        assert!(rows[0]["n"].is_string() && job["warnings"][0].as_str().unwrap().contains(cause), "{job}");
    }
}

#[test]
fn a_late_value_decides_the_type_of_the_whole_column() {
    let rows =
        (1..70_000).fold("id,code,price,day,late\n".to_owned(), |file, id| file + &format!("{id},1.0,5,03/04/2024,\n"));
    let home = Home::with_file(&(rows + "70000,x,0.125,03/25/2024,2024-01-01\n"), "");
    let server = home.serve();
    assert_eq!(server.types("d"), json!(["integer", "string", "decimal(3)", "date", "date"]));
    assert_eq!(
        server.select_where("d", "code,price,day", json!({"filter": {"id": 1}})),
        exact(r#"[["1.0", 5.000, "2024-03-04"]]"#)
    );
    assert_eq!(server.metric("d", "sum(price)"), exact("349995.125"));
}

#[test]
fn a_column_of_nulls_takes_its_type_from_its_first_values() {
    let home = Home::with_file("id,later\n1,\n", "");
    let server = home.serve();
    assert_eq!(server.metric("d", "sum(later)"), Value::Null);
    home.write("d.csv", "id,later\n1,5\n");
    server.load("d", json!({}));
    assert_eq!(server.metric("d", "sum(later)"), 5);
}

#[test]
fn rejected_rows_are_listed_up_to_the_allowed_number() {
    let home =
        Home::with_file("id,qty\n1,5\n2,many\n3\n4,1.5\n", "attributes.qty = 'integer'\nchecks.max_rejected = 3");
    let server = home.serve();
    let job = server.first_job();
    assert_eq!(
        (&job["rows"]["rejected"], each(&job["rejected"], "line"), server.total("d")),
        (&json!(3), json!([3, 4, 5]), 1)
    );
    assert_eq!((&job["rejected"][0]["column"], &job["rejected"][0]["value"]), (&json!("qty"), &json!("many")));
    home.write("d.csv", "id,qty\n1,a\n2,b\n3,c\n4,d\n");
    assert_job!(server.try_load("d", json!({})), "failed", "max_rejected");
}

#[test]
fn a_watched_glob_loads_when_its_files_are_complete() {
    let home = Home::new();
    home.write("in/a.csv", "id,qty\n1,1\n");
    home.dataset("d", "key = 'id'\n[source]\nfile = 'in/*.csv'\nwatch = true\nsettle = '100ms'");
    home.write("clock.csv", "id\n1\n");
    home.dataset("clock", "[source]\nfile = 'clock.csv'\nwatch = true\nsettle = '600ms'");
    let server = home.serve();
    let mut half = std::fs::File::create(home.path("in/b.csv")).unwrap();
    half.write_all(b"QTY,ID\n2,2\n").unwrap();
    // By the time the slower watch has fired, the open file has had its chance.
    home.write("clock.csv", "id\n1\n2\n");
    eventually("the slower watch", || (server.total("clock") == 2).then_some(()));
    assert_eq!(server.total("d"), 1);
    half.write_all(b"3,3\n").unwrap();
    drop(half);
    eventually("the watch", || (server.total("d") == 3).then_some(()));
    assert_eq!(each(&server.get("jobs?dataset=d").ok()["jobs"], "submitted_by"), json!(["watch", "first start"]));
}

#[test]
fn an_unnamed_index_column_is_no_title_and_a_file_that_lacks_a_column_is_mentioned() {
    let home = Home::new();
    home.write("a1.csv", ",name\n0,a\n1,b\n");
    home.write("a2.csv", ",qty\n2,5\n3,6\n");
    home.dataset("d", "source.file = 'a*.csv'");
    let server = home.serve();
    assert_eq!(
        server.select("d", "column_1,name,qty"),
        json!([[0, "a", null], [1, "b", null], [2, null, 5], [3, null, 6]])
    );
    assert!(server.first_job()["warnings"].to_string().contains("a2.csv lacks the column `name`"));
}

#[test]
fn a_dash_in_a_row_of_units_means_no_unit() {
    let home = Home::with_file("id,amount,qty\n,$,-\n1,2.50,3\n2,1.00,4\n", "");
    assert_eq!(home.serve().metric("d", "sum(amount)"), exact("3.50"));
}

#[test]
fn a_failed_upload_lists_all_its_bad_rows() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let rows = "id,qty\n1,x\n2,5\n,5\n2,6\n3,5\n4,y\n";
    let job = server.send("POST", "datasets/d/rows?operation=upsert&format=csv&wait=true", rows).ok();
    assert_job!(job, "failed", "line 2", "and 3 more");
    let mut lines: Vec<u64> = serde_json::from_value(each(&job["rejected"], "line")).unwrap();
    lines.sort_unstable();
    assert_eq!(lines, [2, 4, 5, 7]);
    assert_eq!(server.select("d", "qty"), json!([1, 1]));
}

#[test]
fn a_load_that_is_bound_to_fail_does_not_read_a_large_file_to_its_end() {
    let home = Home::with_file(&numbered(250_000, 1).replacen("1,1\n", ",1\n", 1), "");
    let job = home.serve().first_job();
    assert_job!(job, "failed", "line 2");
    assert!((100_000..150_000).contains(&job["rows"]["read"].as_u64().unwrap()), "{job}");
}

#[test]
fn a_date_of_zeros_is_null_among_dates_and_text_among_texts() {
    let (job, rows) = load(
        "d.csv",
        "cleared;posted;note\n00.00.0000;2024-03-25 10:00:00;00.00.0000\n25.03.2024;0000-00-00 00:00:00;x\n",
        "",
    );
    assert_eq!(each(&rows, "cleared"), json!([null, "2024-03-25"]));
    assert_eq!(each(&rows, "posted"), json!(["2024-03-25T10:00:00Z", null]));
    assert_eq!(each(&rows, "note"), json!(["00.00.0000", "x"]));
    assert!(job["warnings"].to_string().contains("`00.00.0000`, were stored as null"), "{job}");
}

#[test]
fn an_accounting_dash_is_zero_and_a_percentage_is_a_share_where_a_number_is_declared() {
    let file = "amount;rate;share;label\n $-   ;15%;2,5 %;15%\n $12.50 ;-7.5%;100%;7%\n";
    let (job, rows) = load("d.csv", file, "[attributes]\nrate = 'decimal(3)'\nshare = 'float'");
    assert_eq!(each(&rows, "amount"), exact("[0.00, 12.50]"), "{job}");
    assert_eq!(each(&rows, "rate"), exact("[0.150, -0.075]"));
    assert_eq!(each(&rows, "share"), exact("[0.025, 1.0]"));
    assert_eq!(each(&rows, "label"), json!(["15%", "7%"]));
    assert_job!(load("d.csv", file, "[attributes]\nlabel = 'integer'").0, "failed", "`15%`", "more decimals");
}

#[test]
fn a_quote_escaped_by_a_backslash_is_refused_but_a_cell_may_end_in_a_backslash() {
    assert_job!(load("d.csv", "id,name\n1,\"Pipe 12\\\" steel\"\n", "").0, "failed", "line 2", "two quotes");
    assert_eq!(each(&load("d.csv", "id,path\n1,\"C:\\\"\n", "").1, "path"), json!(["C:\\"]));
}

#[test]
fn a_comma_in_a_comma_separated_file_marks_thousands_unless_the_attribute_has_had_decimals() {
    let file = "id,qty\n1,\"6,718\"\n2,776\n";
    let (job, rows) = load("d.csv", file, "");
    assert_eq!(each(&rows, "qty"), json!([6_718, 776]));
    assert!(
        job["warnings"][0].as_str().unwrap().contains("line 2: `6,718` in column `qty` was read as thousands"),
        "{job}"
    );
    assert_job!(load("d.tsv", "id\tqty\n1\t6,718\n", "").0, "failed", "decimal_comma");

    let home = Home::with_file("id,qty\n1,\"3,5\"\n2,4\n", "");
    let server = home.serve();
    home.write("d.csv", file);
    server.load("d", json!({}));
    assert_eq!(server.select("d", "qty"), exact("[6.718, 776.000]"));
    let home = Home::with_file(file, "attributes.qty = 'decimal(3)'");
    let server = home.serve();
    assert_job!(server.try_load("d", json!({})), "failed", "decimal_comma");
}

#[test]
fn a_dataset_remembers_how_its_files_write_numbers_and_dates() {
    let home = Home::with_file("id\tn\tm\tday\n1\t1.250\t1\t12/25/2024\n2\t3,5\t1\t01/02/2024\n", "");
    let server = home.serve();
    // JSON has only one way to write a number, so it proves nothing.
    assert_job!(server.push("d", "update", json!([{"id": 1, "n": 1.5}])), "succeeded");
    home.write("d.csv", "id\tn\tm\tday\n1\t1.250\t2.000\t03/04/2024\n2\t4\t1\t01/02/2024\n");
    server.load("d", json!({}));
    assert_eq!(server.select("d", "n,m,day")[0], exact(r#"[1250.0, 2000, "2024-03-04"]"#));
    for (numbers, day) in [("1.250\t2.5", "25/12/2024"), ("1.250\t2", "03/04/2024")] {
        home.write("d.csv", format!("id\tn\tm\tday\n1\t{numbers}\t{day}\n2\t4\t1\t{day}\n"));
        server.load("d", json!({}));
    }
    assert_eq!(server.select("d", "n,day")[0], exact(r#"[1.250, "2024-04-03"]"#));
}

#[test]
fn a_convention_is_not_taken_from_another_writer() {
    let home = Home::with_file("id;a;day\n1;1,125;25/01/2026\n2;3,5;01/02/2026\n", "");
    home.dataset("d", "key = 'id'\nsource.file = 'd.csv'");
    let server = home.serve();
    let push = |file: &str| server.send("POST", "datasets/d/rows?operation=upsert&format=csv&wait=true", file).ok();
    // As an export writes them.
    assert_eq!(changes(&push("id,a,day\n1,1.125,2026-01-25\n2,3.500,2026-02-01\n")), [0, 0, 2, 0]);

    assert_job!(push("id;a;day\n3;1.5;01/25/2026\n"), "succeeded");
    let job = push("id;a;day\n3;1.5;01/02/2026\n");
    assert!(warns(&job, "was read with the month first, as an earlier push had"), "{job}");
    home.write("d.csv", "id;a;day\n1;1.250;01/02/2026\n2;4;01/02/2026\n3;4;01/02/2026\n");
    server.load("d", json!({}));
    assert_eq!(server.select("d", "a,day")[0], exact(r#"[1250.000, "2026-02-01"]"#));

    home.write("d.csv", "id,a,day\n1,1.250,2026-02-01\n2,4,2026-02-01\n3,4,2026-02-01\n");
    server.load("d", json!({}));
    assert_eq!(server.select("d", "a")[0], exact("1.250"));
}

#[test]
fn two_spellings_that_become_one_number_are_warned_of() {
    for (file, is_merged) in
        [("v\n1.1\n1.10\n1.2\n", true), ("v;n\n2,30;1\n2,3;1\n", true), ("v\n1.5\n2.50\n15\n150\n", false)]
    {
        assert_eq!(warns(&load("d.csv", file, "").0, "was read as the same number"), is_merged, "{file}");
    }
}
