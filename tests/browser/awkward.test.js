// Data and habits that trip a page up.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, cells, chipTexts, matches, parts, press, region, serve, settled, shows, visit } from "./harness.js";

const day = (index) => new Date(Date.UTC(2022, 0, 1 + index)).toISOString().slice(0, 10);
const DAYS = {
  "config/datasets/days.toml": 'key = "id"\nsource.file = "days.csv"\ndeletes.mode = "soft"\n',
  "days.csv": `id,day,count,month\n${Array.from({ length: 1096 }, (_, index) => `${index},${day(index)},${"ab"[index % 2]},${Number(day(index).slice(5, 7))}\n`).join("")}`,
  "config/dashboards/days.toml": `dataset = "days"
tiles = [
  { type = "chart", title = "Daily", by = "day(day)" },
  { type = "chart", title = "Lately", by = "month(day)", sort = ["-month(day)"], limit = 12 },
  { type = "chart", title = "Weekly", by = "week(day)" },
  { type = "chart", title = "Counts", by = "count" },
  { type = "facet", attribute = "month" },
  { type = "figure", title = "Deleted", filter = { _deleted = true } },
  { type = "figure", title = "Since", filter = { day = { gte = 2024-12-01 } } },
  { type = "figure", title = "All" },
]`,
};

async function ends(page, title) {
  const chart = region(page, title).getByRole("slider");
  const texts = [];
  for (const key of ["Home", "End"]) {
    await chart.press(key);
    texts.push(await chart.getAttribute("aria-valuetext"));
  }
  return texts;
}

test("three years of days", async (t) => {
  const server = await serve(t, { files: DAYS });
  const check = (name, path, use) => t.test(name, () => visit(`${server.url}/#/${path}`, use));

  await check("every day is drawn, time goes forwards, and months are in order", "dashboards/days", async (page) => {
    assert.deepEqual(await ends(page, "Daily"), ["1 Jan 2022: 1", "31 Dec 2024: 1"]);
    assert.deepEqual(await ends(page, "Lately"), ["Jan 2024: 31", "Dec 2024: 31"]);
    assert.equal((await region(page, "month").locator(".name").allTextContents()).join(), "1,2,3,4,5,6,7,8,9,10,11,12");
    await shows(region(page, "Since"), "31");
    await press(region(page, "Counts"), "a 548");
    await shows(region(page, "All"), "548");
  });

  await check(
    "a week that the range cuts keeps the cut",
    "dashboards/days?min.day=2024-01-03&max.day=2024-01-31",
    async (page) => {
      assert.deepEqual(await ends(page, "Weekly"), ["Week of 1 Jan 2024: 5", "Week of 29 Jan 2024: 3"]);
      await page.keyboard.press("Enter");
      await shows(region(page, "All"), "3");
      assert.deepEqual((await chipTexts(page)).sort(), ["day ≤ 2024-01-31", "day ≥ 2024-01-29"]);
    },
  );

  await check(
    "a relative bound still holds in the week that it cuts",
    "dashboards/days?min.day=now-200y&max.day=2022-01-09",
    async (page) => {
      await region(page, "Weekly").getByRole("slider").press("Home");
      await page.keyboard.press("Enter");
      await shows(region(page, "All"), "2");
      assert((await chipTexts(page)).includes("day ≥ now-200y"));
    },
  );

  await check("a typed date is one step back", "explore/days", async (page) => {
    await page.getByLabel("day from").pressSequentially("12012024", { delay: 20 });
    await matches(page, 31);
    await page.getByLabel("day from").blur();
    await page.getByLabel("day from").focus();
    await page.keyboard.type("11");
    await matches(page, 61);
    await page.keyboard.type("15");
    await matches(page, 47);
    await page.goBack();
    await matches(page, 31);
    await page.goBack();
    await matches(page, 1096);
  });

  await check("a tile can count the deleted rows", "dashboards/days", async (page) => {
    await fetch(`${server.url}/api/v1/datasets/days/rows?operation=delete&format=csv`, {
      method: "POST",
      body: "id\n1\n2\n",
    });
    await shows(region(page, "Deleted"), "2");
    await shows(region(page, "All"), "1,094");
  });
});

test("each search is one step back, and a sorted column may go", async (t) => {
  const server = await serve(t, { files: parts(30) });
  await visit(
    `${server.url}/#/explore/parts?sort=price`,
    async (page) => {
      const box = page.getByRole("combobox", { name: "Search" });
      await box.pressSequentially("bolt", { delay: 250 });
      await becomes(() => chipTexts(page), ["search bolt"]);
      await box.fill("hinge");
      await matches(page, 10);
      await page.goBack();
      await becomes(() => chipTexts(page), ["search bolt"]);
      await page.goBack();
      await becomes(() => chipTexts(page), []);

      server.write("parts.csv", "id,name\n1,Bolt\n");
      await server.load("parts", { reset: true, force: true });
      await page.getByText("not sorted by price").waitFor();
      await becomes(() => cells(region(page, "Matching rows")), [["1", "Bolt"]]);
    },
    { expected: /status of 400/ },
  );
});

test("long names are readable on a phone, and every control is on the screen", async (t) => {
  const name = "Supplier_reference_".repeat(5).slice(0, 85);
  const value = "Lorem ipsum dolor ".repeat(12).trim();
  const files = { ...parts(1), "parts.csv": `id,${name}\n1,${value}\n2,${value}\n3,b\n4,b\n` };
  const server = await serve(t, { files });
  const use = async (page) => {
    await press(page, "Refinements");
    await region(page, name).getByRole("checkbox", { name: "Lorem" }).check();
    await page.getByText("Columns").click();
    await settled(page);
    const faults = await page.locator(".chip .icon, .popover:visible, .name:visible, .prose").evaluateAll((all) =>
      all
        .filter((one) => {
          const { left, right } = one.getBoundingClientRect();
          return (
            one.scrollWidth > one.clientWidth + 1 || (!one.closest(".scroller") && (left < 0 || right > innerWidth))
          );
        })
        .map((one) => one.outerHTML),
    );
    assert.deepEqual([faults, await page.evaluate(() => document.documentElement.scrollWidth)], [[], 390]);
  };
  await visit(server.url, use, { viewport: { width: 390, height: 800 } });
});

test("the bars of a chart with very many groups still get their series", async (t) => {
  const rows = Array.from({ length: 52_000 }, (_, index) => `${index},n${String(index).padStart(5, "0")},x,${index}\n`);
  const dashboard =
    'dataset = "parts"\ntiles = [{ type = "chart", title = "Top", by = "name", series = "kind", metric = "sum(price)", limit = 1 }]';
  const server = await serve(t, {
    files: {
      ...parts(1),
      "parts.csv": `id,name,kind,price\n${rows.join("")}`,
      "config/dashboards/top.toml": dashboard,
    },
  });
  await visit(server.url, (page) => press(region(page, "Top"), "n51999 51,999"));
});

test("a figure warns though its threshold has many digits", async (t) => {
  const dashboard = 'dataset = "parts"\ntiles = [{ type = "figure", title = "Count", warn_above = 0.123456789012345 }]';
  const server = await serve(t, { files: { ...parts(5), "config/dashboards/stock.toml": dashboard } });
  await visit(server.url, async (page) => {
    await shows(region(page, "Count"), "Above 0.123456789012345");
    await page.getByRole("link", { name: "Edit" }).click();
    await press(page, "Add a figure");
    await press(page, "Save");
    await page.getByRole("link", { name: "Edit" }).waitFor();
  });
  assert.match(server.read("config/dashboards/stock.toml"), /warn_above = 0\.123456789012345/);
});
