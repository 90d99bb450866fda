//! What a search finds, in any script.

use crate::harness::tokens::{AUTH, granted};
use crate::harness::*;

const TEXTS: [&str; 14] = [
    "上海华东物流有限公司",
    "東京都の配管工事",
    "ﾄﾖﾀ自動車",
    "カスタム",
    "บริษัทขนส่งสินค้าจำกัด",
    "한국물류주식회사",
    "O'Brien-Smith",
    "AB-12-70",
    "AB-7-12",
    "AB-12-7",
    "Alder Freight",
    "Straße in Łódź, Ｃａｆé™",
    "किताब",
    "see 4500012345",
];

fn rows() -> String {
    let rows = TEXTS.iter().zip(1..).map(|(text, id)| format!("{id},\"{text}\",{}\n", 700 + id));
    format!("id,name,po\n{}4500012345,key,\n", rows.collect::<String>())
}

#[test]
pub fn words_are_found_in_every_script_and_through_punctuation() {
    let home = Home::with_file(&rows(), "attributes.po = { type = 'integer', search = true }");
    let server = home.serve();
    server.load("d", json!({}));
    for (search, ids) in [
        ("物流", json!([1])),
        ("上海华东物流有限公司", json!([1])),
        ("物流 上海", json!([1])),
        ("流物", json!([])),
        ("配管", json!([2])),
        ("トヨタ", json!([3])),
        ("ガス", json!([])),
        ("ｶｽ", json!([4])),
        ("ขนส่ง", json!([5])),
        ("ขนสง", json!([])),
        ("물류", json!([6])),
        ("obrien smith", json!([7])),
        ("O’Brien", json!([7])),
        ("AB127", json!([10, 8])),
        ("AB-12-7", json!([10, 8, 9])),
        ("strasse lodz cafe in", json!([12])),
        ("किता", json!([13])),
        ("कुता", json!([])),
        ("4500012345", json!([4_500_012_345_u64, 14])),
        (" 703 ", json!([3])),
    ] {
        assert_eq!(server.select_where("d", "id", json!({"search": search})), ids, "{search}");
    }
    assert_eq!(each(&server.get("datasets/d").ok()["attributes"], "search"), json!([false, true, true]));
    assert_eq!(server.query("d", json!({"search": "703", "search_in": ["name"]}))["total"], 0);
    let facet = server.query("d", json!({"facets": [{"attribute": "name", "search": "配管"}]}));
    assert_eq!(each(&facet["facets"]["name"]["values"], "value"), json!([TEXTS[1]]));
    for (search, marked) in [("物流", "上海华东[物流]有限公司"), ("トヨタ", "[ﾄﾖﾀ]自動車"), ("ab712", "[AB-7-12]")]
    {
        let params = json!({"query": search, "highlightPreTag": "[", "highlightPostTag": "]"});
        let answer = server.post("instantsearch", json!({"requests": [{"indexName": "d", "params": params}]})).ok();
        assert_eq!(answer["results"][0]["hits"][0]["_highlightResult"]["name"]["value"], marked);
    }
}

#[test]
fn a_search_that_finds_nothing_offers_only_words_of_rows_that_the_caller_may_see() {
    let home = Home::with_file(&rows(), "");
    home.settings(AUTH);
    let server = home.serve();
    let admin = server.with("authorization", "Bearer admin");
    admin.load("d", json!({}));
    let hint = |caller: &Api, search: &str| caller.query("d", json!({"search": search}))["did_you_mean"].clone();
    assert_eq!(hint(&admin, "Alder Freigth"), "Alder Freight");
    assert_eq!(hint(&admin, "elder fre"), "Alder fre");
    assert_eq!(hint(&admin, "Alder Smiht"), Value::Null);
    assert_eq!(hint(&server.with("authorization", &granted(json!({"d": {"id": 1}}))), "Alder Freigth"), Value::Null);
}
