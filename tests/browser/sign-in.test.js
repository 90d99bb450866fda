import assert from "node:assert/strict";
import { test } from "node:test";
import { follow, matches, parts, press, region, serve, shows, visit } from "./harness.js";
import { ADMIN, AUTH, jwt, READER, signIn } from "./tokens.js";

test("signing in", async (t) => {
  const server = await serve(t, { files: parts(10), settings: AUTH, token: ADMIN });
  const check = (name, use) => t.test(name, () => visit(server.url, use, { expected: /status of 401/ }));

  await check("a wrong token is refused; the admin's lasts until signing out", async (page) => {
    await signIn(page, "wrong");
    await shows(page, "The token is not valid.");
    await signIn(page, ADMIN);
    await follow(page, "Admin");
    await page.reload();
    await region(page, "Recent jobs").waitFor();
    await press(page, "Sign out");
    await page.reload();
    await shows(page, "Sign in to Liveset");
  });

  await check("a reader has no Admin", async (page) => {
    await signIn(page, READER);
    await matches(page, 10);
    assert.equal(await page.getByRole("link", { name: "Admin" }).count(), 0);
    await page.goto(`${server.url}/#/admin`);
    await shows(page, "No such page");
  });

  await check("a JWT's reader sees only the granted rows, and follows swaps", async (page) => {
    const now = Math.floor(Date.now() / 1000);
    const datasets = { parts: { colour: "red" } };
    await signIn(page, jwt({ exp: now - 60, datasets }));
    await shows(page, "The token has expired.");
    await signIn(page, jwt({ exp: now + 3600, datasets }));
    await matches(page, 5);
    server.writeParts(14);
    await server.load("parts");
    await matches(page, 7);
  });
});

test("a reader's page follows the reader and the dimension", async (t) => {
  const files = { ...parts(10), "colours.csv": "colour,shade\nred,warm\nblue,cold\n" };
  files["config/datasets/colours.toml"] = 'key = "colour"\nsource.file = "colours.csv"\n[dimension]\n';
  files["config/datasets/parts.toml"] =
    `lookups = [{dataset = "colours", on = {colour = "colour"}}]\n${files["config/datasets/parts.toml"]}`;
  const server = await serve(t, { files, settings: AUTH, token: ADMIN });
  const check = (name, use) =>
    t.test(name, () => visit(`${server.url}/#/explore/parts`, use, { expected: /status of 401/ }));
  const granted = (filter) => jwt({ datasets: { parts: filter } });

  for (const lasting of [false, true]) {
    await check(
      `when one signs out and another in, no tab keeps the first one's rows (lasting: ${lasting})`,
      async (page) => {
        const second = await page.context().newPage();
        await second.goto(page.url());
        await page.getByLabel("Stay signed in").setChecked(lasting);
        await signIn(page, granted({ id: [1, 2, 3] }));
        for (const tab of [page, second]) await matches(tab, 3);
        await press(page, "Sign out");
        await shows(second, "Sign in to Liveset");
        await signIn(page, granted({ id: 9 }));
        for (const tab of [page, second]) await matches(tab, 1);
      },
    );
  }

  await check("a swap of a dimension that is not granted refreshes it", async (page) => {
    await signIn(page, granted({ "colours.shade": "warm" }));
    await matches(page, 5);
    server.write("colours.csv", "colour,shade\nred,warm\nblue,warm\n");
    await server.load("colours");
    await matches(page, 10);
  });

  await check("a filter that does not fit gives its reason and a way on", async (page) => {
    await signIn(page, granted({ region: "EU" }));
    await page.getByText("no attribute `region`").waitFor();
    await press(page, "Sign in again");
    await signIn(page, READER);
    await matches(page, 10);
  });
});
