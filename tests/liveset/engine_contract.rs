//! What every engine must do: the tests of loads and queries again on OpenSearch, and the same answers from both.

use crate::harness::cluster::on_opensearch;
use crate::harness::*;

macro_rules! also_on_opensearch {
    ($($module:ident::$test:ident,)*) => {$(
        #[test]
        #[ignore = "needs OpenSearch"]
        fn $test() {
            on_opensearch(crate::$module::$test);
        }
    )*};
}

mod again {
    use super::*;

    also_on_opensearch! {
        engine_contract::a_type_that_widens_late_and_a_changed_key_keep_every_row,
        access::a_row_filter_holds_on_every_way_to_the_data,
        access::a_cursor_gives_no_rows_that_a_dimension_has_withdrawn_since,
        computed::amounts_in_several_currencies_have_no_total,
        computed::a_text_that_was_accepted_keeps_its_meaning,
        periods::relative_times_are_whole_periods_in_the_datasets_zone,
        periods::shares_and_running_totals_are_computed_before_having_and_limit,
        periods::a_comparison_moves_the_bounds_and_the_groups_back,
        periods::others_are_the_metrics_over_the_rows_that_the_limit_cuts,
        relations::a_relation_gives_its_parents_values_and_nulls_where_there_is_none,
        relations::a_swap_of_a_related_dataset_ends_cached_answers_but_not_cursors,
        relations::what_opensearch_cannot_compute_is_refused_by_name,
        search::words_are_found_in_every_script_and_through_punctuation,
        clients::instantsearch_refines_counts_and_highlights,
        deletes::held_deletes_can_be_listed_before_anything_changes,
        deletes::deletes_are_looked_for_only_when_asked_and_only_within_the_identifiers,
        deletes::a_key_query_that_fails_or_gives_nothing_flags_nothing,
        deletes::a_journal_of_part_of_the_key_reloads_all_its_rows,
        deletes::a_journal_purged_past_its_position_makes_the_load_compare_everything,
        dimensions::a_late_customer_fills_its_placeholder_with_no_reload_of_orders,
        dimensions::tracked_changes_open_versions_and_others_change_them_all,
        dimensions::with_at_a_back_dated_version_moves_its_facts_in_the_same_swap,
        dimensions::nothing_leaves_a_fact_without_its_dimension_row,
        dimensions::rolling_facts_back_leaves_their_dimension_and_no_key_is_used_twice,
        dimensions::loaded_datasets_can_become_a_dimension_and_its_facts_in_either_order,
        exports::an_export_has_every_matching_row_or_group_in_order,
        identifiers::reloading_one_identifier_leaves_the_others,
        identifiers::composite_identifiers_are_named_matched_or_discovered_in_tables_and_files,
        identifiers::an_identifier_that_shrinks_is_held_and_one_that_left_the_source_is_removed,
        identifiers::resume_reads_only_what_was_not_finished_and_the_later_row_wins,
        identifiers::a_resume_after_a_later_load_never_brings_older_rows_back,
        identifiers::languages_fold_into_one_row_however_they_are_read,
        incremental::every_kind_of_change_arrives_and_only_changes_are_read,
        incremental::local_stamps_are_not_missed_when_clocks_go_back,
        incremental::last_runs_can_be_set_back_or_cleared,
        incremental::a_dataset_loaded_for_some_identifiers_keeps_to_them,
        incremental::a_historical_load_fills_a_new_column_and_removes_nothing,
        incremental::a_changed_definition_converts_the_rows_already_loaded,
        incremental::a_key_that_changes_its_letter_case_is_warned_of,
        incremental::an_update_keeps_what_it_leaves_out,
        incremental::rows_without_a_key_keep_their_order_and_can_only_be_replaced,
        model::the_dataset_equals_the_model_after_every_step,
        model_of_sources::two_sources_equal_the_model_through_partial_loads_and_edits,
        plans::a_plan_swaps_and_rolls_back_as_one_unless_a_member_has_moved_on,
        plans::an_optional_step_that_fails_or_would_be_held_changes_nothing_and_the_others_swap,
        plans::a_plan_can_reset_a_dimension_with_its_facts,
        queries::values_come_back_exactly,
        queries::a_repeated_or_null_key_fails_naming_the_rows,
        queries::awkward_names_work_like_any_other,
        queries::search_finds_words_and_is_never_syntax,
        queries::facets_are_exact_over_many_segments,
        queries::long_forms_of_facets_metrics_and_groups,
        random_queries::random_queries_agree_with_sqlite,
        rules::delete_by_query_follows_sql_like,
        rules::rules_take_effect_in_order_and_counts_are_net,
        rules::later_loads_reuse_the_parameters_of_their_rows,
        sources::sources_share_a_key_and_are_loaded_together_or_alone,
        sources::deletes_and_checks_go_by_source,
        sources::each_source_has_its_own_journal_and_archive,
        sources::a_source_may_lack_any_column_but_the_keys_and_spell_its_values_its_own_way,
        sources::rows_history_and_surrogate_keys_go_from_one_source_to_several,
        swap::clients_get_no_failed_mixed_or_stale_answer_through_twenty_swaps,
        swap::a_shrunken_source_is_held_until_someone_decides,
        swap::a_column_may_appear_but_not_vanish_or_change_type_unnoticed,
    }
}

/// Values at the edges of what a cluster's doubles, terms and dates hold, in facts with a dimension and two languages.
fn awkward_home() -> (Home, Server) {
    let home = Home::new();
    let mut random = Random(3);
    let parts = (1..=8).map(|id| {
        json!({"id": id, "maker": random.pick(&[json!("x"), json!("y"), json!(null)]), "price": format!("{id}.25").parse::<f64>().unwrap(),
               "uses": random.pick(&[json!(["a", "b", "a"]), json!(["b"]), json!([])]), "since": format!("202{}-0{id}-11", id % 2)})
    });
    home.write("parts.json", parts.collect::<Value>().to_string());
    home.dataset("parts", "key = 'id'\nsource.file = 'parts.json'\n[dimension]");
    let mut rows = Vec::new();
    for id in 0..300 {
        let mut pick = |choices: &str| random.pick(exact(&format!("[null, {choices}]")).as_array().unwrap());
        let mut row = json!({
            "id": id, "lot": id % 2, "part": pick("1, 2, 3, 4, 5, 6, 7, 8, 9"),
            "big": pick("9223372036854775807, -9223372036854775808, 9007199254740993, 9007199254740992, -3"),
            "cents": pick("9999999999999999.99, -0.01, 12.50"), "ratio": pick("0.5, -2.25, 0.0, 1024.0"), "flag": pick("true, false"),
            "tags": pick(r#"["red", "blue", "red"], ["a*b?"], []"#), "sizes": pick("[5, 5, 17], [-4], []"),
            "at": pick(r#""0001-01-02T00:00:00Z", "9999-12-30T23:59:59.999999Z", "2024-10-27T00:30:00Z", "2024-10-27T01:30:00.000001Z", "2023-12-31T23:10:00Z", "1900-06-30T23:55:00Z""#),
            "lang": "US", "title": pick(r#""Hex bolt", "bolt", "Bolts and nuts", "Größe \\ \"7\"", """#),
        });
        rows.push(row.clone());
        row["lang"] = json!("FR");
        row["title"] = pick(r#""Boulon à tête", "écrou", "bolt""#);
        if id % 3 > 0 {
            rows.push(row);
        }
    }
    home.write("d.json", Value::from(rows).to_string());
    home.dataset(
        "d",
        "key = 'id'\nsource.file = 'd.json'\nattributes = {ratio = 'float', cents = 'decimal(2)'}\n\
         languages = {attribute = 'lang', translated = ['title'], default = 'US'}\n[[lookups]]\ndataset = 'parts'\non = {part = 'id'}",
    );
    let server = home.serve();
    assert_job!(server.get("jobs/2").ok(), "succeeded");
    (home, server)
}

fn awkward_queries() -> Vec<Value> {
    let single = ["big", "cents", "ratio", "flag", "at", "title", "parts.maker", "parts.price", "parts.since"];
    let all = [&single[..], &["tags", "sizes", "parts.uses"]].concat();
    let of = |functions: &[&str], names: &[&str]| -> Vec<String> {
        functions.iter().flat_map(|function| names.iter().map(move |name| format!("{function}({name})"))).collect()
    };
    let metrics = [
        of(&["count", "min", "max", "distinct"], &all),
        of(&["sum", "avg", "median"], &["big", "cents", "ratio", "sizes", "parts.price"]),
    ];
    let mut queries = vec![json!({"facets": all, "metrics": metrics.concat(), "select": all, "limit": 300})];
    queries.extend(
        single.iter().flat_map(|name| {
            ["", "-"].map(|sign| json!({"sort": [format!("{sign}{name}")], "limit": 170, "offset": 3}))
        }),
    );
    let units = ["year", "quarter", "month", "week", "day"];
    let buckets =
        ["hour(at)", "bucket(cents, 0.3)", "bucket(ratio, 0.75)", "bucket(sizes, 2.5)", "bucket(parts.price, 3)"];
    let mut by: Vec<Value> = all.iter().chain(&buckets).map(|name| json!(name)).collect();
    by.extend(of(&units, &["at", "parts.since"]).into_iter().map(Value::from));
    by.extend(
        ["big", "ratio"]
            .map(|name| json!({"attribute": name, "ranges": [{"name": "low", "lt": 0}, {"name": "high", "gte": 1}]})),
    );
    let some = ["count", "sum(big)", "sum(parts.price)", "count(tags)", "min(title)", "distinct(parts.uses)"];
    queries.extend(by.iter().map(
        |by| json!({"limit": 0, "timezone": "Europe/Paris", "groups": {"g": {"by": [by, "lot"], "metrics": some}}}),
    ));
    queries.extend(
        ["bolt", "bol", "hex bo", "tete", "grosse", "RED", "nothing"]
            .map(|search| json!({"search": search, "limit": 40})),
    );
    let filters = exact(
        r#"[{"big": 9007199254740993}, {"big": {"lt": -4}}, {"ratio": {"lt": 0}}, {"ratio": {"gte": 0}}, {"ratio": {"ne": 0.5}}, {"title": ""},
            {"title": {"gt": "bolt"}}, {"title": null}, {"tags": {"like": "a*b?"}}, {"title": {"like": "%\\\\%"}}, {"title": {"like": "_crou"}},
            {"parts.maker": null}, {"parts.uses": "a"}, {"parts.price": {"gt": 3.25}}, {"$not": {"sizes": 5}}, {"at": "2024-10-27"}]"#,
    );
    queries.extend(
        filters.as_array().unwrap().iter().map(|filter| json!({"filter": filter, "select": ["id"], "limit": 300})),
    );
    queries
}

#[test]
#[ignore = "needs OpenSearch"]
fn both_engines_give_the_same_answers_on_awkward_values() {
    let homes = [awkward_home(), on_opensearch(awkward_home)];
    for (mut query, language) in awkward_queries().into_iter().flat_map(|query| [(query.clone(), "US"), (query, "FR")])
    {
        query["language"] = json!(language);
        let [embedded, clustered] = homes.each_ref().map(|(_, server)| {
            let mut first = server.query("d", query.clone());
            let mut next = query.clone();
            next["cursor"] = first["cursor"].take();
            first["took_ms"] = Value::Null;
            first["next_page"] = server.query("d", next)["rows"].take();
            first
        });
        for (member, expected) in embedded.as_object().unwrap() {
            assert_eq!(&clustered[member], expected, "{member} of {query}");
        }
    }
}

#[test]
pub fn a_type_that_widens_late_and_a_changed_key_keep_every_row() {
    let home = Home::new();
    home.write("a1.csv", "id,code,qty\n1,x,1\n2,y,2\n");
    home.write("a2.csv", "id,code,qty\n3,z,0.25\n");
    home.dataset("d", "key = 'id'\nsource.file = 'a*.csv'");
    let server = home.serve();
    assert_eq!(server.select("d", "qty"), exact("[1.00, 2.00, 0.25]"));
    assert_job!(server.push("d", "upsert", exact(r#"[{"id": 2, "code": "y", "qty": 0.125}]"#)), "succeeded");
    assert_eq!(server.metric("d", "sum(qty)"), exact("1.375"));
    home.dataset("d", "key = ['code', 'id']\nsource.file = 'a*.csv'");
    server.reload();
    assert_eq!(changes(&server.load("d", json!({}))), [0, 1, 2, 0]);
}
