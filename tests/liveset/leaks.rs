//! Two homes that differ only in what a caller may not see must give that caller the same answers and the same errors.
//! In the second, the hidden attributes are even named otherwise. `LIVESET_TEST_SEED` gives other cases.

use crate::harness::tokens::{AUTH, member};
use crate::harness::*;

const REQUESTS: usize = 1_500;
const WORDS: [&str; 8] = ["bolt", "boat", "bold hinge", "pallet", "palette", "7", "-3", ""];

/// What the first home calls its hidden attributes. Queries name them in both.
const HIDDEN: [&str; 5] = ["cost", "remark", "agent", "phone", "margin"];

const ORDERS: &str = "key = 'id'\nsource.file = 'orders.csv'
attributes = {id = 'integer', org = 'string', customer = 'integer', note = 'string', amount = 'decimal(2)', day = 'date', cost = 'integer', remark = 'string', agent = 'integer'}
relations = [{dataset = 'customers', on.customer = 'id'}, {dataset = 'customers', as = 'agent_row', on.agent = 'id', reverse = 'agent_orders'}]
computed = {margin = 'amount - cost', twice = 'amount * 2', lined = 'sum(lines.qty)', dialled = 'length(customers.phone)', read = 'CAST(note AS integer)'}
measures = {total = 'sum(amount)', margin_sum = 'sum(margin)', margin_share = 'margin_sum / total'}";
const CUSTOMERS: &str = "key = 'id'\nsource.file = 'customers.csv'
attributes = {id = 'integer', org = 'string', name = 'string', phone = 'string'}
computed = {spent = 'sum(orders.amount)', margin_made = 'sum(orders.margin)', agent_count = 'count(agent_orders)', read = 'CAST(name AS integer)'}";
const LINES: &str = "key = 'id'\nsource.file = 'lines.csv'
attributes = {id = 'integer', org = 'string', parent = 'integer', item = 'string', qty = 'integer'}
relations = [{dataset = 'orders', on.parent = 'id'}]";
const ROLE: &str = "[auth.roles.r.datasets]
orders = {filter.org.claim = 'org', hide = ['cost', 'remark', 'agent', 'customers.phone']}
customers.filter.org = 'ours'
lines.filter.org = 'ours'";

/// Its rows of `ours` are the same for every `variant`, but for their last `hidden` cells.
fn table(header: &str, rows: usize, hidden: usize, seed: u64, variant: u64) -> String {
    let names: Vec<&str> = header.split(',').skip(2).collect();
    let mut shared = Random(seed);
    let mut own = Random(seed + (variant << 32));
    let cell = |name: &str, random: &mut Random| match name {
        "note" | "remark" | "name" | "phone" | "item" => random.pick(&WORDS).to_owned(),
        "day" => format!("202{}-0{}-15", 3 + random.below(2), 1 + random.below(3)),
        _ => random.below(25).to_string(),
    };
    let mut text = format!("{header}\n");
    for id in 0..rows {
        let is_ours = shared.below(2) == 0;
        let mut cells = vec![id.to_string(), if is_ours { "ours" } else { "theirs" }.to_owned()];
        for (position, name) in names.iter().enumerate() {
            let is_seen = is_ours && position < names.len() - hidden;
            let value = cell(name, if is_seen { &mut shared } else { &mut own });
            let is_word = !is_seen && value.starts_with("bo") && own.below(2) == 0;
            cells.push(if is_word { format!("bol{}", own.pick(&["a", "e", "l", "o", "s"])) } else { value });
        }
        if is_ours || own.below(4) > 0 {
            text += &format!("{}\n", cells.join(","));
        }
    }
    text
}

fn home(seed: u64, variant: u64) -> Home {
    let renamed = |text: &str| {
        let names = HIDDEN.iter().chain(&["dialled"]).filter(|_| variant == 2);
        names.fold(text.to_owned(), |text, name| {
            text.replace(name, &format!("x{}", name.chars().rev().collect::<String>()))
        })
    };
    let home = Home::new();
    home.settings(&renamed(&format!("{AUTH}\n{ROLE}")));
    for (key, definition, header, rows, hidden) in [
        ("orders", ORDERS, "id,org,customer,note,amount,day,cost,remark,agent", 40, 3),
        ("customers", CUSTOMERS, "id,org,name,phone", 20, 1),
        ("lines", LINES, "id,org,parent,item,qty", 60, 0),
    ] {
        home.dataset(key, &renamed(definition));
        home.write(&format!("{key}.csv"), renamed(&table(header, rows, hidden, seed + rows as u64, variant)));
    }
    home
}

struct Asker {
    random: Random,
    dataset: &'static str,
}

impl Asker {
    /// Now and then one that is hidden, misspelt or computed from a hidden one.
    fn name(&mut self) -> String {
        let (open, closed): (&[&str], &[&str]) = match self.dataset {
            "orders" => (
                &[
                    "id",
                    "customer",
                    "note",
                    "amount",
                    "day",
                    "twice",
                    "lined",
                    "read",
                    "customers.name",
                    "customers.spent",
                    "customers.read",
                    "_deleted",
                ],
                &[
                    "cost",
                    "COST",
                    "cast",
                    "remark",
                    "remarks",
                    "margin",
                    "margn",
                    "dialled",
                    "agent",
                    "agent_row.name",
                    "customers.phone",
                    "customers.phon",
                    "zzz",
                ],
            ),
            "customers" => (
                &["id", "name", "spent", "read"],
                &["phone", "phones", "margin_made", "agent_count", "orders.cost", "agent_orders.id", "zzz"],
            ),
            _ => (
                &[
                    "id",
                    "item",
                    "qty",
                    "orders.amount",
                    "orders.note",
                    "orders.lined",
                    "orders.read",
                    "orders.customers.name",
                ],
                &["orders.cost", "orders.margin", "orders.customers.phone", "orders.agent_row.id", "orders.zzz"],
            ),
        };
        let names = if self.random.below(12) == 0 { closed } else { open };
        self.random.pick(names).to_owned()
    }

    fn expression(&mut self) -> String {
        let shapes = [
            "@",
            "@ * id",
            "CAST(@ AS integer)",
            "length(CAST(@ AS text))",
            "coalesce(@, @)",
            "CASE WHEN @ IS NULL THEN 1 END",
            "CAST(@ AS integer) * 9223372036854775807",
        ];
        self.random.pick(&shapes).replace('@', &self.name())
    }

    fn filter(&mut self, depth: usize) -> Value {
        match self.random.below(if depth == 0 { 3 } else { 6 }) {
            0 => {
                json!({self.name(): {self.random.pick(&["gt", "lte", "ne"]): self.random.pick(&[json!(7), json!(12), json!(null)])}})
            }
            1 => json!({"$expr": format!("{} IS NOT NULL", self.expression())}),
            2 => json!({}),
            3 => json!({"$not": self.filter(depth - 1)}),
            4 => json!({"$or": [self.filter(depth - 1), self.filter(depth - 1)]}),
            _ => {
                let ways: &[(&str, &'static str)] = match self.dataset {
                    "orders" => &[
                        ("lines", "lines"),
                        ("customers", "customers"),
                        ("lines", "lines"),
                        ("agent_row", "customers"),
                    ],
                    "customers" => &[("orders", "orders"), ("orders.lines", "lines"), ("agent_orders", "orders")],
                    _ => &[("orders", "orders"), ("orders.customers", "customers")],
                };
                let (way, far) = self.random.pick(ways);
                let near = std::mem::replace(&mut self.dataset, far);
                let filter = self.filter(depth - 1);
                self.dataset = near;
                json!({"$has": {way: filter}})
            }
        }
    }

    fn metric(&mut self) -> Value {
        match self.random.below(8) {
            0 => json!(self.random.pick(&["total", "total", "margin_sum", "margin_share", "margin_su"])),
            1 => json!({"of": "count", "show": self.random.pick(&["share", "running"])}),
            2 => json!(format!("max({})", self.expression())),
            _ => json!(format!("{}({})", self.random.pick(&["count", "distinct", "min", "max"]), self.name())),
        }
    }

    fn query(&mut self) -> Value {
        let mut query = json!({"filter": self.filter(2), "limit": 1 + self.random.below(30)});
        for _ in 0..2 {
            let (member, value) = match self.random.below(9) {
                0 => (
                    "search",
                    json!(self.random.pick(&["bolt", "bol", "bolk", "bola", "boll", "hinje", "palet", "7", "12"])),
                ),
                1 => ("select", json!([self.random.pick(&["*", "id", "customers.*", "orders.*"]), self.name()])),
                2 => ("sort", json!([format!("-{}", self.name())])),
                3 => (
                    "facets",
                    json!([{"attribute": self.name(), "disjunctive": true, "search": self.random.pick(&[None, Some("bo")])}]),
                ),
                4 => ("metrics", json!([self.metric()])),
                5 => (
                    "groups",
                    json!({"g": {"by": [self.name()], "metrics": [self.metric()], "limit": 3, "others": true}}),
                ),
                6 => ("computed", json!({self.random.pick(&["cost", "mine"]): self.expression()})),
                7 => ("search_in", json!([self.name()])),
                _ => ("deleted", json!("include")),
            };
            query[member] = value;
        }
        query
    }

    /// A method, a path and a body.
    fn request(&mut self) -> (&'static str, String, Value) {
        self.dataset = self.random.pick(&["orders", "orders", "customers", "lines"]);
        let dataset = self.dataset;
        match self.random.below(12) {
            0 => ("GET", format!("datasets/{dataset}/export?query={}", encoded(self.query())), json!(null)),
            1 => ("GET", format!("datasets/{dataset}/rows?{}.gte=7&sort={}", self.name(), self.name()), json!(null)),
            2 => {
                let params =
                    json!({"query": self.random.pick(&WORDS), "facets": [self.random.pick(&["*", "id"]), self.name()]});
                ("POST", "instantsearch".to_owned(), json!({"requests": [{"indexName": dataset, "params": params}]}))
            }
            _ => ("POST", format!("datasets/{dataset}/query"), self.query()),
        }
    }
}

/// Without timings and cursors.
fn comparable(answer: &Answer) -> (u16, Value) {
    fn clear(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|name, _| !["took_ms", "processingTimeMS", "swapped_at"].contains(&name.as_str()));
                members.entry("cursor").and_modify(|cursor| *cursor = cursor.is_null().into());
                for member in members.values_mut() {
                    clear(member);
                }
            }
            Value::Array(items) => {
                for item in items {
                    clear(item);
                }
            }
            _ => {}
        }
    }
    let mut body = serde_json::from_slice(&answer.body).unwrap_or_else(|_| json!(answer.text()));
    clear(&mut body);
    (answer.status, body)
}

#[test]
fn nothing_that_a_caller_may_not_see_changes_what_they_get() {
    let seed: u64 = std::env::var("LIVESET_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let homes = [1, 2].map(|variant| home(seed * 1_000, variant));
    let servers = homes.each_ref().map(Home::serve);
    let callers =
        servers.each_ref().map(|server| server.with("authorization", &member(json!(["r"]), json!({"org": "ours"}))));
    assert_ne!(servers[0].select("orders", "id,note"), servers[1].select("orders", "id,note"));

    let mut asker = Asker { random: Random(seed << 20), dataset: "" };
    let requests = (0..REQUESTS).map(|_| asker.request()).chain([("GET", "datasets".to_owned(), json!(null))]);
    let mut answered = 0;
    for (method, path, body) in requests {
        let [one, other] = callers.each_ref().map(|caller| comparable(&caller.send(method, &path, body.to_string())));
        assert_eq!(one, other, "{path} {body}");
        answered += usize::from(one.0 == 200);
    }
    assert!((REQUESTS / 4..REQUESTS * 9 / 10).contains(&answered), "{answered} were answered");
}
