// Questions before a job, and changing one's mind while it starts.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { becomes, chooseFile, dialog, follow, jobIs, parts, press, region, serve, shows, visit } from "./harness.js";

const states = async (server) => (await server.api("jobs")).jobs.map(({ state }) => state);

async function startUpload(page) {
  await press(page, "Upload rows");
  await chooseFile(page, "more.csv", "id,name\n9,Nut\n");
  await press(page, "Upload");
  return dialog(page, "Upsert rows of parts?");
}

test("Cancel withdraws an upload, or an edit that waits behind a load", async (t) => {
  const server = await serve(t, { files: parts(5) });
  const source = join(server.home, "parts.csv");
  rmSync(source);
  execFileSync("mkfifo", [source]);
  await server.api("datasets/parts/loads", {});
  await visit(`${server.url}/#/admin/datasets/parts`, async (page) => {
    const [held] = await Promise.all([
      new Promise((resolve) => page.route("**/rows?*", resolve, { times: 1 })),
      startUpload(page).then((question) => press(question, "Upsert rows")),
    ]);
    await Promise.all([page.waitForEvent("requestfailed"), press(dialog(page, "Upload rows to"), "Cancel")]);
    await held.continue().catch(() => {});

    await press(page, "Clear the last run of the whole dataset");
    await press(page, "Clear last run");
    await becomes(() => states(server), ["queued", "running", "succeeded"]);
    await press(page, "Cancel");
    await becomes(() => states(server), ["cancelled", "running", "succeeded"]);
  });
  await writeFile(source, parts(5)["parts.csv"]);
  await server.api("jobs/2?wait=true");
  assert.equal((await server.api("datasets/parts")).rows, 5);
  assert.notEqual((await server.api("datasets/parts/last-runs")).last_run, null);
});

test("a question names all that a job will cost, and a held job shows old values beside new", async (t) => {
  const files = {
    ...parts(5),
    "config/plans/hard.toml": 'steps = [{ dataset = "parts", force = true }]',
    "config/plans/soft.toml": 'steps = [{ dataset = "parts" }]',
  };
  const server = await serve(t, { files });
  server.write("parts.csv", files["parts.csv"].replace("2.50", "7.25"));
  await server.load("parts", { hold: true });
  const discards = "Job 2 is held for parts, and will be discarded.";
  await visit(`${server.url}/#/admin/jobs/2`, async (page) => {
    await becomes(() => page.locator("del, ins").allTextContents(), ["2.50", "7.25"]);
    await follow(page, "parts");
    assert.match(await (await startUpload(page)).textContent(), new RegExp(`lacks is emptied.*${discards}`));
    await press(dialog(page, "Upsert rows"), "Cancel");
    await press(page, "Cancel");
    await press(page, "Set the last run of the whole dataset");
    await page.getByText(discards).waitFor();
    await press(page, "Cancel");

    server.run("set", "parts", "online=false");
    await becomes(() => page.getByRole("switch", { name: "Online full loads" }).isChecked(), false);
    await follow(page, "Plans");
    await press(region(page, "hard"), "Run now");
    assert.match(
      await dialog(page, "Run hard?").textContent(),
      new RegExp(`fails its checks.*will not answer.*${discards}`),
    );
    await press(page, "Cancel");

    server.run("cancel", "2");
    server.run("set", "parts", "online=true");
    server.write("parts.csv", "id,price\n1,cheap\n");
    await page.reload();
    await region(page, "soft").getByRole("button", { name: "Run now" }).dblclick();
    await jobIs(page, "Failed");
    assert.deepEqual(await states(server), ["failed", "cancelled", "succeeded"]);
    await follow(page, "Plans");
    await shows(region(page, "soft"), "Failed");
  });
});
