//! Changing the config through the API.

use crate::harness::*;

const DATASET: &str = "config/datasets/d";
const DASHBOARD: &str = "config/dashboards/board";

fn on_disk(home: &Home, route: &str) -> String {
    home.read(&format!("{route}.toml"))
}

/// A client that has just read the file.
fn having_read(server: &Api, route: &str) -> Api {
    server.with("if-match", server.get(route).headers["etag"].to_str().unwrap())
}

#[test]
fn a_file_is_made_replaced_and_deleted_but_never_overwritten_unseen() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let mut events = server.events();
    let titled = |title: &str| format!("title = '{title}'\ndataset = 'd'\n");
    let titles = || each(&server.get("dashboards").ok()["dashboards"], "title");
    assert_refused!(server.get(DASHBOARD), 404);
    assert_eq!(server.send("PUT", DASHBOARD, titled("One")).status, 201);
    assert!(events.any(|line| line == "event: config"));
    assert_refused!(server.send("PUT", DASHBOARD, titled("Two")), 428, "If-Match");

    let editor = having_read(&server, DASHBOARD);
    let statuses: Vec<u16> = std::thread::scope(|scope| {
        let editor = &editor;
        let racers: Vec<_> =
            (0..6).map(|n| scope.spawn(move || editor.send("PUT", DASHBOARD, titled(&n.to_string())).status)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!(statuses.iter().filter(|status| **status == 412).count(), 5, "{statuses:?}");
    let winner = statuses.iter().position(|status| *status == 200).unwrap().to_string();
    assert_eq!((titles(), on_disk(&home, DASHBOARD)), (json!([winner]), titled(&winner)));

    let editor = having_read(&server, DASHBOARD);
    home.write("config/dashboards/board.toml", titled("By hand"));
    assert_refused!(editor.send("PUT", DASHBOARD, titled("Late")), 412, "has changed");
    assert_refused!(editor.send("DELETE", DASHBOARD, ""), 412);
    assert_refused!(server.send("DELETE", DATASET, ""), 400, "board.toml");
    server.send("DELETE", DASHBOARD, "").ok();
    assert_eq!(titles(), json!([]));
    assert_refused!(server.get("config/secrets/liveset"), 404);
    assert_refused!(server.get("config/datasets/..%2Fliveset"), 400, "not a valid key");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_changes_nothing() {
    let home = Home::with_file(&numbered(2, 1), "");
    let server = home.serve();
    let good = on_disk(&home, DATASET);
    for (more, words, line) in [
        ("kee = 1", "kee", 3),
        ("\ntitle = ", "line 4", 4),
        ("[computed]\na = 'qty'\nb = 'qty +'", "computed.b", 5),
        ("[measures]\n\nm = 'sum(qtty)'", "qtty", 5),
        ("[[relations]]\ndataset = 'gone'\non = {id = 'id'}", "gone", 3),
    ] {
        let answer = having_read(&server, DATASET).send("PUT", DATASET, format!("{good}{more}"));
        assert_refused!(&answer, 400, words);
        assert_eq!((&answer.json()["error"]["line"], on_disk(&home, DATASET)), (&json!(line), good.clone()), "{more}");
    }
    for (tile, words, line) in [
        ("type = 'pivot'", "needs `rows`", 2),
        ("type = 'figure'\nseries = 'id'", "only a chart", 4),
        ("type = 'figure'\ndataset = 'e'", "no dataset `e`", 4),
        ("type = 'table'\nlink = 'javascript:alert(1)//://'", "http", 4),
        ("type = 'table'\nlink = 'https://erp.example/{id'", "followed by", 4),
    ] {
        let answer = server.send("PUT", DASHBOARD, format!("dataset = 'd'\n[[tiles]]\n{tile}"));
        assert_refused!(&answer, 400, words);
        assert_eq!(answer.json()["error"]["line"], line, "{tile}");
    }
    assert!(!home.path("config/dashboards").exists());
}

#[test]
fn a_tile_that_names_what_is_missing_is_a_warning() {
    let home = Home::with_file("id,day\n1,2024-01-01\n", "");
    let server = home.serve();
    let text = "dataset = 'd'\nrefinements = ['a']\nfilter.day = 2024-01-01\ntiles = [\n\
        {type = 'chart', drill = ['id', 'b']}, {type = 'pivot', rows = ['id'], columns = ['c']},\n\
        {type = 'table', link = 'https://erp.example/{e}'}, {type = 'figure', compare = {time = 'day', period = 'f'}},\n\
        {type = 'figure', compare = {time = 'day', period = '1y'}}]";
    let warnings = server.send("PUT", DASHBOARD, text).json()["warnings"].take();
    assert_eq!(warnings.as_array().unwrap().len(), 5, "{warnings}");
    for (position, name) in ["`a`", "`b`", "`c`", "`e`", "`f`"].into_iter().enumerate() {
        assert!(warnings[position].as_str().unwrap().contains(name), "{warnings}");
    }
    assert_eq!(server.get("dashboards").ok()["dashboards"][0]["filter"], json!({"day": "2024-01-01"}));
}

#[test]
fn toggles_and_json_keep_the_comments() {
    let home = Home::with_file(&numbered(2, 1), "# Ours.\nkeep = 5 # for audits\n");
    home.ok(&["set", "d", "cache=false"]);
    let server = home.serve();
    home.ok(&["set", "d", "online=FALSE", "keep=3", "cache="]);
    let dataset = server.get("datasets/d").ok();
    assert_eq!((&dataset["online"], &dataset["toggles"]["cache"]), (&json!(false), &json!(true)));
    let expected = "key = 'id'\nsource.file = 'd.csv'\n# Ours.\nkeep = 3 # for audits\nonline = false\n";
    assert_eq!(on_disk(&home, DATASET), expected);
    assert!(home.fails(&["set", "d", "onlin=true"]).contains("`online`"));
    assert!(home.fails(&["set", "d", "keep=some"]).contains("keep"));

    let mut members = server.with("accept", "application/json").get(DATASET).ok();
    members["measures"] = json!({"total": {"expr": "sum(qty)"}});
    having_read(&server, DATASET)
        .with("content-type", "application/json")
        .send("PUT", DATASET, members.to_string())
        .ok();
    assert_eq!(on_disk(&home, DATASET), format!("{expected}\n[measures]\ntotal = {{ expr = \"sum(qty)\" }}\n"));
    assert_eq!(server.metric("d", "total"), 2);
}

#[test]
fn what_a_dataset_reads_changes_only_with_edit_sources() {
    let home = Home::with_table("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (1)", "");
    let server = home.serve();
    let good = on_disk(&home, DATASET);
    let changes = [
        good.replace("'t'", "'other'"),
        "source.file = 'config/liveset.toml'".to_owned(),
        "source = {connection = 'db', sql = 'SELECT 1 AS id'}".to_owned(),
        format!("{good}[[rules]]\non = 'full'\noperation = 'upsert'\nsql = 'SELECT 2 AS id'"),
        format!("{good}[journal]\ntable = 'other'\nposition = 'n'"),
        "[[sources]]\nname = 'a'\nconnection = 'db'\ntable = 't'\n[[sources]]\nname = 'b'\nfile = 'b.csv'".to_owned(),
    ];
    for text in &changes {
        assert_refused!(having_read(&server, DATASET).send("PUT", DATASET, text), 403, "edit_sources");
        assert_refused!(server.send("PUT", "config/datasets/new", text), 403, "edit_sources");
    }
    assert_eq!(server.send("PUT", "config/datasets/uploads", "key = 'id'").status, 201);
    home.settings("[server]\nedit_sources = true");
    server.reload();
    having_read(&server, DATASET).send("PUT", DATASET, &changes[2]).ok();
}

#[test]
fn two_bad_files_are_mended_one_at_a_time() {
    let home = Home::with_file(&numbered(2, 1), "kee = 1");
    home.dataset("e", "kee = 1");
    let server = home.serve();
    having_read(&server, DATASET).send("PUT", DATASET, "key = 'id'\nsource.file = 'd.csv'").ok();
    assert_eq!(each(&server.get("datasets").ok()["datasets"], "state"), json!(["empty", "misconfigured"]));
}
