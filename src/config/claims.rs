//! What a token or a provider says of someone, and putting it into a role's filter.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::model::query::Filter;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Claims(pub Map<String, Json>);

impl Claims {
    /// A name with dots may also be a path, as Keycloak's `realm_access.roles` is.
    pub(crate) fn get(&self, name: &str) -> Option<&Json> {
        self.0.get(name).or_else(|| {
            let (first, rest) = name.split_once('.')?;
            rest.split('.').try_fold(self.0.get(first)?, |object, member| object.get(member))
        })
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// A list of strings, or one string.
    pub(crate) fn texts(&self, name: &str) -> Vec<String> {
        self.values(name).iter().filter_map(Json::as_str).map(str::to_owned).collect()
    }

    /// Only plain values count, so that no claim can bring an operator or "no value" into a filter.
    fn values(&self, name: &str) -> Vec<Json> {
        let all = match self.get(name) {
            Some(Json::Array(values)) => &values[..],
            Some(value) => std::slice::from_ref(value),
            None => &[],
        };
        all.iter().filter(|value| value.is_string() || value.is_number() || value.is_boolean()).cloned().collect()
    }

    /// The filter with each `{claim = NAME}` replaced. `None` if one has no value, wherever it stands.
    pub(crate) fn fill(&self, filter: &Filter) -> Option<Filter> {
        let mut filled = filter.clone();
        let mut is_complete = true;
        visit_filter(&mut filled, &mut |name, takes_a_list| {
            let mut values = self.values(name);
            is_complete &= !values.is_empty();
            if values.len() == 1 && !takes_a_list { values.remove(0) } else { Json::Array(values) }
        });
        is_complete.then_some(filled)
    }
}

pub(super) fn named_in(filter: &Filter) -> Vec<String> {
    let mut names = Vec::new();
    visit_filter(&mut filter.clone(), &mut |name, _| {
        names.push(name.to_owned());
        Json::Null
    });
    names
}

/// Is given a claim's name, and whether its place takes only a list. Gives what stands there instead.
type Replace<'a> = dyn FnMut(&str, bool) -> Json + 'a;

fn visit_filter(filter: &mut Filter, replace: &mut Replace) {
    for (name, entry) in filter {
        let inner: Vec<&mut Json> = match (name.as_str(), entry) {
            ("$and" | "$or", Json::Array(filters)) => filters.iter_mut().collect(),
            ("$has", Json::Object(filters)) => filters.values_mut().collect(),
            ("$not", filter) => vec![filter],
            // A claim is never SQL.
            ("$expr", _) => continue,
            (_, test) => {
                visit_test(test, replace);
                continue;
            }
        };
        for filter in inner.into_iter().filter_map(Json::as_object_mut) {
            visit_filter(filter, replace);
        }
    }
}

fn visit_test(test: &mut Json, replace: &mut Replace) {
    if let Some(name) = claim_name(test) {
        *test = replace(&name, false);
        return;
    }
    let Json::Object(operators) = test else { return };
    for (operator, operand) in operators {
        if let Some(name) = claim_name(operand) {
            *operand = replace(&name, matches!(operator.as_str(), "in" | "not_in"));
        }
    }
}

fn claim_name(value: &Json) -> Option<String> {
    let members = value.as_object().filter(|members| members.len() == 1)?;
    Some(members.get("claim")?.as_str()?.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_stands_only_for_plain_values() {
        let claims: Claims = serde_json::from_value(json!({
            "orgs": ["a", null, "b"], "org": "a", "none": [], "test": {"ne": null}, "realm": {"level": 3},
        }))
        .unwrap();
        let of = |name: &str| json!({"claim": name});
        let cases = [
            (json!({"x": of("orgs")}), json!({"x": ["a", "b"]})),
            (json!({"x": {"not_in": of("org"), "lte": of("realm.level")}}), json!({"x": {"not_in": ["a"], "lte": 3}})),
            (json!({"$or": [{"$has": {"r": {"x": of("org")}}}]}), json!({"$or": [{"$has": {"r": {"x": "a"}}}]})),
            (json!({"$not": of("org")}), json!({"$not": {"claim": "org"}})),
            (json!({"$expr": of("org")}), json!({"$expr": {"claim": "org"}})),
            (json!({"$not": {"x": of("missing")}}), json!(null)),
            (json!({"x": of("none")}), json!(null)),
            (json!({"x": of("test")}), json!(null)),
        ];
        for (filter, expected) in cases {
            assert_eq!(json!(claims.fill(filter.as_object().unwrap())), expected, "{filter}");
        }
    }
}
