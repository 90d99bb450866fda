// Times follow the dataset's zone, whatever the browser's is.

import assert from "node:assert/strict";
import { test } from "node:test";
import { cells, matches, press, region, serve, shows, visit } from "./harness.js";

const BROWSER = { timezoneId: "America/Los_Angeles" };

const calls = (zone, times) => ({
  "config/datasets/calls.toml": `timezone = "${zone}"\nfiscal_year_start = 4\nkey = ["id"]\nsource = { file = "calls.csv" }\n`,
  "calls.csv": `id,at\n${times.map((time, index) => `${index + 1},${time}\n`).join("")}`,
});

/** Refines by the last point of the first chart, which must read `text`. */
async function chooseLast(page, text) {
  const chart = region(page, "Chart 1").getByRole("slider");
  await chart.press("End");
  assert.equal(await chart.getAttribute("aria-valuetext"), text);
  await chart.press("Enter");
}

test("times are shown, grouped and filtered in the dataset's zone", async (t) => {
  const files = calls("Asia/Kolkata", ["2025-03-31T18:00:00Z", "2025-03-31T18:45:00Z", "2025-03-31T19:15:00Z"]);
  const server = await serve(t, { files });
  const open = (by, use) => visit(`${server.url}/#/explore/calls?by1=${by}(at)`, use, BROWSER);

  await open("day", async (page) => {
    await shows(page.locator(".page-head"), "Times in Asia/Kolkata");
    await chooseLast(page, "1 Apr 2025: 2");
    await matches(page, 2);
    assert.deepEqual(await cells(region(page, "Matching rows")), [
      ["2", "2025-04-01 00:15:00"],
      ["3", "2025-04-01 00:45:00"],
    ]);
    await page.goto(`${server.url}/#/explore/calls?figure1=max(at)`);
    await shows(region(page, "Figure 1"), "2025-04-01 00:45:00");
  });
  await open("hour", async (page) => {
    await chooseLast(page, "1 Apr 00:00: 2");
    await matches(page, 2);
    assert.equal(await page.getByLabel("at from").inputValue(), "2025-04-01");
    await press(page, "Remove at ≥ 2025-04-01 00:00:00");
    await matches(page, 3);
    await page.getByLabel("at to").fill("2025-03-31");
    await matches(page, 1);
    assert.equal(await region(page, "at").locator(".column.faint").count(), 1);
  });
  await open("fiscal_year", async (page) => {
    await chooseLast(page, "Year from Apr 2025: 2");
    await matches(page, 2);
    await press(page, "Remove at ≤ 2026-03-31");
  });
});

test("each time has the offset of its own day, and keeps its fraction of a second", async (t) => {
  const files = calls("America/New_York", ["2025-03-09T06:59:59.123456Z", "2025-03-09T07:00:00Z"]);
  const server = await serve(t, { files });
  const expected = [
    ["1", "2025-03-09 01:59:59.123456"],
    ["2", "2025-03-09 03:00:00"],
  ];
  const use = async (page) => {
    assert.deepEqual(await cells(region(page, "Matching rows")), expected);
    await page.goto(`${server.url}/#/admin/jobs/1`);
    await page.getByRole("button", { name: "Inserted rows" }).click();
    for (const text of [expected[1][1], "Times in America/New_York"]) await shows(region(page, "calls"), text);
  };
  await visit(server.url, use, BROWSER);
});
