// Labels, formats, computed and related attributes, and measures.

import assert from "node:assert/strict";
import { test } from "node:test";
import { cells, headings, matches, press, region, serve, shows, visit } from "./harness.js";

const ORDERS = `title = "Sales orders"
key = ["id"]
source = { file = "orders.csv" }
relations = [{ dataset = "customers", on = { customer = "id" } }]

[attributes]
account = { label = "Account", format = "code" }
amount = { type = "decimal(2)", label = "Net", format = "money", currency = "EUR" }
discount = { type = "decimal(3)", label = "Discount", format = "percent" }
weight = { type = "decimal(3)", label = "Weight", decimals = 2 }
fee = { type = "decimal(2)", format = "money", currency_attribute = "currency" }
note = { listed = false }

[computed]
doubled = { expr = "amount * 2", label = "Doubled", format = "money", currency = "USD" }
helper = { expr = "amount + 1", listed = false }
broken = "missing + 1"

[measures]
large = { expr = "count(*) FILTER (WHERE amount > 100) / count(*)", label = "Large", format = "percent", decimals = 1 }
internal = { expr = "sum(amount)", listed = false }
`;

const CUSTOMERS = `key = ["id"]
source = { file = "customers.csv" }

[attributes]
name = { label = "Customer" }
credit = { label = "Credit", format = "money", currency = "GBP" }
remark = { listed = false }

[computed]
ordered = { expr = "sum(orders.amount)", label = "Ordered", format = "money", currency = "EUR" }
`;

const DASHBOARD = `dataset = "orders"
tiles = [
  { type = "figure", metric = "sum(amount)" },
  { type = "figure", metric = "large" },
  { type = "figure", metric = "max(account)" },
  { type = "figure", metric = "count(amount)" },
  { type = "figure", title = "Ratio", metric = "sum(weight) / count(*)" },
  { type = "figure", title = "Long", metric = { expr = "large" } },
  { type = "chart", title = "Shares", by = "customers.name", metric = { of = "count", show = "share" } },
  { type = "facet", attribute = "discount" },
  { type = "table", title = "Chosen", select = ["fee", "doubled", "customers.*"], limit = 1 },
  { type = "table", title = "Default", limit = 1 },
]`;

const ORDER_ROWS = `id,customer,account,amount,discount,weight,fee,currency,note
1,1,400100,1234567890123456.78,0.070,1.005,5.00,USD,a
2,1,400200,-20.50,0.125,2.000,7.25,GBP,b
3,2,400200,300.00,0.125,3.000,1.00,GBP,c
`;

const files = {
  "config/datasets/orders.toml": ORDERS,
  "config/datasets/customers.toml": CUSTOMERS,
  "config/dashboards/sales.toml": DASHBOARD,
  "orders.csv": ORDER_ROWS,
  "customers.csv": "id,name,credit,remark\n1,Acme,5000,x\n2,Birch,900,y\n",
};

const options = (page, label) => page.getByLabel(label).locator("option").allTextContents();

test("a dataset with a model", async (t) => {
  const server = await serve(t, { files });
  const explore = `${server.url}/#/explore/orders`;

  await t.test("rows have their labels and formats, with no digit lost", () =>
    visit(`${explore}?hide=id&hide=customer&hide=currency&show=doubled&show=customers.credit`, async (page) => {
      const rows = region(page, "Matching rows");
      assert.deepEqual((await cells(rows)).slice(0, 2), [
        ["400100", "€1,234,567,890,123,456.78", "7.0%", "1.01", "$5.00", "$2,469,135,780,246,913.56", "£5,000.00"],
        ["400200", "-€20.50", "12.5%", "2.00", "£7.25", "-$41.00", "£5,000.00"],
      ]);
      const labels = ["Account", "Net", "Discount", "Weight", "fee", "Doubled", "Credit (customers)"];
      assert.deepEqual(await headings(rows), labels);
      assert.equal(await page.getByLabel("Dataset").locator(":checked").textContent(), "Sales orders");
    }),
  );

  await t.test("a refinement is shown in its format, and never rounded", () =>
    visit(`${explore}?min.weight=1.006&max.discount=0.2&min.amount=0`, async (page) => {
      await matches(page, 1);
      for (const chip of ["Net ≥ €0.00", "Discount ≤ 20%", "Weight ≥ 1.006"]) await press(page, `Remove ${chip}`);
      await matches(page, 3);
    }),
  );

  await t.test("only what is listed, works and adds up is offered", () =>
    visit(explore, async (page) => {
      await matches(page, 3);
      const metrics = await options(page, "Figure 1 measure");
      const about = (word) => metrics.filter((label) => label.includes(word));
      assert.deepEqual(about("Large"), ["Large"]);
      assert.deepEqual(about("Account"), ["Distinct Account"]);
      assert.deepEqual(
        about("Credit"),
        ["Lowest", "Highest", "Distinct"].map((word) => `${word} Credit (customers)`),
      );
      assert(metrics.includes("Total Doubled"));

      await page.getByText("Columns").click();
      await page.getByRole("button", { name: "All attributes" }).click();
      const lists = [
        metrics,
        await options(page, "Chart 1 grouping"),
        await page.locator(".choice").allTextContents(),
        await page.locator(".refinement h3").allTextContents(),
      ];
      for (const list of lists.map(String)) {
        for (const offered of [/Doubled/, /Customer/, /Ordered \(customers\)/]) assert.match(list, offered);
        assert.doesNotMatch(list, /note|helper|broken|internal|remark/);
      }
    }),
  );

  await t.test("a measure is charted by a related attribute, which refines", () =>
    visit(explore, async (page) => {
      await page.getByLabel("Figure 2 measure").selectOption({ label: "Large" });
      await shows(region(page, "Figure 2"), "66.7%");
      await page.getByLabel("Chart 1 measure").selectOption({ label: "Large" });
      await page.getByLabel("Chart 1 grouping").selectOption({ label: "Customer" });
      await press(region(page, "Chart 1"), "Acme 50.0%");
      await matches(page, 2);
      await shows(region(page, "Figure 2"), "50.0%");
    }),
  );

  await t.test("tiles take their titles and formats from the model", () =>
    visit(`${server.url}/#/dashboards/sales`, async (page) => {
      const figures = {
        "Total Net": "€1,234,567,890,123,736.28",
        Large: "66.7%",
        "Highest Account": "400200",
        "Count of Net": "3",
        Ratio: "2",
        Long: "66.7%",
        Shares: "66.67%",
        Discount: "12.5%",
      };
      for (const [title, text] of Object.entries(figures)) await shows(region(page, title), text);
      const [row] = await cells(region(page, "Chosen"));
      assert.deepEqual(row.slice(0, 5), ["$5.00", "$2,469,135,780,246,913.56", "1", "Acme", "£5,000.00"]);
      assert.equal((await headings(region(page, "Default"))).at(-1), "currency");
    }),
  );

  await t.test("a page follows a swap at the other end of a relation, either way", async () => {
    await visit(`${server.url}/#/explore/customers?show=ordered`, async (page) => {
      await shows(region(page, "Matching rows"), "€300.00");
      server.write("orders.csv", `${ORDER_ROWS}4,2,400200,0.01,0.125,3.000,1.00,GBP,d\n`);
      await server.load("orders");
      await shows(region(page, "Matching rows"), "€300.01");
    });
    await visit(`${explore}?show=customers.name`, async (page) => {
      await shows(region(page, "Matching rows"), "Birch");
      server.write("customers.csv", files["customers.csv"].replace("Birch", "Beech"));
      await server.load("customers");
      await shows(region(page, "Matching rows"), "Beech");
    });
  });
});

test("what is no longer money loses its currency", async (t) => {
  const server = await serve(t, { files });
  await visit(`${server.url}/#/admin/datasets/orders`, async (page) => {
    await press(page, "Change doubled");
    const form = page.getByRole("dialog");
    await form.getByLabel("Format").selectOption("");
    await press(form, "Save");
    await form.waitFor({ state: "detached" });
  });
  const line = server.read("config/datasets/orders.toml").match(/^doubled = .*/m)[0];
  assert.equal(line, 'doubled = { expr = "amount * 2", label = "Doubled" }');
});
