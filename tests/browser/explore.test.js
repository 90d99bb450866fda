import assert from "node:assert/strict";
import { test } from "node:test";
import { downloaded, follow, matches, parts, press, region, serve, settled, shows, visit } from "./harness.js";

test("the sample", async (t) => {
  const server = await serve(t);
  const count = async (query) => (await server.api("datasets/invoices/query", { ...query, limit: 0 })).total;

  await t.test("refinements narrow the page, and the address holds them", () =>
    visit(`${server.url}/#/explore`, async (page) => {
      await matches(page, 6000);
      const yearAgo = new Date(Date.now() - 365 * 86_400_000).toISOString().slice(0, 10);
      const filter = { status: ["Open", "On hold"] };
      await region(page, "Status").getByRole("checkbox", { name: "Open" }).check();
      await region(page, "Status").getByRole("checkbox", { name: "On hold" }).check();
      await matches(page, await count({ filter }));

      await press(region(page, "Organisation"), "Exclude 204");
      await page.getByLabel("Amount from").fill("1000");
      await page.keyboard.press("Enter");
      await page.getByLabel("Invoice date to").fill(yearAgo);
      Object.assign(filter, { org_code: { ne: "204" }, amount: { gte: 1000 }, invoice_date: { lte: yearAgo } });
      await matches(page, await count({ filter }));

      await page.reload();
      await matches(page, await count({ filter }));
      await press(page, "Remove Organisation is not 204");
      await matches(page, await count({ filter: { ...filter, org_code: undefined } }));
      await page.goBack();
      await matches(page, await count({ filter }));
      await press(page, "Clear all");
      await matches(page, 6000);
    }),
  );

  await t.test("the keyboard searches, takes a suggestion and refines from a chart", () =>
    visit(`${server.url}/#/explore`, async (page) => {
      await matches(page, 6000);
      await page.keyboard.press("/");
      await page.keyboard.type("customs");
      await matches(page, await count({ search: "customs" }));
      await page.getByRole("listbox").getByRole("option", { name: "Customs clearance" }).waitFor();
      await page.keyboard.press("ArrowDown");
      await page.keyboard.press("Enter");
      await press(page, "Remove Description is Customs clearance");
      await matches(page, 6000);

      await page.getByLabel("Chart 1 grouping").selectOption("year(invoice_date)");
      await region(page, "Chart 1").locator('[aria-busy="false"]').waitFor();
      const chart = page.getByRole("slider", { name: "Rows by year of Invoice date" });
      await chart.press("End");
      await chart.press("Enter");
      const { metrics } = await server.api("datasets/invoices/query", { metrics: ["max(fiscal_year)"] });
      await matches(page, await count({ filter: { fiscal_year: metrics["max(fiscal_year)"] } }));
    }),
  );

  await t.test("it opens on its command centre, where a choice in one tile refines them all", () =>
    visit(server.url, async (page) => {
      const { metrics } = await server.api("datasets/invoices/query", { metrics: ["open_balance"] });
      await shows(region(page, "Open balance"), `€${Math.round(metrics.open_balance).toLocaleString("en")}`);
      await region(page, "Status").getByRole("checkbox", { name: "Cancelled" }).check();
      await shows(region(page, "Largest open invoices"), "No rows match.");
      await follow(page, "Spend");
      await shows(region(page, "Invoices"), String(await count({ filter: { status: "Cancelled" } })));
      await settled(page);
      assert.equal(await page.getByRole("alert").count(), 0);
    }),
  );

  await t.test("every view fits a narrow screen", () =>
    visit(
      server.url,
      async (page) => {
        const views = {
          "explore/invoices": "Matching rows",
          "dashboards/payables": "Status",
          "dashboards/payables/edit": "Status",
          admin: "Recent jobs",
          "admin/datasets/invoices": "Last runs",
          "admin/jobs/2": "Steps",
          "admin/plans": "nightly",
        };
        for (const [path, name] of Object.entries(views)) {
          await page.goto(`${server.url}/#/${path}`);
          await region(page, name).waitFor();
          await settled(page);
          assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, path);
        }
      },
      { viewport: { width: 360, height: 720 }, colorScheme: "dark" },
    ),
  );
});

test("the table sorts and pages, and exports what matches", async (t) => {
  const server = await serve(t, { files: parts(60) });
  await visit(`${server.url}/#/explore/parts?is.colour=red`, async (page) => {
    const rows = region(page, "Matching rows");
    await press(rows, "price");
    await press(rows, "price");
    await shows(rows.locator("tbody tr").first(), "60.50");
    await press(rows, "Next page");
    await shows(rows, "26–30 of 30 rows");
    await shows(rows.locator("tbody tr").first(), "10.50");

    await rows.getByText("Columns").click();
    await rows.getByRole("checkbox", { name: "name" }).uncheck();
    await page.getByText("Export", { exact: true }).click();
    const text = await downloaded(page, () => press(page, "CSV"));
    const lines = text.trim().split(/\r?\n/);
    assert.deepEqual([lines.length, lines[0], lines[1]], [31, "id,colour,price", "60,red,60.50"]);
  });
});

test("markup stays text, and numbers keep their digits", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const column = "<b>note</b>";
  const files = {
    "config/datasets/odd.toml": 'key = ["id"]\n[source]\nfile = "odd.csv"\n[attributes]\namount = "decimal(2)"\n',
    "config/dashboards/odd.toml": `title = "${markup}"\ndataset = "odd"\n[[tiles]]\ntype = "chart"\nby = "${column}"\n`,
    "odd.csv": `id,${column},amount\n9007199254740993,${markup},1234567890123456.78\n2,plain,0.01\n`,
  };
  const server = await serve(t, { files });
  await visit(`${server.url}/#/explore`, async (page) => {
    const isInert = async () => assert.equal(await page.locator("main img, main b").count(), 0);
    for (const text of [markup, column, "9007199254740993", "1,234,567,890,123,456.78"]) {
      await shows(region(page, "Matching rows"), text);
    }
    await shows(region(page, "Figure 2"), "1,234,567,890,123,456.79");
    await region(page, column).getByRole("checkbox", { name: markup }).check();
    await matches(page, 1);
    await isInert();

    await follow(page, "Dashboards");
    await shows(region(page, `Rows by ${column}`), markup);
    await isInert();

    await page.goto(`${server.url}/#/admin/jobs/1`);
    await page.getByRole("button", { name: "Inserted rows" }).click();
    for (const text of [markup, "9007199254740993"]) await shows(region(page, "odd"), text);
    await isInert();
  });
});

test("a wrong refinement and a lost server are reported, and the page recovers", async (t) => {
  const server = await serve(t, { files: parts(10) });
  const use = async (page) => {
    await region(page, "Matching rows").getByRole("alert").getByText("no attribute `color`").waitFor();
    await press(page, "Remove color is red");
    await matches(page, 10);

    await server.stop();
    await page.getByText("Reconnecting").waitFor();
    server.writeParts(12);
    await server.start();
    await server.load("parts");
    await matches(page, 12);
    await page.getByText("Reconnecting").waitFor({ state: "detached" });
  };
  await visit(`${server.url}/#/explore/parts?is.color=red`, use, { expected: /status of 400|net::ERR_/ });
});

test("an engine that is down is reported once, and every tile comes back with it", async (t) => {
  const server = await serve(t, { files: parts(40) });
  const error = { code: "engine_unavailable", message: "engine cluster cannot be reached: connection refused" };
  const use = async (page) => {
    const outage = async (cause) => {
      await page.route("**/query", (route) => route.fulfill({ status: 503, json: { error } }));
      await cause();
      await shows(page.getByRole("alert"), error.message);
      await settled(page);
      assert.equal(await page.getByRole("alert").count(), 1);
      await page.unrouteAll();
      await matches(page, 20);
      assert.equal(await page.getByText("unavailable").count(), 0);
    };
    await matches(page, 40);
    await outage(() => region(page, "colour").getByRole("checkbox", { name: "red" }).click());
    await outage(() => page.reload());
  };
  await visit(server.url, use, { expected: /status of 503/ });
});
