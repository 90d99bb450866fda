// Whatever a page shows is from one instant, wherever a swap falls among its requests.

import assert from "node:assert/strict";
import { test } from "node:test";
import { parts, press, region, serve, shows, visit } from "./harness.js";

const DASHBOARD = `dataset = "parts"
tiles = [
  { type = "figure", title = "Count" },
  { type = "figure", title = "Weight", metric = "sum(weight)" },
  { type = "facet", attribute = "colour" },
  { type = "chart", by = "colour" },
  { type = "facet", attribute = "size" },
  { type = "table", limit = 1 },
]`;

/** For each page, where it tells how many rows there are: a selector, a pattern, and what the number is a share of. */
const HEADING = [".page-head", /(\d+) rows/, 1];
const COLOURS = ['[aria-label="colour"] .value .number', /(\d+)/, 2];
const PAGES = {
  "dashboards/stock": [
    HEADING,
    COLOURS,
    ['[aria-label="Count"] .figure-value', /(\d+)/, 1],
    [".rank .number", /(\d+)/, 2],
    [".tile-table .footnote", /of (\d+) rows/, 1],
  ],
  "explore/parts": [
    HEADING,
    COLOURS,
    ['[aria-label="Figure 1"] .figure-value', /(\d+)/, 1],
    ['[aria-label="price to"]', /(\d+)\.50/, 1],
    ['[aria-label="Matching rows"] .awaited', /–\d+ of (\d+) rows/, 1],
  ],
};
const REFUSALS = { expected: /status of 400/ };

const stock = (t) => serve(t, { files: { ...parts(40), "config/dashboards/stock.toml": DASHBOARD } });

async function swap(server, rows) {
  server.writeParts(rows);
  await server.load("parts");
}

/** Notes the numbers of rows that the page tells, at every change to it. */
async function watch(page, places) {
  const states = await page.evaluateHandle((places) => {
    const states = [];
    const note = () => {
      const counts = places.map(([selector, pattern, shares]) => {
        const element = document.querySelector(selector);
        return pattern.exec(element?.placeholder ?? element?.textContent)?.[1] * shares;
      });
      states.push(counts);
    };
    const everything = { subtree: true, childList: true, characterData: true, attributes: true };
    new MutationObserver(note).observe(document.body, everything);
    note();
    return states;
  }, places);
  return {
    /** Waits until every place tells this many rows. */
    reaches: (rows) =>
      page.waitForFunction(([states, rows]) => states.at(-1).every((count) => count === rows), [states, rows]),
    /** Each state so far, as the different numbers that were in sight: "40", or "40 44" for a mixed one. */
    async seen() {
      const distinct = (counts) => [...new Set(counts.filter(Boolean))].sort().join(" ");
      return [...new Set((await states.jsonValue()).map(distinct))];
    },
  };
}

/** Holds back, until `release`, the answers from `url` that name the second generation. `reached` settles at the first. */
async function hold(page, url) {
  const gate = {};
  const released = new Promise((resolve) => Object.assign(gate, { release: resolve }));
  const reached = new Promise((resolve) => Object.assign(gate, { reach: resolve }));
  await page.route(url, async (route) => {
    const response = await route.fetch();
    if ((await response.text()).includes('"generation":"parts-2"')) {
      gate.reach();
      await released;
    }
    // Removing the route lets its other requests go on by themselves.
    await route.fulfill({ response }).catch(() => {});
  });
  return { reached, release: gate.release };
}

/** Opens a page on 40 rows, and gives `use` its watcher once they are shown. */
function open(server, path, use) {
  const opened = async (page) => {
    await (await watch(page, PAGES[path])).reaches(40);
    try {
      await use(page, await watch(page, PAGES[path]));
    } finally {
      await page.unrouteAll({ behavior: "ignoreErrors" });
    }
  };
  return visit(`${server.url}/#/${path}`, opened, REFUSALS);
}

for (const path of Object.keys(PAGES)) {
  test(`${path} changes all at once, and skips a refresh that a newer one overtakes`, async (t) => {
    const server = await stock(t);
    await open(server, path, async (page, watcher) => {
      const queries = await hold(page, "**/query");
      await swap(server, 44);
      await queries.reached;
      await region(page, "colour").locator('[aria-busy="true"]').waitFor();
      await swap(server, 48);
      await watcher.reaches(48);
      queries.release();
      await page.unrouteAll({ behavior: "wait" });
      assert.deepEqual(await watcher.seen(), ["40", "48"]);
    });
  });
}

test("turning a page after a swap that is not yet heard of brings every part along", async (t) => {
  const server = await stock(t);
  await open(server, "explore/parts", async (page, watcher) => {
    const list = await hold(page, "**/datasets");
    await swap(server, 44);
    await press(page, "Next page");
    await shows(page, "26–44 of 44 rows");
    assert.deepEqual(await watcher.seen(), ["40", "44"]);
    await shows(page.locator(".page-head"), "parts-2");
    list.release();
    await watcher.reaches(44);
  });
});

test("broken tiles show their own errors, and a swap between the attempts mixes nothing", async (t) => {
  const server = await stock(t);
  await open(server, "dashboards/stock", async (page, watcher) => {
    const hasOwnErrors = async () => {
      for (const [tile, text] of Object.entries({ Weight: /`weight`/, size: /`size`/ })) {
        await region(page, tile).getByRole("alert").getByText(text).waitFor();
      }
      assert.equal(await page.getByRole("alert").count(), 2);
      assert.equal(await page.getByText("queries[").count(), 0);
    };
    await hasOwnErrors();
    const list = await hold(page, "**/datasets");
    const swapAfterAnswer = async (route) => {
      const response = await route.fetch();
      await swap(server, 44);
      await route.fulfill({ response });
    };
    await page.route("**/query", swapAfterAnswer, { times: 1 });
    await press(region(page, "Weight"), "Try again");
    await hasOwnErrors();
    assert.deepEqual(await watcher.seen(), ["40", "44"]);
    list.release();
    await watcher.reaches(44);
    await hasOwnErrors();
  });
});
