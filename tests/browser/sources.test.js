import assert from "node:assert/strict";
import { test } from "node:test";
import { cells, chooseFile, dialog, follow, jobIs, press, region, serve, shows, startLoad, visit } from "./harness.js";

const source = (name, rows) => `[[sources]]
name = "${name}"
connection = "db"
sql = "SELECT column1 AS id, column2 AS org, '2020-01-01 00:00:00' AS at FROM (VALUES ${rows})"
`;

/** `sales` has the organisations A and B in eu, B and <i>C</i> in us, and a source for uploads. */
const SALES = {
  settings: '[connections.db]\nurl = "sqlite:empty.db"\n',
  files: {
    "empty.db": "",
    "config/datasets/sales.toml": `key = "id"
online = false
incremental.changed = "at"
sequential.controller = "org"
${source("eu", "(1, 'A'), (2, 'A'), (3, 'B')")}${source("us", "(1, 'B'), (2, '<i>C</i>')")}[[sources]]
name = "manual"
`,
    "config/plans/often.toml": 'micro = true\nsteps = [{dataset = "sales", type = "incremental", sources = ["us"]}]',
    "config/plans/anew.toml": 'steps = [{dataset = "sales", reset = true, sources = ["eu"]}]',
  },
};

test("a dataset with several sources", async (t) => {
  const server = await serve(t, SALES);
  const sales = `${server.url}/#/admin/datasets/sales`;
  const rowsBySource = async () => {
    const { facets } = await server.api("datasets/sales/query", { facets: ["_source"] });
    return Object.fromEntries(facets._source.values.map(({ value, count }) => [value, count]));
  };

  await t.test("an upload names its source, and replaces only that one's rows", () =>
    visit(sales, async (page) => {
      await shows(region(page, "Sources"), "Takes uploads only");
      await press(page, "Upload rows");
      const warning = page.getByText("A later full load");
      await page.getByRole("radio", { name: "eu", exact: true }).check();
      await warning.waitFor();
      await page.getByRole("radio", { name: "manual" }).check();
      await warning.waitFor({ state: "detached" });
      await chooseFile(page, "few.csv", "id,org\n1,M\n");
      await page.getByRole("radio", { name: /^Replace/ }).check();
      await press(page, "Upload");
      const question = dialog(page, "Replace rows of sales?");
      await shows(
        question,
        "Every row of the source manual that is not in few.csv is removed. A row that is rejected as unreadable may be too. Other sources keep their rows.",
      );
      await press(question, "Replace rows");
      await jobIs(page, "Succeeded");
      assert.deepEqual(await rowsBySource(), { eu: 3, us: 2, manual: 1 });
    }),
  );

  await t.test("a load offers the chosen sources' identifiers, and its job says which source gave what", () =>
    visit(sales, async (page) => {
      const sent = page.waitForRequest(/\/loads$/);
      await startLoad(page, async (form) => {
        const sources = form.getByRole("group", { name: "Sources" });
        const offered = form.getByRole("group", { name: "Known values" }).getByRole("button");
        await shows(form, "A");
        assert.deepEqual(await sources.locator("label").allTextContents(), ["eu", "us"]);
        assert.deepEqual((await offered.allTextContents()).sort(), ["<i>C</i>", "A", "B"]);
        await sources.getByLabel("us").check();
        await shows(form, "Other sources keep their rows.");
        assert.deepEqual((await offered.allTextContents()).sort(), ["<i>C</i>", "B"]);
        await sources.getByLabel("eu").check();
        await press(form, "B");
        await form.getByRole("combobox", { name: "Log level" }).selectOption("debug");
      });
      const { sources, log_level } = (await sent).postDataJSON();
      assert.deepEqual([sources, log_level], [["us", "eu"], "debug"]);
      await jobIs(page, "Succeeded");
      assert.deepEqual(await cells(region(page, "sales")), [
        ["eu", "B", "Succeeded", "1"],
        ["us", "B", "Succeeded", "1"],
      ]);
      await page.getByRole("button", { name: "Queries" }).click();
      await shows(page, "source us · B");
    }),
  );

  await t.test("a reset says whose rows it drops", () =>
    visit(sales, async (page) => {
      await startLoad(page, (form) => form.getByRole("radio", { name: "Reset" }).check());
      const whole = dialog(page, "Reset sales?");
      await whole
        .getByText(/All 6 rows of sales are dropped.*uploaded to the source manual.*will not answer/)
        .waitFor();
      await press(whole, "Cancel");
      await page.getByRole("checkbox", { name: "us", exact: true }).check();
      await press(page, "Start load");
      const part = dialog(page, "Reset the source us of sales?");
      await part.getByText(/^Only the rows of the source us are dropped/).waitFor();
      assert.doesNotMatch(await part.textContent(), /will not answer/);
      const sent = page.waitForRequest(/\/loads$/);
      await press(part, "Reset and load");
      assert(!("log_level" in (await sent).postDataJSON()));
      await jobIs(page, "Succeeded");
      assert.deepEqual(await rowsBySource(), { eu: 3, us: 2, manual: 1 });

      await follow(page, "Plans");
      await press(region(page, "anew"), "Run now");
      await dialog(page, "Run anew?").getByText("It resets the source eu of sales,").waitFor();
    }),
  );

  await t.test("last runs are shown and edited by source, beside those of micro plans", () =>
    visit(sales, async (page) => {
      const card = region(page, "Last runs");
      const lastRuns = async () => (await server.api("datasets/sales/last-runs")).sources;
      const shown = (time) => `${time.slice(0, 19).replace("T", " ")} UTC`;
      const before = await lastRuns();
      await press(page, "Set the last run of the source us");
      await page.getByLabel("Last run (UTC)").fill("2024-03-01T08:00");
      await press(page, "Set last run");
      await shows(card, "2024-03-01 08:00:00 UTC");
      await server.api("plans/often/runs?wait=true", {});
      await shows(card, "Micro plan");
      const after = await lastRuns();
      assert.deepEqual(after.eu, before.eu);
      const rows = (await cells(card)).map((row) => row.slice(0, 2));
      assert.deepEqual(rows.slice(0, 3), [
        ["Whole dataset", "2024-03-01 08:00:00 UTC"],
        ["eu", shown(before.eu.last_run)],
        ["us", "2024-03-01 08:00:00 UTC"],
      ]);
      assert.deepEqual(
        rows
          .slice(3, -1)
          .map(([name]) => name)
          .sort(),
        ["eu · A", "eu · B", "us · <i>C</i>", "us · B"],
      );
      assert.deepEqual(rows.at(-1), ["us · often", shown(after.us.plans.often)]);

      await press(page, "Clear the last run of B in the source eu");
      await press(page, "Clear last run");
      await shows(card.getByRole("row", { name: "eu · B" }), "None");
      assert.deepEqual((await lastRuns()).us, after.us);
    }),
  );

  await t.test("every kind of workbook is sent with its format", () =>
    visit(sales, async (page) => {
      const job = await server.api("jobs/1");
      await page.route(/\/rows\?/, (route) => route.fulfill({ json: job }));
      for (const format of ["xls", "xlsb", "xlsx", "ods"]) {
        await press(page, "Upload rows");
        await chooseFile(page, `Book.${format.toUpperCase()}`, "");
        const sent = page.waitForRequest(/\/rows\?/);
        await press(page, "Upload");
        await press(page, "Upsert rows");
        const { searchParams } = new URL((await sent).url());
        assert.deepEqual([searchParams.get("format"), searchParams.get("source")], [format, "manual"]);
        await jobIs(page, "Succeeded");
        await follow(page, "sales");
      }
    }),
  );
});
