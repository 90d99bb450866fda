import assert from "node:assert/strict";
import { test } from "node:test";
import {
  chooseFile,
  dialog,
  follow,
  jobIs,
  matches,
  parts,
  press,
  region,
  serve,
  shows,
  startLoad,
  visit,
} from "./harness.js";

test("a load swaps in under an open page, which keeps its filters, and is rolled back", async (t) => {
  const server = await serve(t, { files: parts(40) });
  await visit(server.url, async (explore) => {
    await region(explore, "colour").getByRole("checkbox", { name: "red" }).check();
    await matches(explore, 20);
    const address = explore.url();

    server.writeParts(50);
    const admin = await explore.context().newPage();
    await admin.goto(`${server.url}/#/admin/datasets/parts`);
    await startLoad(admin);
    await jobIs(admin, "Succeeded");
    await admin.getByRole("listitem", { name: "swap: succeeded" }).waitFor();
    await matches(explore, 25);
    await explore.getByText("parts-2").waitFor();

    await follow(admin, "parts");
    await press(admin, "Roll back to parts-1");
    await press(dialog(admin, "Roll parts back to parts-1?"), "Roll back");
    await matches(explore, 20);
    await explore.getByText("parts-1").waitFor();
    assert(explore.url().startsWith(address));
    assert(await region(explore, "colour").getByRole("checkbox", { name: "red" }).isChecked());
  });
});

test("a held job shows its counts against the live data, and is discarded or published", async (t) => {
  const server = await serve(t, { files: parts(40) });
  const liveRows = async () => (await server.api("datasets/parts")).rows;
  server.writeParts(4);
  await visit(`${server.url}/#/admin/datasets/parts`, async (page) => {
    await startLoad(page);
    await jobIs(page, "Held");
    await press(page, "Discard");
    await press(dialog(page, "Discard job 2?"), "Discard");
    await jobIs(page, "Cancelled");

    await follow(page, "parts");
    await server.load("parts");
    await page.getByText("Job 3 is held").waitFor();
    await follow(page, "Review");
    await shows(page.getByRole("group", { name: "Live rows" }), "40");
    await shows(page.getByRole("group", { name: "Rows if published" }), "4");
    await shows(region(page, "parts"), "1–10 of 36 rows");
    await follow(page, "Explore the held data");
    await matches(page, 4);
    assert.equal(await liveRows(), 40);

    await page.goBack();
    await press(page, "Publish");
    await press(dialog(page, "Publish job 3?"), "Publish");
    await jobIs(page, "Succeeded");
    assert.equal(await liveRows(), 4);
  });
});

test("a failed job says why, and a broken config is refused", async (t) => {
  const server = await serve(t, { files: parts(5) });
  server.write("parts.csv", "id,name,colour,price\n1,Bolt,red,cheap\n");
  const use = async (page) => {
    await startLoad(page);
    await jobIs(page, "Failed");
    await page.getByRole("alert").getByText("cheap").waitFor();

    server.write("config/datasets/notes.toml", "kee = 1");
    await press(page, "Reload config");
    await page.getByRole("alert").getByText("kee").waitFor();
    server.write("config/datasets/notes.toml", 'key = ["id"]');
    await press(page, "Reload config");
    await shows(page, "Config reloaded: 2 datasets and 0 plans.");

    await follow(page, "Datasets");
    await press(page, "Upload notes");
    await chooseFile(page, "notes.csv", "id,note\n1,one\n2,two\n");
    await press(page, "Upload");
    await shows(page.getByRole("group", { name: "Rows after" }), "2");
  };
  await visit(`${server.url}/#/admin/datasets/parts`, use, { expected: /status of 400/ });
});

test("the sample", async (t) => {
  const server = await serve(t);
  // The sample is dated up to today.
  const year = new Date().getUTCFullYear() - 1;
  const identifier = `204|${year}`;
  const invoices = `${server.url}/#/admin/datasets/invoices`;
  const newestJob = async () => (await server.api("jobs")).jobs[0];

  await t.test("every type of load starts, for the chosen identifiers", () =>
    visit(invoices, async (page) => {
      for (const type of ["Sequential", "Incremental", "Historical", "Deletes"]) {
        await startLoad(page, async (form) => {
          await form.getByRole("radio", { name: type, exact: true }).check();
          await press(form, identifier);
          if (type === "Historical") await form.getByLabel("Changed since").fill(`${year}-06-01T00:00`);
        });
        await jobIs(page, "Succeeded");
        const job = await newestJob();
        assert.deepEqual([job.type, job.identifiers.map((one) => one.identifier)], [type.toLowerCase(), [identifier]]);
        await page.getByRole("button", { name: "Queries" }).click();
        await page.locator("pre", { hasText: "SELECT" }).first().waitFor();
        await follow(page, "invoices");
      }
    }),
  );

  await t.test("a last run is set back and cleared", () =>
    visit(invoices, async (page) => {
      await press(page, `Set the last run of ${identifier}`);
      await page.getByLabel("Last run (UTC)").fill("2024-03-01T08:00");
      await press(page, "Set last run");
      await shows(region(page, "Last runs"), "2024-03-01 08:00:00 UTC");
      await press(page, `Clear the last run of ${identifier}`);
      await press(page, "Clear last run");
      await shows(region(page, "Last runs").getByRole("row", { name: identifier }), "None");
    }),
  );

  await t.test("a reset asks first", () =>
    visit(invoices, async (page) => {
      const before = await newestJob();
      await startLoad(page, async (form) => {
        await press(form, `887|${year}`);
        await form.getByRole("radio", { name: "Reset" }).check();
      });
      await press(dialog(page, "Reset invoices?"), "Cancel");
      assert.equal((await newestJob()).id, before.id);
      await press(page, "Start load");
      await press(page, "Reset and load");
      await jobIs(page, "Succeeded");
      const { facets } = await server.api("datasets/invoices/query", { facets: ["org_code"] });
      assert.equal(facets.org_code.total, 1);
    }),
  );

  await t.test("a plan is paused, resumed and run", () =>
    visit(`${server.url}/#/admin/plans`, async (page) => {
      await press(page, "Pause");
      await shows(page, "Paused");
      await press(page, "Resume");
      await shows(page, "Scheduled");
      await press(page, "Run now");
      await jobIs(page, "Succeeded");
      assert.equal((await newestJob()).plan, "nightly");
      await region(page, "suppliers").waitFor();
    }),
  );
});
