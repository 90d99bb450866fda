// The console on a follower, and behind a balancer that sends each request to another node.

import assert from "node:assert/strict";
import { test } from "node:test";
import { matches, parts, serve, shows, visit } from "./harness.js";

const looking = (interval) => `[server]\nfollow_interval = "${interval}"\n`;

async function grow(leader, rows) {
  leader.writeParts(rows);
  assert.equal((await leader.load("parts")).state, "succeeded");
}

test("a follower shows each load, and Admin says where the leader is", async (t) => {
  const leader = await serve(t, { files: parts(10) });
  await grow(leader, 11);
  const follower = await serve(t, { follows: leader, settings: looking("50ms") });
  await visit(`${follower.url}/#/explore/parts`, async (page) => {
    await matches(page, 11);
    await grow(leader, 12);
    await matches(page, 12);
    await page.goto(`${follower.url}/#/admin`);
    assert.equal(await page.getByRole("link", { name: leader.url }).getAttribute("href"), `${leader.url}/#/admin`);
    await page.getByText(/answers from publication 3,/).waitFor();
    await follower.api("promote", {});
    await page.getByText(/This node is a follower/).waitFor({ state: "detached" });
    await shows(page, "parts");
  });
});

test("a page that has heard of a load from one node takes no earlier answer from another", async (t) => {
  const leader = await serve(t, { files: parts(10) });
  const follower = await serve(t, { follows: leader, settings: looking("1d") });
  await visit(
    `${leader.url}/#/explore/parts`,
    async (page) => {
      await matches(page, 10);
      // Only the events come from the leader, until the follower has refused.
      let hasRefused = false;
      await page.route(/\/api\/v1\/(?!events)/, async (route) => {
        if (hasRefused) return route.continue();
        const url = route.request().url().replace(leader.url, follower.url);
        const response = await route.fetch({ url, headers: { ...route.request().headers(), origin: follower.url } });
        hasRefused ||= response.status() === 503;
        await route.fulfill({ response });
      });
      await grow(leader, 11);
      await matches(page, 11);
      assert(hasRefused);
      await page.unrouteAll({ behavior: "ignoreErrors" });
    },
    { expected: /503/ },
  );
});
