// Signing on through a real provider, roles in the console, and embedding.

import assert from "node:assert/strict";
import { createHmac, createPublicKey, sign } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { test } from "node:test";
import {
  becomes,
  cells,
  dialog,
  follow,
  headings,
  jobIs,
  matches,
  parts,
  press,
  region,
  serve,
  settled,
  shows,
  startLoad,
  visit,
} from "./harness.js";
import { CLIENT, newKey, startProvider } from "./provider.js";
import { freePort } from "./proxy.js";
import { ADMIN, AUTH, jwt, signIn } from "./tokens.js";

const ACCOUNTS = {
  clerk: { email: "clerk@example.com", groups: ["clerks"], orgs: ["red"] },
  buyer: {
    email: "buyer@example.com",
    groups: ["buyers", ...Array.from({ length: 300 }, (_, index) => `a-group-with-no-role-${index}`)],
  },
};
const ROLES = `
[auth.roles.clerk]
groups = ["clerks"]
datasets.parts = { filter = { colour = { claim = "orgs" } }, hide = ["price"] }

[auth.roles.buyer]
groups = ["buyers"]
can = "operate"
datasets.parts = { filter = { id = { lte = 3 } }, hide = ["name"] }
`;
const FILES = {
  ...parts(10),
  "config/dashboards/stock.toml":
    'dataset = "parts"\ntiles = [{ type = "figure", title = "Count" }, { type = "figure", title = "Value", metric = "sum(price)" }]',
};
const REFUSALS = { expected: /status of (401|403)|net::ERR_/ };

async function withProvider(t) {
  const url = `http://127.0.0.1:${await freePort()}`;
  const provider = await startProvider(t, `${url}/auth/callback`, ACCOUNTS);
  const oidc = `[auth.oidc]\nissuer = "${provider.issuer}"\nclient_id = "${CLIENT.client_id}"\nclient_secret = "${CLIENT.client_secret}"\n`;
  const settings = `[audit]\nfile = "audit.jsonl"\n[server]\npublic_url = "${url}"\n${AUTH}session_secret = "${"s".repeat(32)}"\n${oidc}${ROLES}`;
  return { provider, server: await serve(t, { files: FILES, settings, token: ADMIN, url }) };
}

/** Goes to the provider by `leave`, and signs in there. */
async function atProvider(page, user, leave) {
  // The provider's own page asks for a font from elsewhere.
  await page.context().route(/fonts\.googleapis/, (route) => route.abort());
  await leave();
  await page.locator("[name=login]").fill(user);
  await page.locator("[name=password]").fill("any");
  await press(page, "Sign-in");
  await press(page, "Continue");
}

async function signOn(page, user) {
  await atProvider(page, user, () => press(page, "Sign in with your organisation"));
  await shows(page, ACCOUNTS[user].email);
}

function signed({ privateKey, kid }, claims, alg = "RS256") {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const body = `${encode({ alg, kid, typ: "at+jwt" })}.${encode(claims)}`;
  const publicKey = createPublicKey(privateKey).export({ type: "spki", format: "pem" });
  const signatures = {
    RS256: () => sign("sha256", Buffer.from(body), privateKey),
    HS256: () => createHmac("sha256", publicKey).update(body).digest(),
    none: () => Buffer.alloc(0),
  };
  return `${body}.${signatures[alg]().toString("base64url")}`;
}

test("signing on", async (t) => {
  const { provider, server } = await withProvider(t);
  const view = `${server.url}/#/explore/parts?min.id=2`;
  const check = (name, use) => t.test(name, () => visit(view, use, REFUSALS));
  const ask = (headers) => fetch(`${server.url}/api/v1/datasets/parts/query`, { method: "POST", headers });
  const cookieOf = async (page) =>
    (await page.context().cookies(server.url)).find(({ name }) => name === "liveset_session");

  await check("a clerk comes back to the view, with only their rows and attributes", async (page) => {
    await signOn(page, "clerk");
    assert.equal(page.url(), view);
    await matches(page, 5);
    assert.deepEqual(await headings(region(page, "Matching rows")), ["id", "name", "colour"]);
    const asked = provider.requests.find(({ pathname }) => pathname === "/auth").searchParams;
    assert(asked.get("state") && asked.get("nonce") && asked.get("code_challenge_method") === "S256");

    await follow(page, "Dashboards");
    await shows(region(page, "Count"), "5");
    assert.equal(await page.getByText(/^(Value|Admin|Edit|New dashboard)$/).count(), 0);
    assert.equal(await page.evaluate(() => document.cookie), "");

    const settings = server.read("config/liveset.toml");
    server.write("config/liveset.toml", settings.replace('hide = ["price"]', "hide = []"));
    await server.api("config/reload", {});
    await shows(region(page, "Value"), "32.50");
    server.write("config/liveset.toml", settings);
    await server.api("config/reload", {});
    await region(page, "Value").waitFor({ state: "detached" });
  });

  await check("a buyer in 301 groups has other rows, and may load but not upload or edit files", async (page) => {
    await signOn(page, "buyer");
    await matches(page, 2);
    assert.deepEqual(await headings(region(page, "Matching rows")), ["id", "colour", "price"]);
    await follow(page, "Admin");
    await follow(region(page, "Datasets"), "parts");
    await page.getByRole("switch").first().waitFor();
    assert.equal(await page.getByText(/Upload rows|Edit the file|Reload config|Add a measure/).count(), 0);
    await startLoad(page);
    await jobIs(page, "Succeeded");
    await page.getByText("by buyer@example.com").waitFor();
  });

  await check("no other site can use the cookie, and signing out ends it in every tab", async (page) => {
    await signOn(page, "clerk");
    const { value, httpOnly, sameSite } = await cookieOf(page);
    const cookie = `liveset_session=${value}`;
    assert.deepEqual([httpOnly, sameSite, (await ask({ cookie })).status], [true, "Lax", 200]);
    assert.equal((await ask({ cookie, origin: "https://other.example" })).status, 403);
    assert.equal(
      (await ask({ cookie: `${cookie.slice(0, 40)}${cookie[40] === "A" ? "B" : "A"}${cookie.slice(41)}` })).status,
      401,
    );

    const second = await page.context().newPage();
    await second.goto(view);
    await matches(second, 5);
    await press(page, "Sign out");
    await shows(second, "Sign in to Liveset");
    assert.deepEqual([await cookieOf(page), (await ask({ cookie })).status], [undefined, 401]);
  });

  await check("a sign-in is good on another node", async (page) => {
    await signOn(page, "clerk");
    const settings = server.read("config/liveset.toml").replace(/^.*?(?=\[audit\])/s, "");
    const follower = await serve(t, { follows: server, settings, token: ADMIN });
    await page.goto(view.replace(server.url, follower.url));
    await matches(page, 5);
    await shows(page, ACCOUNTS.clerk.email);
  });

  await check("a code is good once, in the browser that asked for it, and leads to no other site", async (page) => {
    const returning = page.waitForRequest(/auth\/callback/);
    await signOn(page, "clerk");
    const request = await returning;
    const replay = (headers) =>
      fetch(request.url(), { headers, redirect: "manual" }).then(async (answer) => [
        answer.status,
        await answer.text(),
      ]);
    assert.match((await replay({})).join(), /^403,.*did not begin/);
    assert.match((await replay({ cookie: (await request.allHeaders()).cookie })).join(), /^403,.*refused the code/);
    for (const return_to of ["https://other.example/", "//other.example", "/\\other.example", "@other.example"]) {
      const answer = await fetch(`${server.url}/auth/login?${new URLSearchParams({ return_to })}`, {
        redirect: "manual",
      });
      assert.equal(answer.status, 400, return_to);
    }
  });

  await check("an ID token that answers another request is refused", async (page) => {
    const begun = await page.request.get(`${server.url}/auth/login`, { maxRedirects: 0 });
    const altered = begun.headers().location.replace(/nonce=[^&]+/, "nonce=another");
    await atProvider(page, "clerk", () => page.goto(altered));
    await page.getByText("not the one that this sign-in asked for").waitFor();
    assert.equal(await cookieOf(page), undefined);
  });

  await t.test(
    "the provider's bearer tokens count only with its issuer, our audience, and its present key",
    async () => {
      const now = Math.floor(Date.now() / 1000);
      const good = {
        iss: provider.issuer,
        aud: ["liveset", "other"],
        sub: "service",
        iat: now,
        exp: now + 600,
        groups: ["clerks"],
        orgs: "blue",
      };
      const outcome = async (token) => {
        const { total, error } = await (await ask({ authorization: `Bearer ${token}` })).json();
        return total ?? `${error.code}: ${error.message}`;
      };
      const { key } = provider;
      assert.equal(await outcome(signed(key, good)), 5);
      assert.equal(await outcome(signed(key, { ...good, orgs: undefined })), 0);
      const refused = [
        [signed(key, { ...good, iss: "http://localhost:1" }), /`iss`/],
        [signed(key, { ...good, aud: "other" }), /`aud`/],
        [signed(key, { ...good, exp: now - 5 }), /expired/],
        [signed(key, { ...good, nbf: now + 500 }), /not valid yet/],
        [signed(key, good, "none"), /not valid/],
        [signed(key, good, "HS256"), /not valid/],
        [signed({ ...newKey(), kid: key.kid }, good), /not valid/],
      ];
      for (const [token, reason] of refused)
        assert.match(await outcome(token), new RegExp(`^unauthorized.*${reason.source}`));

      provider.rotate();
      await becomes(() => outcome(signed(provider.key, good)), 5);
      assert.match(await outcome(signed(key, good)), /^unauthorized/);
    },
  );

  await check(
    "with the provider down, the server starts, and tokens and sign-ins go on until they expire",
    async (page) => {
      await signOn(page, "clerk");
      provider.stop();
      await server.stop();
      await server.start();
      await page.reload();
      await matches(page, 5);
      const answer = await fetch(`${server.url}/auth/login`, { redirect: "manual" });
      assert.deepEqual([answer.status, (await answer.text()).includes("cannot be reached")], [503, true]);

      await provider.start();
      server.write(
        "config/liveset.toml",
        server.read("config/liveset.toml").replace("session_secret", 'session_lifetime = "3s"\nsession_secret'),
      );
      await server.api("config/reload", {});
      await becomes(async () => (await fetch(`${server.url}/auth/login`, { redirect: "manual" })).status, 303);
      await page.goto(`${server.url}/auth/login`);
      const cookie = `liveset_session=${(await cookieOf(page)).value}`;
      assert.equal((await ask({ cookie })).status, 200);
      await becomes(async () => (await ask({ cookie })).status, 401);
    },
  );

  await check("an admin sees the console as a role does", async (page) => {
    await page.getByText("Use a token instead").click();
    await signIn(page, ADMIN);
    await matches(page, 9);
    await press(page, "See as a role");
    await dialog(page, "See the console").getByLabel("Role").selectOption("clerk");
    await page.getByLabel("The claim orgs").fill("blue, grün");
    await press(page, "Show");
    await matches(page, 4);
    assert.deepEqual((await cells(region(page, "Matching rows")))[0], ["3", "Brass hinge 3", "blue"]);
    await press(page, "Be yourself again");
    await matches(page, 9);
  });

  await t.test("the audit names who signed in and out", () => {
    const entries = server
      .read("audit.jsonl")
      .trim()
      .split("\n")
      .map(JSON.parse)
      .map(({ who, action, outcome }) => `${who} ${action} ${outcome}`);
    const expected = [
      "clerk@example.com sign_in ok",
      "clerk@example.com sign_out ok",
      "null sign_in refused",
      "admin sign_in ok",
      "buyer@example.com load succeeded",
    ];
    assert.deepEqual(
      expected.filter((entry) => !entries.includes(entry)),
      [],
    );
  });
});

test("the manual's example embeds a dashboard, hands it a token and renews it", async (t) => {
  const listed = await freePort();
  const unlisted = await freePort();
  const settings = `[server]\nframe_ancestors = ["http://localhost:${listed}"]\n${AUTH}${ROLES}`;
  const server = await serve(t, { files: FILES, settings, token: ADMIN });
  const example = /```html\n(.*?)```/s.exec(readFileSync("../../docs/access.md", "utf8"))[1];
  const holder = { orgs: "red", handed: 0 };
  for (const port of [listed, unlisted]) {
    const host = createServer((request, response) => {
      if (request.url !== "/liveset-token") {
        return response
          .setHeader("content-type", "text/html")
          .end(example.replaceAll("https://data.example.com", server.url).replace("payables", "stock"));
      }
      holder.handed += 1;
      response.end(jwt({ sub: "clerk", roles: ["clerk"], orgs: holder.orgs, exp: Date.now() / 1000 + 3 }));
    });
    await once(host.listen(port, "127.0.0.1"), "listening");
    t.after(() => host.close().closeAllConnections());
  }
  const use = async (page) => {
    const addresses = [];
    page.on("request", (request) => addresses.push(request.url()));
    const frame = page.frameLocator("iframe");
    await shows(region(frame, "Count"), "5");
    assert.equal(await frame.getByRole("link", { name: "Explore" }).count(), 0);
    await frame.getByRole("combobox", { name: "Search" }).fill("hinge");
    await shows(region(frame, "Count"), "1");

    await becomes(() => holder.handed > 3, true);
    holder.orgs = ["red", "blue"];
    await shows(region(frame, "Count"), "3");
    await settled(page.frames()[1]);
    assert(addresses.length > 3 && !addresses.some((address) => address.includes("eyJ")));

    await Promise.all([
      page.waitForEvent("console", (message) => /frame-ancestors/.test(message.text())),
      page.goto(`http://localhost:${unlisted}/`),
    ]);
  };
  await visit(`http://localhost:${listed}/`, use, { expected: /status of 401|frame-ancestors/ });
});
