// The main paths in another browser and behind a proxy, and what axe makes of each page.

import assert from "node:assert/strict";
import { test } from "node:test";
import AxeBuilder from "@axe-core/playwright";
import { firefox } from "playwright-core";
import {
  becomes,
  cells,
  dialog,
  findProgram,
  follow,
  jobIs,
  matches,
  press,
  region,
  serve,
  settled,
  shows,
  startLoad,
  visit,
} from "./harness.js";
import { behindNginx } from "./proxy.js";
import { ORDERS, SHOP } from "./shop.js";
import { ADMIN, AUTH, signIn } from "./tokens.js";

async function mainPaths(server, page) {
  await signIn(page, ADMIN);
  await shows(region(page, "Total"), "€630.00");
  await press(region(page, "Places"), "France €150.00");
  await press(region(page, "Pivot"), "France");
  await becomes(async () => (await cells(region(page, "Pivot"))).length, 4);

  server.write("orders.csv", ORDERS.replace("3,2,Paid", "3,3,Paid"));
  await server.load("orders");
  await press(region(page, "Total"), "€70.00");
  await follow(page, "Open row 1");
  await shows(dialog(page, "Orders: 1"), "Lyon");
  await press(page, "Close");

  await follow(page, "Edit");
  await press(page, "Add a table");
  await press(page, "Save");
  await page.getByRole("link", { name: "Edit", exact: true }).waitFor();
  assert.equal((await server.api("dashboards")).dashboards[0].tiles.length, 14);

  await follow(page, "Orders");
  await page.getByRole("combobox", { name: "Search" }).fill("rush");
  await matches(page, 2);
  await follow(page, "Admin");
  await follow(region(page, "Datasets"), "orders");
  await startLoad(page);
  await jobIs(page, "Succeeded");
}

const serveShop = (t) => serve(t, { files: SHOP, settings: AUTH, token: ADMIN });

test("the main paths behind nginx, with TLS and a prefix", async (t) => {
  const server = await serveShop(t);
  await visit(await behindNginx(t, server), (page) => mainPaths(server, page), {
    expected: /status of 401/,
    ignoreHTTPSErrors: true,
  });
});

test("the main paths in Firefox", async (t) => {
  const server = await serveShop(t);
  const using = await firefox.launch({ channel: "moz-firefox", executablePath: findProgram("firefox-esr", "firefox") });
  t.after(() => using.close());
  await visit(server.url, (page) => mainPaths(server, page), { using });
});

test("axe finds nothing serious", async (t) => {
  const server = await serve(t);
  const pages = {
    "dashboards/payables?is.status=Open&not.org_code=887&open.8=all": (page) =>
      page.locator(".bar summary").first().click(),
    "dashboards/payables?tab=Spend&is.suppliers.country=France": null,
    "dashboards/payables?rows=2": null,
    'dashboards/payables?row=["invoices","7"]': null,
    "dashboards/payables/edit": (page) => press(page, "Change Ageing"),
    "explore/invoices": (page) => page.getByText("Columns").click(),
    "admin/datasets/invoices": null,
    admin: (page) => press(page, "Load invoices"),
    "admin/jobs/1": null,
    "admin/plans": null,
    "admin/config/plans/nightly": null,
  };
  for (const colorScheme of ["light", "dark"]) {
    const use = async (page) => {
      const found = [];
      for (const [path, prepare] of Object.entries(pages)) {
        await page.goto("about:blank");
        await page.goto(`${server.url}/#/${path}`);
        await settled(page);
        await prepare?.(page);
        await settled(page);
        // Its preloading takes a sheet's imports to start from the page, and asks for files that are not there.
        const axe = new AxeBuilder({ page }).options({ preload: false }).setLegacyMode();
        const { violations, passes } = await axe.analyze();
        assert(passes.length > 10);
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        found.push(...serious.map(({ id, nodes }) => `${path}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`));
      }
      assert.deepEqual(found, []);
    };
    await visit("about:blank", use, { colorScheme, reducedMotion: "reduce", bypassCSP: true });
  }
});
