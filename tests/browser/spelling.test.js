// A search that finds nothing offers the server's correction.

import assert from "node:assert/strict";
import { test } from "node:test";
import { matches, parts, press, region, serve, shows, visit } from "./harness.js";

const DASHBOARD = 'dataset = "parts"\ntiles = [{ type = "figure", title = "Count" }]\n';

const offer = (page) => page.getByRole("status").filter({ hasText: "Did you mean" });

test("a mistyped search", async (t) => {
  const server = await serve(t, { files: { ...parts(30), "config/dashboards/stock.toml": DASHBOARD } });

  await t.test("is mended from the keyboard, and keeps the refinements", () =>
    visit(`${server.url}/#/explore/parts?is.colour=red`, async (page) => {
      const box = page.getByRole("combobox", { name: "Search" });
      await box.fill("hinje");
      assert.equal(await offer(page).textContent(), "Nothing was found. Did you mean hinge?");
      await offer(page).getByRole("button", { name: "hinge" }).press("Enter");
      await matches(page, 5);
      assert.equal(await box.and(page.locator(":focus")).inputValue(), "hinge");
      assert.equal(await offer(page).count(), 0);

      await box.fill("zzzzzz");
      await matches(page, 0);
      assert.equal(await offer(page).count(), 0);
    }),
  );

  await t.test("is mended on a dashboard, and markup in it stays text", () =>
    visit(`${server.url}/#/dashboards/stock?q=${encodeURIComponent("<hinje>")}`, async (page) => {
      await press(offer(page), "<hinge>");
      await shows(region(page, "Count"), "10");
    }),
  );
});
