//! The routes for other programs: flat tables, InstantSearch and Prometheus.

use crate::harness::*;

const FILE: &str = "id,name,brand,price,at\n1,Steel <b>bolt</b>,Acme,1.50,2024-01-01T10:00:00Z\n2,Bölt kit,Acme,9.00,2024-01-02T10:00:00Z\n3,Nut,-Zed,4.00,2024-02-01T10:00:00Z\n";

#[test]
fn flat_rows_and_groups_take_simple_parameters() {
    let home = Home::with_file(FILE, "");
    let server = home.serve();
    let get = |route: &str| server.get(&format!("datasets/d/{route}"));
    assert_eq!(
        get("rows?select=id&brand=Acme&brand=-Zed&price.gte=2&sort=-id&name=").ok(),
        json!([{"id": 3}, {"id": 2}])
    );
    assert_eq!(
        get("rows?select=at&time=at&from=1704189600000&to=2024-01-31&times=epoch").ok(),
        json!([{"at": 1_704_189_600_000_i64}])
    );
    assert_eq!(
        get("groups?by=month(at),bucket(price,5)&metrics=count,sum(price)&limit=1&format=csv").text(),
        "month(at),\"bucket(price,5)\",count,sum(price)\n2024-01-01,0.00,1,1.50\n"
    );
    assert_refused!(get("rows?prise=1"), 400, "did you mean `price`");
}

#[test]
pub fn instantsearch_refines_counts_and_highlights() {
    let home = Home::with_file(FILE, "");
    let server = home.serve();
    let requests = json!([
        {"indexName": "d:price:desc", "params": {"query": "bol", "facets": ["brand", "price"], "numericFilters": ["price>=1"], "facetFilters": [["brand:Acme", "brand:\\-Zed"]], "hitsPerPage": 1, "page": 1}},
        {"indexName": "d", "params": "facets=brand&hitsPerPage=0&facetFilters=%5B%22brand%3A-Acme%22%5D"},
        {"indexName": "d", "type": "facet", "facet": "brand", "params": {"facetQuery": "ac", "highlightPreTag": "__ais-highlight__", "highlightPostTag": "__/ais-highlight__"}},
    ]);
    let results = server.post("instantsearch", json!({"requests": requests})).ok()["results"].take();
    assert_eq!(
        (&results[0]["nbPages"], &results[0]["hits"][0]["objectID"], &results[0]["facets"]["brand"]),
        (&json!(2), &json!("1"), &json!({"Acme": 2}))
    );
    assert_eq!(results[0]["hits"][0]["_highlightResult"]["name"]["value"], "Steel &lt;b&gt;<em>bol</em>t&lt;/b&gt;");
    assert_eq!(results[0]["facets_stats"]["price"], exact(r#"{"min": 1.50, "max": 9.00, "avg": 5.25, "sum": 10.50}"#));
    assert_eq!(results[1]["facets"], json!({"brand": {"-Zed": 1}}));
    assert_eq!(
        results[2]["facetHits"],
        json!([{"value": "Acme", "highlighted": "__ais-highlight__Ac__/ais-highlight__me", "count": 2}])
    );
}

#[test]
fn metrics_and_logs_tell_what_happened() {
    let home = Home::with_file(FILE, "");
    let server = home.serve_by(home.command_with("LIVESET_LOG_FORMAT", "json"));
    for _ in 0..3 {
        assert_eq!(server.total("d"), 3);
    }
    let metrics = server.get("/metrics").text();
    for line in [
        "liveset_cache_hits_total 2",
        "liveset_query_duration_seconds_count 3",
        "liveset_dataset_rows{dataset=\"d\"} 3",
        "liveset_jobs_total{dataset=\"d\",type=\"full\",state=\"succeeded\"} 1",
        "liveset_dataset_age_seconds{",
    ] {
        assert!(metrics.contains(line), "no {line} in {metrics}");
    }
    let swapped = home.log().lines().map(exact).find(|line| line["message"] == "swapped").unwrap();
    assert_eq!((&swapped["span"]["job"], &swapped["generation"]), (&json!(1), &json!("d-1")));
}

#[test]
fn every_response_in_the_openapi_description_is_described() {
    let home = Home::new();
    let spec = home.serve().get("/openapi.json").ok();
    assert_eq!(spec["paths"]["/api/v1/jobs"]["get"]["responses"]["200"]["description"], "OK");
    for (path, operations) in spec["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            for (status, response) in operation["responses"].as_object().unwrap() {
                let description = response["description"].as_str().unwrap_or_default();
                assert!(!description.is_empty(), "{method} {path} {status}");
            }
        }
    }
}
