// What a reader does on a dashboard.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  becomes,
  cells,
  chipTexts,
  dialog,
  downloaded,
  follow,
  press,
  region,
  serve,
  settled,
  shows,
  visit,
} from "./harness.js";
import { SHOP } from "./shop.js";
import { ADMIN, AUTH, jwt, signIn } from "./tokens.js";

const figures = (page) => page.locator(".figure-value").allTextContents();
const bars = (tile) => tile.locator(".rank").evaluateAll((all) => all.map((bar) => bar.textContent));
const firstColumn = async (within) => (await cells(within)).map(([first]) => first);

async function readOut(chart, key) {
  await chart.press(key);
  return chart.getAttribute("aria-valuetext");
}

test("a dashboard over several datasets", async (t) => {
  const server = await serve(t, { files: SHOP });
  const check = (name, params, use, options) =>
    t.test(name, () => visit(`${server.url}/#/dashboards/shop?${params}`, use, options));

  await check(
    "a selection goes along relations both ways, and a tile that it cannot reach says so",
    "",
    async (page) => {
      await becomes(() => figures(page), ["€630.00", "510", "6", "3", "2"]);
      await shows(region(page, "Total"), "Above €600.00");
      await region(page, "status").getByRole("checkbox", { name: "Open" }).check();
      await becomes(() => figures(page), ["€510.00", "510", "4", "2", "2"]);
      await shows(region(page, "Staff"), "Not reached by status");
      assert.equal(await page.getByText(/Not reached|Above/).count(), 1);

      await press(page, "Clear all");
      await becomes(() => bars(region(page, "Items")), ["Hinge320", "Bolt210", "Others100"]);
      await press(region(page, "Items"), "Bolt 210");
      await region(page, "size").getByRole("checkbox", { name: "L" }).check();
      // Order 1 has a bolt and a large line, but no large bolt.
      await becomes(() => figures(page), ["€40.00", "–", "1", "1", "2"]);
      assert.deepEqual(await chipTexts(page), ["item (Lines) is Bolt", "size (Lines) is L"]);
    },
  );

  await check("the search reaches forwards only", "q=rush", async (page) => {
    await becomes(() => figures(page), ["€350.00", "350", "3", "3", "2"]);
    await shows(region(page, "Customers"), "Not reached by the search");
  });

  await check("a figure is compared once there is a period, which a balance ignores", "", async (page) => {
    await shows(region(page, "Total"), "Choose a range of day to compare");
    await page.locator(".bar summary", { hasText: "day" }).click();
    await page.getByLabel("day from").fill("2025-01-01");
    await page.getByLabel("day to").fill("2025-12-31");
    await becomes(
      () => region(page, "Total").locator(".figure-note").allTextContents(),
      ["700.0% on €70.00 a year earlier"],
    );
    await shows(region(page, "Unpaid"), "Ignores day");
    assert.deepEqual(await figures(page), ["€560.00", "510", "3", "2", "2"]);

    await press(page, "Fiscal year to date");
    assert.match(page.url(), /min\.day=now\/fy&max\.day=today$/);
    await page.reload();
    await becomes(() => chipTexts(page), ["day Fiscal year to date"]);
  });

  await check("rows with no value are ticked and excluded", "", async (page) => {
    await page.locator(".bar summary", { hasText: "note" }).click();
    await page.getByRole("checkbox", { name: "No value" }).check();
    await shows(region(page, "Total"), "€200.00");
    await page.getByRole("checkbox", { name: "gift" }).check();
    await shows(region(page, "Total"), "€280.00");
    await page.keyboard.press("Escape");
    await press(page, "Remove note is gift");
    await page.locator(".bar summary", { hasText: "note" }).click();
    await press(page, "Exclude No value");
    await shows(region(page, "Total"), "€430.00");
  });

  await check("a chart drills down through values and through time, and back up", "", async (page) => {
    const places = region(page, "Places");
    await press(places, "France €150.00");
    await becomes(() => bars(places), ["Paris€80.00", "Lyon€70.00"]);
    await press(places, "Customers.country");
    await becomes(() => bars(places), ["Germany€480.00", "France€150.00"]);

    const time = region(page, "Time").getByRole("slider");
    assert.equal(await readOut(time, "End"), "2025: Open 2, Paid 1, Total 3");
    await time.press("Enter");
    await settled(page);
    assert.equal(await readOut(time, "End"), "Feb 2025: Open 2, Paid 0, Total 2");
    await page.goBack();
    await becomes(() => time.getAttribute("aria-label"), "Rows by year of day");
  });

  await check("a pivot's totals are computed, and it expands and exports", "", async (page) => {
    const pivot = region(page, "Pivot");
    await press(pivot, "France");
    // Acme has both statuses, so a sum of the cells would count it twice.
    const expected = [
      ["France", "1", "2", "2"],
      ["=Birch", "–", "1", "1"],
      ["Acme", "1", "1", "1"],
      ["Germany", "1", "–", "1"],
      ["Total", "2", "2", "3"],
    ];
    await becomes(() => cells(pivot), expected);
    await page.reload();
    await becomes(() => cells(pivot), expected);

    await pivot.getByText("Export").click();
    const lines = (await downloaded(page, () => press(pivot, "CSV, with totals"))).split("\r\n");
    assert.match(lines[0], /^\ufeff"customers.country","customers.name","Open \/ Distinct customer"/);
    assert.deepEqual(lines.slice(1), [
      '"France","Total",1,2,2',
      `"France","'=Birch",,1,1`,
      '"France","Acme",1,1,1',
      '"Germany","Total",1,,1',
      '"Germany","Müller",1,,1',
      '"Total","",2,2,3',
      "",
    ]);
    await pivot.getByText("Export").click();
    assert.match(await downloaded(page, () => press(pivot, "Excel, a row for each cell")), /^PK/);
  });

  await check("a figure, a bar and a cell each lead to their own rows", "", async (page) => {
    const rowsAfter = async (open, expected) => {
      await open();
      await becomes(() => firstColumn(dialog(page, "Rows behind")), expected);
      await page.keyboard.press("Escape");
      await dialog(page, "Rows behind").waitFor({ state: "detached" });
    };
    await rowsAfter(() => press(region(page, "Unpaid"), "510"), ["1", "4", "5"]);
    await rowsAfter(() => press(region(page, "Items"), "Rows of Bolt"), ["1", "3", "5"]);
    await rowsAfter(
      () =>
        region(page, "Pivot").getByRole("row", { name: "France" }).getByRole("button", { name: "2" }).first().click(),
      ["2", "3"],
    );
    const time = region(page, "Time").getByRole("slider");
    await rowsAfter(() => time.press("Home").then(() => time.press("Shift+Enter")), ["1", "2"]);

    await press(region(page, "Places"), "Rows of Germany");
    await dialog(page, "Rows behind").getByText("Export").click();
    assert.match(
      await downloaded(page, () => press(page, "CSV")),
      /^\ufeffid,customers.name,.*\n4,Müller,.*\n5,Müller,.*\n$/,
    );
  });

  await check("a row leads to its lines, its header and its page elsewhere", "tab=More", async (page) => {
    const link = region(page, "List").getByRole("link", { name: "Follow the link of row 3" });
    assert.equal(await link.getAttribute("href"), "https://erp.example/o/3?c=%3DBirch");
    await follow(region(page, "List"), "Open row 1");
    const order = dialog(page, "Orders: 1");
    await shows(region(order, "Customers"), "Lyon");
    assert.deepEqual(await firstColumn(region(order, "Lines")), ["1", "2"]);
    await follow(order, "Open row 2");
    await follow(dialog(page, "Lines: 2"), "Open Orders");
    await order.getByRole("link", { name: "Open at erp.example" }).waitFor();
  });

  await check("a tile of another dataset has the dashboard's fiscal year", "tab=More", async (page) => {
    assert.equal(
      await readOut(region(page, "Fiscal").getByRole("slider"), "End"),
      "Year from Feb 2025: Rows 2, Total amount 480",
    );
  });

  await check("on paper it has no controls, and says when its data is from", "is.status=Open", async (page) => {
    await settled(page);
    await page.emulateMedia({ media: "print" });
    assert.equal(await page.locator(".top-bar, .bar, .icon-button").filter({ visible: true }).count(), 0);
    await shows(page.locator(".chips"), "Open");
    assert.match(
      await page.locator(".fresh time").evaluate((time) => getComputedStyle(time, "::after").content),
      /\d\d:\d\d:\d\d UTC/,
    );
  });
});

test("a tile says that its related rows are only those granted, and a dashboard's filter reaches other datasets", async (t) => {
  const files = {
    ...SHOP,
    "config/dashboards/shop.toml": `filter = { status = "Open" }\n${SHOP["config/dashboards/shop.toml"]}`,
  };
  const server = await serve(t, { files, settings: AUTH, token: ADMIN });
  const token = jwt({ datasets: { orders: {}, lines: { size: "S" }, customers: {} } });
  const use = async (page) => {
    await signIn(page, token);
    await becomes(() => figures(page), ["€170.00", "170", "2", "2"]);
    await shows(region(page, "Total"), "Counts only the related rows that you may see");
    await shows(region(page, "Staff"), "The dataset staff is not open to you.");
  };
  await visit(server.url, use, { expected: /status of 401/ });
});
