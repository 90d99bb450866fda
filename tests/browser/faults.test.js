import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { dialog, follow, jobIs, matches, parts, press, serve, shows, startLoad, visit } from "./harness.js";

test("a dataset whose file is bad says where, and comes back when it is corrected", async (t) => {
  const server = await serve(t, { files: parts(5) });
  const path = "config/datasets/parts.toml";
  await server.stop();
  server.write(path, "kee = 1");
  await server.start();
  await visit(`${server.url}/#/explore/parts`, async (page) => {
    await shows(page, "parts is misconfigured");
    await page.getByText("kee").waitFor();

    await follow(page, "Manage this dataset");
    await page.getByRole("alert").getByText("parts.toml").waitFor();
    assert.equal(await page.getByText("Toggles").count(), 0);
    assert.equal(await page.getByText("Upload rows").count(), 0);
    server.write(path, parts(5)[path]);
    await press(page, "Reload config");
    await shows(page.locator(".page-head"), "Live");
    await page.goBack();
    await matches(page, 5);
  });
});

test("a dataset with no sound copy shows as damaged until a full load", async (t) => {
  const server = await serve(t, { files: parts(5) });
  await server.stop();
  for (const folder of ["indexes", "staging"]) {
    const files = readdirSync(join(server.home, folder), { recursive: true, withFileTypes: true });
    for (const file of files.filter((each) => each.isFile() && each.parentPath.includes("parts-1"))) {
      rmSync(join(file.parentPath, file.name));
    }
  }
  await server.start();
  await visit(`${server.url}/#/explore/parts`, async (page) => {
    await shows(page, "parts is damaged");
    await follow(page, "Manage this dataset");
    await page.getByRole("alert").getByText("parts-1").waitFor();
    await startLoad(page);
    await jobIs(page, "Succeeded");
    await page.goto(`${server.url}/#/explore/parts`);
    await matches(page, 5);
  });
});

test("a push that was killed twice keeps its rows until they are discarded", async (t) => {
  const server = await serve(t, { files: parts(5) });
  const crashing = { LIVESET_CRASH_AT: "swap" };
  await server.stop();
  await server.start(crashing);
  const push = { method: "POST", body: "id,name,colour,price\n6,Bolt,red,6.50\n" };
  // The server dies during this request or just after it.
  await Promise.allSettled([fetch(`${server.url}/api/v1/datasets/parts/rows?operation=upsert&format=csv`, push)]);
  await server.exited;
  await Promise.allSettled([server.start(crashing)]);
  await server.exited;
  await server.start();

  await visit(`${server.url}/#/admin/jobs/2`, async (page) => {
    await jobIs(page, "Failed");
    await press(page, "Discard");
    await press(dialog(page, "Discard job 2?"), "Discard");
    await jobIs(page, "Cancelled");
  });
  assert.equal((await server.api("jobs/2")).keeps_upload, false);
  assert.equal((await server.api("datasets/parts")).rows, 5);
});
