//! Reports that hold their own totals.

use crate::files::load;
use crate::harness::*;

/// The first cells of the rows that load, and the job. In `file`, ` / ` is a line break.
fn names(file: &str, source: &str) -> (String, Value) {
    let (job, rows) = load("d.csv", file.replace(" / ", "\n"), source);
    assert_job!(job, "succeeded");
    let first = |row: &Value| row.as_object().unwrap().values().next().unwrap().to_string().replace('"', "");
    (rows.as_array().unwrap().iter().map(first).collect::<Vec<_>>().join(" "), job)
}

#[test]
fn a_row_that_is_labelled_and_adds_up_is_left_out_with_a_warning() {
    for (file, kept, lines) in [
        ("customer,amount / Acme,10 / Birch,20 / Total,30 / Printed by ops,", "Acme Birch", "line 4 was"),
        (
            "customer,amount / Acme,10 / Birch,20 / TOTAL:,30 /  / Page 1 of 1 / Run 2024-05-01",
            "Acme Birch",
            "line 4 was",
        ),
        (
            "customer,amount / A,10 / B,20 / North Total,30 / C,5 / South Total,5 / Grand Total,35",
            "A B C",
            "lines 4, 6, 7 were",
        ),
        (
            "customer,amount / A,10 / North Total,10 / B,5 / C,-5 / South Total,0 / Grand Total,10",
            "A B C",
            "lines 3, 6, 7 were",
        ),
        (
            "region,customer,amount / N,A,1 / N,B,2 / N,Subtotal,3 / S,C,4 / S,D,5 / S,Subtotal,9",
            "N N S S",
            "lines 4, 7 were",
        ),
        (
            "city,n / a,1 / b,2 / X total,3 / c,4 / d,4 / Y total,8 / XY total,11 / e,7 / f,1 / Z total,8 / Sum,19",
            "a b c d e f",
            "lines 4, 7, 8, 11, 12",
        ),
        ("kunde;betrag / A;1.033,33 € / B;33,33 € / C;33,33 € / Gesamtsumme;1.100,00 €", "A B C", "line 5 was"),
        ("id,item,qty,price / 1,a,2,1.50 / 2,b,3,2.50 / Total for May,,5,2.00 / 3,c,1,1", "1 2 3", "line 4 was"),
        ("customer,amount / Acme,10 / Birch,(25) / ,(15)", "Acme Birch", "line 4 was"),
        ("customer,city,amount / Acme,Oslo,10 / Birch,Rome,20 / Total,,99", "Acme Birch", "line 4 was"),
        (
            "name,year,amount / A,2024,10 / B,2024,20 / Total,2024,30 / C,2025,1 / D,2025,2 / Total,2025,3",
            "A B C D",
            "lines 4, 7 were",
        ),
        (
            "year,name,amount / 2024,A,10 / 2024,B,20 / 2024,Total,30 / 2025,C,1 / 2025,Total,1",
            "2024 2024 2025",
            "lines 4, 6 were",
        ),
        (
            "city,doc,name,n / X,I1,A,10 / X,I2,B,20 / X,,Total,30 / Y,I3,C,1 / Y,I4,D,5 / Y,,Total,6",
            "X X Y Y",
            "lines 4, 7 were",
        ),
    ] {
        let (names, job) = names(file, "");
        assert_eq!(names, kept, "{file}");
        assert!(warns(&job, lines) && warns(&job, "taken for totals"), "{job}");
    }
    assert_eq!(
        names("customer,amount / A,10 / B,20 / Total,30 / Printed,", "total_rows = false").0,
        "A B Total Printed"
    );
    assert_eq!(names("customer,amount / A,10 / B,20 / AB total,30 / C,1 / All,31", "total_row = true").0, "A B C");
}

#[test]
fn a_row_that_does_not_add_up_is_kept_whatever_its_label() {
    for (file, kept, is_doubtful) in [
        ("customer,amount / Acme,10 / Birch,20 / Total,31 / Cole,5", "Acme Birch Total Cole", false),
        (
            "customer,amount / Total Wine,10 / Birch,20 / Total S.A.,7 / Cole,",
            "Total Wine Birch Total S.A. Cole",
            false,
        ),
        ("customer,amount / Acme,1 / Birch,2 / ,3 / Cole,4 / ,9", "Acme Birch null Cole null", true),
        ("id,customer / 1,Acme / 2,Birch / 3,Total Energies / 4,Dune", "1 2 3 4", true),
        ("id,customer,city,n / 1,Acme,X,5 / 2,Birch,Y,5 / 3,Total Energies,,10 / 4,Dune,Z,1", "1 2 3 4", true),
        ("id,note,amount / 1,a,10 / 2,b,25 / 3,,35", "1 2 3", false),
        ("note,qty,amount / a,1,10 / b,1,25 / ,2,55", "a b null", false),
        ("customer,year,qty / Acme,2024,1 / Total Wine,2024,1 / Dune,2024,7", "Acme Total Wine Dune", true),
        ("customer,qty,amount / Acme,1,10 / Birch,2,20 / Total,3,7 / Cole,1,1", "Acme Birch Total Cole", true),
        ("customer,amount / Acme,10 / Birch,20 / Total,5", "Acme Birch Total", true),
        ("customer,amount / Total,30 / Acme,10 / Birch,20", "Total Acme Birch", true),
        ("customer,city,amount / A,x,10 / B,y,20 / North Total,,77 / C,z,1", "A B North Total C", true),
    ] {
        let (names, job) = names(file, "");
        assert_eq!((&names[..], warns(&job, "kept as data")), (kept, is_doubtful), "{file}: {job}");
    }
}

#[test]
fn totals_are_found_far_into_a_file_and_in_a_workbook() {
    let group = |name: &str| {
        (0..20_000).map(|row| format!("{name}{row},0.05\n")).collect::<String>() + name + " Total,1000.00\n"
    };
    let home = Home::new();
    home.write(
        "d.csv",
        format!("sep=,\nReport\n\nname,amount\n{}{}Grand Total,2000.00\n", group("North"), group("South")),
    );
    let mut book = rust_xlsxwriter::Workbook::new();
    let sheet = book.add_worksheet();
    sheet.write_column(0, 0, ["name", "A", "B", "North Total", "C", "Grand Total"]).unwrap();
    sheet.write(0, 1, "amount").unwrap().write_column(1, 1, [0.1, 0.2, 0.3, 1999.7, 2000.0]).unwrap();
    home.write("w.xlsx", book.save_to_buffer().unwrap());
    home.dataset("d", "source.file = 'd.csv'");
    home.dataset("w", "source.file = 'w.xlsx'");
    let server = home.serve();
    assert_eq!(
        [server.metric("d", "sum(amount)"), server.metric("w", "sum(amount)")],
        [exact("2000.00"), exact("2000.0")]
    );
}

#[test]
fn a_subtotal_that_was_kept_hides_no_later_one() {
    let (names, job) = names("name,n / A,10 / Total North,10 / B,1 / C,5 / Total South,6 / D,2", "");
    assert_eq!(names, "A Total North B C D");
    assert!(warns(&job, "line 3 was like totals but kept") && warns(&job, "line 6 was taken for totals"), "{job}");
}
