import assert from "node:assert/strict";
import { test } from "node:test";
import {
  chooseFile,
  dialog,
  follow,
  jobIs,
  matches,
  parts,
  press,
  region,
  serve,
  shows,
  startLoad,
  visit,
} from "./harness.js";

/** An empty file is an SQLite database, and these datasets' queries need no table. */
const database = (files) => ({
  settings: '[connections.db]\nurl = "sqlite:empty.db"\n',
  files: { "empty.db": "", ...files },
});
const fromSql = (sql, rest) => `key = ["id"]\n[source]\nconnection = "db"\nsql = """${sql}"""\n${rest}\n`;

/** Two rows in each of the zones a and b. `last` is the SQL for the id of b's last row. */
const zones = (last) => ({
  "config/datasets/zones.toml": fromSql(
    `SELECT CASE column1 WHEN 4 THEN ${last} ELSE column1 END AS id, column2 AS zone
     FROM (VALUES (1, 'a'), (2, 'a'), (3, 'b'), (4, 'b'))`,
    '[sequential]\ncontroller = ["zone"]',
  ),
});
const ENDLESS = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n)";
const OVERFLOW = "abs(-9223372036854775804 - column1)";

async function redefine(server, files) {
  for (const [path, text] of Object.entries(files)) server.write(path, text);
  await server.api("config/reload", {});
}

async function sequential(form) {
  await form.getByRole("radio", { name: "Sequential" }).check();
  await form.getByRole("textbox", { name: "Identifiers" }).fill("a\nb");
}

test("a running job shows its steps, and its progress in Explore, until it is stopped", async (t) => {
  const server = await serve(t, database(zones(4)));
  await redefine(server, zones(ENDLESS));
  await visit(server.url, async (explore) => {
    await matches(explore, 4);
    const admin = await explore.context().newPage();
    await admin.goto(`${server.url}/#/admin/datasets/zones`);
    await startLoad(admin, sequential);
    await jobIs(admin, "Running");
    await shows(admin.getByRole("listitem", { name: "build: running" }), "50%");
    await shows(admin.getByRole("row", { name: /^b / }), "Running");
    await shows(explore, "Loading 50%");
    await region(explore, "zone").getByRole("checkbox").first().check();
    await matches(explore, 2);

    await press(admin, "Stop");
    await press(dialog(admin, "Stop job 2?"), "Keep it");
    assert.equal((await server.api("jobs/2")).state, "running");
    await press(admin, "Stop");
    await press(dialog(admin, "Stop job 2?"), "Stop");
    await jobIs(admin, "Cancelled");
    await explore.getByRole("progressbar").waitFor({ state: "detached" });
    await admin.getByRole("listitem", { name: "build: stopped" }).waitFor();
    await shows(admin.getByRole("row", { name: /^b / }), "Stopped");
    await explore.getByText("zones-1").waitFor();
  });
});

test("a sequential job that failed is resumed, and reads everything again if its query was mended", async (t) => {
  const server = await serve(t, database(zones(4)));
  await redefine(server, zones(OVERFLOW));
  await visit(`${server.url}/#/admin/datasets/zones`, async (page) => {
    await startLoad(page, sequential);
    await jobIs(page, "Failed");
    await page.getByRole("alert").getByText("overflow").waitFor();
    await redefine(server, zones(5));
    await press(page, "Resume");
    await jobIs(page, "Succeeded");
    await shows(page.getByRole("group", { name: "Rows after" }), "4");
    assert.deepEqual(
      (await server.api("jobs/2")).queries.map(({ identifier }) => identifier),
      ["a", "b"],
    );
  });
});

test("a load takes parameters and languages, and Explore shows the chosen language", async (t) => {
  const sql = `SELECT column1 AS id, column2 AS lang, column3 || :mark AS title
    FROM (VALUES (1, 'EN', 'Bolt'), (1, 'FR', 'Boulon'), (1, 'DE', 'Bolzen'), (2, 'EN', 'Nut'))`;
  const rest = 'params = { mark = "" }\n[languages]\nattribute = "lang"\ntranslated = ["title"]\ndefault = "EN"';
  const server = await serve(t, database({ "config/datasets/words.toml": fromSql(sql, rest) }));
  await visit(server.url, async (page) => {
    const table = page.getByRole("table");
    const language = page.getByRole("combobox", { name: "Language" });
    await shows(table, "Bolt");
    await language.selectOption("FR");
    await shows(table, "Boulon");
    await shows(table, "Nut");
    await language.selectOption("EN");
    await shows(table, "Bolt");

    await page.goto(`${server.url}/#/admin/datasets/words`);
    await startLoad(page, async (form) => {
      await form.getByText("Parameters and languages").click();
      await form.getByLabel("Parameters").fill("mark");
      await form.getByLabel("Languages").fill("EN, DE");
    });
    await page.getByRole("alert").getByText("name=value").waitFor();
    await page.getByLabel("Parameters").fill("mark = =2");
    await press(page, "Start load");
    await jobIs(page, "Succeeded");
    await follow(region(page, "words"), "Explore");
    await language.selectOption("DE");
    await shows(table, "Bolzen=2");
    await language.selectOption("FR");
    await shows(table, "Bolt=2");
  });
});

test("forced and offline loads, and uploads that remove rows, ask first", async (t) => {
  const files = parts(40);
  files["config/datasets/parts.toml"] = `online = false\n${files["config/datasets/parts.toml"]}`;
  const server = await serve(t, { files });
  await visit(`${server.url}/#/admin/datasets/parts`, async (page) => {
    /** Declines the question, which starts nothing; then submits again and agrees. */
    const agree = async (submit, title, warning, action, rows) => {
      const { jobs } = await server.api("jobs");
      await dialog(page, title).getByText(warning).waitFor();
      await press(dialog(page, title), "Cancel");
      await press(page, submit);
      await press(dialog(page, title), action);
      await shows(page.getByRole("group", { name: "Rows after" }), rows);
      assert.equal((await server.api("jobs")).jobs.length, jobs.length + 1);
      await follow(page, "parts");
    };
    const upload = async (operation, text) => {
      await press(page, "Upload rows");
      await chooseFile(page, "few.csv", text);
      await page.getByRole("radio", { name: new RegExp(`^${operation}`) }).check();
      await press(page, "Upload");
    };
    await shows(page.getByRole("group", { name: "Engine" }), "embedded");
    await startLoad(page);
    await agree("Start load", "Take parts offline?", "will not answer", "Load offline", "40");
    server.writeParts(6);
    await startLoad(page, (form) => form.getByRole("checkbox", { name: "Force" }).check());
    await agree("Start load", "despite failed checks?", /fails its checks.*will not answer/, "Force the load", "6");
    await upload("Delete", "id\n6\n");
    await agree("Upload", "Delete rows of parts?", "whose key is in few.csv", "Delete rows", "5");
    await upload("Replace", parts(4)["parts.csv"]);
    await agree("Upload", "Replace rows of parts?", "not in few.csv", "Replace rows", "4");
  });
});
