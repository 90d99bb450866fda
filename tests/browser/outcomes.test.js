import assert from "node:assert/strict";
import { test } from "node:test";
import { cells, dialog, follow, jobIs, parts, press, region, serve, shows, startLoad, visit } from "./harness.js";

const DEFINITION = "config/datasets/parts.toml";
const UNREADABLE = "id,name,colour,price\n1,Bolt,red,<b>cheap</b>\n";

test("an outdated dataset says why until it is loaded, and a disabled one offers no load", async (t) => {
  const files = parts(5);
  const server = await serve(t, { files });
  const edited = `attributes.name.search = false\n${files[DEFINITION]}`;
  await visit(`${server.url}/#/admin`, async (page) => {
    const reason = "The rows of parts no longer follow its definition: `attributes.name.search` changed.";
    server.write(DEFINITION, edited);
    await press(page, "Reload config");
    await shows(region(page, "Datasets"), "Outdated");
    await shows(page, reason);
    await follow(page, "parts");
    await shows(page.locator(".page-head"), "Outdated");
    await shows(page, reason);
    await page.getByText("A full load brings them in line.").waitFor();
    await startLoad(page);
    await jobIs(page, "Succeeded");
    await follow(page, "parts");
    await shows(page.getByRole("group", { name: "Live generation" }), "parts-2");
    assert.equal(await page.getByText(/Outdated|no longer follow/).count(), 0);

    server.write(DEFINITION, `enabled = false\n${edited}`);
    await press(page, "Reload config");
    await page.getByText("Loads and uploads are refused").waitFor();
    assert.equal(await page.getByRole("button", { name: "Start a load" }).count(), 0);
    await follow(page, "Datasets");
    await shows(region(page, "Datasets"), "Disabled");
    assert(await page.getByRole("button", { name: "Load parts" }).isDisabled());
  });
});

test("a job that was held keeps why, and who decided", async (t) => {
  const server = await serve(t, { files: parts(40) });
  await server.load("parts", { hold: true });
  server.writeParts(4);
  await server.load("parts");
  await server.api("jobs/3/cancel", {});
  await server.load("parts");
  await visit(`${server.url}/#/admin/jobs/4`, async (page) => {
    await press(page, "Publish");
    await press(dialog(page, "Publish job 4?"), "Publish");
    await jobIs(page, "Succeeded");
    for (const [id, check, label] of [
      [4, "overridden", "Published by"],
      [3, "objected", "Discarded by"],
      [2, "succeeded", "Decided by"],
    ]) {
      const { reason, decided_by, decided_at } = (await server.api(`jobs/${id}`)).hold;
      await page.goto(`${server.url}/#/admin/jobs/${id}`);
      await page.getByRole("listitem", { name: `check: ${check}` }).waitFor();
      const asked = ["A review was asked for.", label, "Nobody", "Decided at", "–"];
      const time = `${decided_at?.slice(0, 19).replace("T", " ")} UTC`;
      const objected = [`${reason.code} ${reason.message}`, label, decided_by, "Decided at", time];
      assert.deepEqual(await region(page, "Hold").locator("dt, dd").allTextContents(), [
        "Why it was held",
        ...(id === 2 ? asked : objected),
      ]);
    }
  });
});

test("a plan shows an optional step that failed, and that it waits for a retry", async (t) => {
  const files = {
    ...parts(5),
    "config/datasets/notes.toml": 'key = "id"\nsource.file = "notes.csv"',
    "notes.csv": "id,note\n1,one\n",
    "config/plans/lenient.toml": 'steps = [{dataset = "notes"}, {dataset = "parts", optional = true}]',
    "config/plans/patient.toml": 'retries = 2\nretry_after = "1h"\nsteps = [{dataset = "parts"}]',
  };
  const server = await serve(t, { files });
  server.write("parts.csv", UNREADABLE);
  await visit(`${server.url}/#/admin/plans`, async (page) => {
    await shows(region(page, "lenient"), "full, optional");
    await shows(region(page, "patient"), "Up to 2 after a failure");
    await press(region(page, "lenient"), "Run now");
    await jobIs(page, "Succeeded");
    await jobIs(page, "1 step failed");
    const { failure } = (await server.api("jobs")).jobs[0].loads[1];
    assert.match(failure.message, /<b>cheap<\/b>/);
    await shows(region(page, "parts"), "Failed");
    await shows(region(page, "parts").getByRole("alert"), failure.message);
    assert.equal(await region(page, "parts").getByRole("group").count(), 0);

    await follow(page, "Plans");
    await press(region(page, "patient"), "Run now");
    await jobIs(page, "Will retry");
    await page.getByText("attempt 1 of 3 failed").waitFor();
    await follow(page, "Jobs");
    const [waiting, partial] = await cells(region(page, "Jobs"));
    assert.deepEqual(
      [waiting[1], partial[1], partial[4]],
      ["QueuedWill retry", "Succeeded1 step failed", "parts failed"],
    );
    await page.goBack();
    await press(page, "Stop");
    await shows(dialog(page, "Stop job"), "It will not be tried again.");
    await press(dialog(page, "Stop job"), "Stop");
    await jobIs(page, "Cancelled");
  });
});

test("a load says that it gave a dimension's rows their source's name", async (t) => {
  const colours = 'key = "colour"\n[dimension]\n';
  const files = { ...parts(4), "colours.csv": "colour\nred\nblue\n" };
  files["config/datasets/colours.toml"] = `${colours}[source]\nfile = "colours.csv"`;
  files[DEFINITION] = `lookups = [{dataset = "colours", on = {colour = "colour"}}]\n${files[DEFINITION]}`;
  const server = await serve(t, { files });
  server.write("config/datasets/colours.toml", `${colours}[[sources]]\nname = "main"\nfile = "colours.csv"`);
  await server.api("config/reload", {});
  await visit(`${server.url}/#/admin/datasets/parts`, async (page) => {
    await startLoad(page);
    await jobIs(page, "Succeeded");
    await shows(region(page, "colours"), "Rows given their source’s name");
    const { rows } = await server.api("datasets/colours");
    assert.deepEqual(await region(page, "colours").locator(".stat strong").allTextContents(), [String(rows)]);
  });
});
