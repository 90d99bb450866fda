// Dashboards and config, changed in the browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { becomes, cells, dialog, follow, matches, parts, press, region, serve, shows, visit } from "./harness.js";
import { SHOP } from "./shop.js";

const SHOP_FILE = "config/dashboards/shop.toml";
const settings = (page) => page.getByRole("complementary", { name: "Settings" });
const choose = (page, label, value) => settings(page).getByLabel(label, { exact: true }).selectOption(value);
const titles = (page) => page.locator(".tiles h2").allTextContents();
const saved = async (server, key) => (await server.api("dashboards")).dashboards.find((one) => one.key === key);

async function type(page, label, text) {
  await settings(page).getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press("Tab");
}

async function drag(page, handle, x, y) {
  await handle.hover();
  await page.mouse.down();
  await page.mouse.move(x, y, { steps: 4 });
  await page.mouse.up();
}

test("a dashboard is built from nothing, with a new measure, and arranged by mouse and keyboard", async (t) => {
  const server = await serve(t, { files: SHOP });
  await visit(server.url, async (page) => {
    await press(page, "New dashboard");
    await page.getByLabel("Title").fill("Café sales");
    await dialog(page, "New dashboard").getByLabel("Dataset").selectOption("lines");
    await press(page, "Start");
    await choose(page, "Add to Refinements", "orders.day");

    await press(page, "Add a figure");
    await press(page, "New measure…");
    for (const [label, text] of Object.entries({ Name: "twice", Expression: "sum(amount) * 2", Label: "Twice" })) {
      await dialog(page, "Add a measure").getByLabel(label, { exact: true }).fill(text);
    }
    await press(dialog(page, "Add a measure"), "Save");
    await shows(region(page, "Twice"), "1,260");
    await choose(page, "Add a condition", "size");
    await settings(page).getByLabel("Value").fill("S");
    await press(page, "Add the condition");
    await shows(region(page, "Twice"), "500");

    await press(page, "Add a pivot");
    await type(page, "Title", "Where");
    await settings(page)
      .getByRole("button", { name: /from Rows/ })
      .click();
    await choose(page, "Add to Rows", "orders.customers.country");
    await choose(page, "Add to Metrics", "twice");
    await becomes(
      () => cells(region(page, "Where")),
      [
        ["France", "300"],
        ["Germany", "960"],
        ["Total", "1,260"],
      ],
    );

    await press(page, "Add a chart");
    await choose(page, "Group by", "item");
    await page.getByRole("button", { name: "Move Rows by item" }).press("ArrowLeft");
    await page.keyboard.press("ArrowLeft");
    assert.deepEqual(await titles(page), ["Rows by item", "Twice", "Where"]);
    await page.getByRole("slider", { name: "Width of Twice" }).press("ArrowRight");

    const chart = await region(page, "Rows by item").boundingBox();
    await drag(
      page,
      page.getByRole("slider", { name: "Width of Rows by item" }),
      chart.x + (chart.width * 4) / 6,
      chart.y + 100,
    );
    await drag(page, page.getByRole("button", { name: "Move Where" }), chart.x + 50, chart.y + 50);
    await press(page, "Remove the tile");
    await press(page, "Undo");
    assert.deepEqual(await titles(page), ["Where", "Rows by item", "Twice"]);
    await press(page, "Save");
    await page.getByRole("link", { name: "Edit" }).waitFor();
    await shows(region(page, "Twice"), "500");
  });
  const expected = `title = "Café sales"
dataset = "lines"
refinements = ["orders.day"]

[[tiles]]
type = "pivot"
title = "Where"
rows = ["orders.customers.country"]
metric = "twice"

[[tiles]]
type = "chart"
by = "item"
width = 4

[[tiles]]
type = "figure"
metric = "twice"
filter = { size = "S" }
width = 4
`;
  assert.equal(server.read("config/dashboards/cafe-sales.toml"), expected);
});

test("the view in Explore becomes a dashboard", async (t) => {
  const server = await serve(t, { files: SHOP });
  await visit(
    `${server.url}/#/explore/orders?empty.note=is&is.note=gift&not.status=Open&figure2=total`,
    async (page) => {
      await matches(page, 2);
      await press(page, "Save as a dashboard");
      await press(page, "Start");
      await press(page, "Save");
      await page.getByRole("link", { name: "Edit" }).waitFor();
      await shows(region(page, "Total"), "€120.00");
      assert.equal(await page.locator(".chip").count(), 0);
    },
  );
});

test("two people editing one dashboard never overwrite each other", async (t) => {
  const server = await serve(t, { files: SHOP });
  const use = async (first) => {
    const second = await first.context().newPage();
    await second.goto(first.url());
    await type(first, "Title", "First");
    await type(second, "Title", "Second");
    await press(first, "Save");
    await second.getByText("Someone else has changed this dashboard").waitFor();
    await Promise.all([second.waitForResponse((response) => response.status() === 412), press(second, "Save")]);
    assert.equal(server.read(SHOP_FILE), SHOP[SHOP_FILE].replace('"Shop"', '"First"'));

    await press(second, "Keep mine as a copy");
    await press(second, "Start");
    await shows(second.locator("h1"), "Second copy");
    await press(second, "Save");
    await becomes(async () => (await saved(server, "second-copy"))?.tiles.length, 13);
    await first.getByLabel("Dashboard").selectOption("second-copy");
    await follow(first, "Edit");
    await press(first, "Delete the dashboard");
    await press(first, "Delete");
    await shows(second, "No such dashboard");
  };
  await visit(`${server.url}/#/dashboards/shop/edit`, use, { expected: /status of (404|412)/ });
});

test("a file is edited as text, with a mistake at its line and another's change beside it", async (t) => {
  const server = await serve(t, { files: parts(5) });
  const path = "config/datasets/parts.toml";
  const good = server.read(path);
  const use = async (page) => {
    await follow(page, "Edit the file of parts");
    const text = page.getByLabel("The file’s text");
    await text.fill(`${good}[computed]\nnet = "prise * 2"\n`);
    await press(page, "Save");
    await shows(page.getByRole("alert"), "Line 5");
    assert.equal(
      await text.evaluate((area) => area.value.slice(area.selectionStart, area.selectionEnd)),
      'net = "prise * 2"',
    );

    await page.keyboard.type('net = "price * 2"');
    server.write(path, `# Theirs.\n${good}`);
    await press(page, "Save");
    await region(page, "Their text").getByText("# Theirs.").waitFor();
    assert.equal(server.read(path), `# Theirs.\n${good}`);
    await press(page, "I have merged it into mine");
    await press(page, "Save");
    await shows(page.locator(".page-head"), "Saved");
    assert.equal((await server.api("datasets/parts")).computed[0].name, "net");

    await follow(page, "Plans");
    await press(page, "New plan");
    await page.getByLabel("Key").fill("nightly");
    await press(page, "Go on");
    await press(page, "Save");
    await shows(page.locator(".page-head"), "Saved");
    await follow(page, "Plans");
    await region(page, "nightly").waitFor();
  };
  await visit(`${server.url}/#/admin/datasets/parts`, use, { expected: /status of (400|404|412)/ });
});

test("a switch says what it costs before it changes, and follows a change from elsewhere", async (t) => {
  const server = await serve(t, { files: parts(5) });
  await visit(`${server.url}/#/admin/datasets/parts`, async (page) => {
    const online = page.getByRole("switch", { name: "Online full loads" });
    await online.click();
    await dialog(page, "Turn off").getByText("It will not answer during a full load").waitFor();
    await press(page, "Cancel");
    assert.equal((await server.api("datasets/parts")).online, true);
    await online.click();
    await press(page, "Turn off");
    await becomes(() => online.isChecked(), false);
    assert.match(server.read("config/datasets/parts.toml"), /online = false/);

    server.run("set", "parts", "online=true");
    await becomes(() => online.isChecked(), true);
    await press(page, "Change how many are kept");
    await page.getByRole("spinbutton").fill("0");
    await page.getByText("cannot be rolled back").waitFor();
    await press(dialog(page, "Keep how many"), "Change");
    await becomes(async () => (await server.api("datasets/parts")).toggles.keep, 0);
  });
});
