// Whatever happens, a page ends equal to a fresh load of its address. `LIVESET_TEST_SEED` gives other cases.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { becomes, matches, parts, region, serve, settled, shows, visit } from "./harness.js";
import { ORDERS, SHOP } from "./shop.js";

const SEED = process.env.LIVESET_TEST_SEED ?? "1";
const ROUNDS = 12;
const STEPS = 6;
const FAILURES = { expected: /status of (400|502)|net::ERR_/ };
const CLICKED = [
  ".value input",
  ".value .icon-button",
  ".rank:enabled",
  ".plot",
  ".chip",
  ".expander",
  ".pivot td button",
  ".tab-bar a",
  ".figure-value button",
  ".legend button",
  ".breadcrumbs button",
  ".sort",
  ".disclosure",
  ".row-links a:not([target])",
];

function chooser(seed) {
  let draws = 0;
  return (choices) =>
    choices[createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % choices.length];
}

/** All that the page tells, without what follows the pointer or the clock. */
const contents = (page) =>
  page.evaluate(() => {
    const main = document.querySelector("main.page");
    if (!main) return [];
    const copy = main.cloneNode(true);
    for (const fleeting of copy.querySelectorAll(".readout, time")) fleeting.remove();
    const shapes = [...main.querySelectorAll("path.line, rect")].map((shape) =>
      ["d", "x", "y", "width", "height"].map((name) => shape.getAttribute(name)).join(),
    );
    const fields = [...main.querySelectorAll("input, select")].map((field) =>
      field.type === "checkbox" ? field.checked : field.value,
    );
    const parts = [...copy.querySelectorAll(".page-head, .notice, .chips, section, dialog > header")].map(
      (part) => part.textContent,
    );
    return [main.className, main.querySelectorAll('[aria-busy="true"]').length, ...parts, ...shapes, ...fields];
  });

/** What may befall a page, none of which waits for the page. */
async function happenings(server, page, pick, start) {
  let failing = 0;
  const fail = (route) => (pick([true, false]) ? route.abort() : route.fulfill({ status: 502, body: "Bad Gateway" }));
  await page.route("**/api/v1/**", (route) => (failing-- > 0 ? fail(route) : route.fallback()));
  const swap = async () => {
    const more = Array.from(
      { length: pick([0, 1, 3, 30]) },
      (_, index) => `${index + 6},${pick([1, 2, 3])},${pick(["Open", "Paid", "Void"])},2025-0${pick([3, 6, 9])}-11,\n`,
    );
    server.write("orders.csv", ORDERS + more.join(""));
    server.write("customers.csv", SHOP["customers.csv"].replace("Lyon", pick(["Lyon", "Nice", "Paris"])));
    await server.load(pick(["orders", "orders", "customers"]), { force: true });
  };
  const rewrite = () => {
    const dashboard = "config/dashboards/shop.toml";
    const dataset = "config/datasets/orders.toml";
    server.write(
      dashboard,
      SHOP[dashboard].replace(
        ...pick([
          ['"status", tab', '"note", tab'],
          ["limit = 2", "limit = 1"],
          ['"total", compare', '"gone", compare'],
          ["", ""],
        ]),
      ),
    );
    server.write(dataset, SHOP[dataset].replace("sum(lines.amount)", pick(["sum(lines.amount)", "max(lines.amount)"])));
  };
  const click = async () => {
    const root = (await page.locator("dialog").count()) ? "dialog" : "main";
    const target = pick(
      await page
        .locator(root)
        .locator([...CLICKED, '[aria-label="Close"]'].join())
        .all(),
    );
    // It may be gone by now, as it may for a person.
    await target?.click({ timeout: 500 }).catch(() => {});
  };
  return {
    click,
    clickTwice: () => click().then(click),
    // Listed again, so that it is picked more often.
    clickAgain: click,
    back: () => page.evaluate((start) => location.href !== start && navigation.canGoBack && history.back(), start),
    swap,
    async reload() {
      rewrite();
      await server.api("config/reload", {});
    },
    async restart() {
      await server.stop();
      rewrite();
      await server.start();
      if (pick([true, false])) await swap();
    },
    fail() {
      failing = pick([1, 1, 2, 4]);
    },
  };
}

for (const path of ["dashboards/shop", "explore/orders"]) {
  test(`${path} converges after clicks, Back, swaps, new config, restarts and failed requests`, async (t) => {
    const server = await serve(t, { files: SHOP });
    const pick = chooser(`${SEED} ${path}`);
    const start = `${server.url}/#/${path}`;
    const use = async (page) => {
      await settled(page);
      const all = await happenings(server, page, pick, start);
      const addresses = new Set();
      for (let round = 0; round < ROUNDS; round++) {
        const steps = Array.from({ length: STEPS }, () => pick(Object.keys(all)));
        for (const step of steps) await all[step]();
        const fresh = await page.context().newPage();
        const differences = async () => {
          // A swap may still make the page write its tiles into the address.
          if (fresh.url() !== page.url()) await fresh.goto("about:blank").then(() => fresh.goto(page.url()));
          await settled(fresh);
          const seen = await contents(page);
          const expected = await contents(fresh);
          assert(expected.length > 5);
          const at = [...expected, "the end"].findIndex((part, index) => part !== [...seen, "the end"][index]);
          return at < 0 ? null : { round, steps, address: page.url(), seen: seen[at], expected: expected[at] };
        };
        await becomes(differences, null);
        addresses.add(page.url());
        await fresh.close();
      }
      assert(addresses.size > ROUNDS / 3, "the clicks went nowhere");
    };
    await visit(start, use, FAILURES);
  });
}

test("figures that cannot be confirmed are never called live", async (t) => {
  const server = await serve(t, { files: parts(10) });
  const use = async (page) => {
    await matches(page, 10);
    await page.route("**/datasets", (route) => route.fulfill({ status: 502, body: "" }));
    server.writeParts(12);
    await server.load("parts");
    await shows(page.locator(".page-head"), "Not updating");
    await page.unrouteAll();
    await matches(page, 12);
    await shows(page.locator(".page-head"), "Live");
  };
  await visit(server.url, use, FAILURES);
});

test("a page asks again as time passes, though no event comes", async (t) => {
  const server = await serve(t, { files: parts(10) });
  await visit("about:blank", async (page) => {
    await page.clock.install();
    // The stream opens, and then carries nothing, as through a proxy that has lost its other side.
    await page.addInitScript(() => {
      const real = fetch;
      const silent = (signal) =>
        new Response(new ReadableStream({ start: (stream) => signal.addEventListener("abort", () => stream.error()) }));
      globalThis.fetch = async (url, options) => (url.endsWith("events") ? silent(options.signal) : real(url, options));
    });
    await page.goto(server.url);
    await matches(page, 10);
    server.writeParts(12);
    await server.load("parts");
    await page.clock.runFor(45_000);
    await matches(page, 12);
    await page.getByText("parts-2").waitFor();
  });
});

test("a swap that takes a refinement past 24 values leaves the same tiles, with new figures", async (t) => {
  const rows = (count) =>
    `id,bin\n${Array.from({ length: count * 2 }, (_, index) => `${index},${index % count}\n`).join("")}`;
  const server = await serve(t, { files: { ...parts(1), "parts.csv": rows(24) } });
  await visit(server.url, async (page) => {
    const tiles = () => page.locator("select.inline").evaluateAll((all) => all.map(({ value }) => value));
    await matches(page, 48);
    const before = await tiles();
    assert.deepEqual((await region(page, "bin").locator(".value .name").allTextContents()).slice(8, 12), [
      "8",
      "9",
      "10",
      "11",
    ]);
    server.write("parts.csv", rows(25));
    await server.load("parts");
    await shows(page, "1–25 of 50 rows");
    await region(page, "bin").getByRole("button", { name: "Show more" }).waitFor();
    await settled(page);
    assert.deepEqual((await tiles()).slice(0, before.length), before);
  });
});

test("a script error in one tile takes no other with it", async (t) => {
  const server = await serve(t, { files: SHOP });
  const context = { expected: /is not a function/ };
  await visit(
    "about:blank",
    async (page) => {
      await page.route("**/dashboards", async (route) => {
        const json = await (await route.fetch()).json();
        json.dashboards[0].tiles[10].rows = 7;
        await route.fulfill({ json });
      });
      await page.goto(server.url);
      await region(page, "Pivot").getByText("This could not be drawn").waitFor();
      await shows(region(page, "Total"), "€630.00");
    },
    context,
  );
});
