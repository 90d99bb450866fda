// A server on a home of its own, and a browser page that fails its test on any error.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

const TIMEOUT = 60_000;
const SETTINGS = '[online_full_load]\nenabled = true\ndatasets = ["*"]\n';

function findBinary() {
  const path = process.env.LIVESET_BIN;
  assert(path && existsSync(path), "set LIVESET_BIN to a built liveset binary");
  return resolve(path);
}

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const path = folders
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
    .find(existsSync);
  assert(path, "chromium is not on PATH");
  return path;
}

const binary = findBinary();
let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

class Server {
  home = mkdtempSync(join(tmpdir(), "liveset-browser-"));

  constructor(token) {
    this.headers = token ? { authorization: `Bearer ${token}` } : {};
  }

  write(path, text) {
    mkdirSync(dirname(join(this.home, path)), { recursive: true });
    writeFileSync(join(this.home, path), text);
  }

  /** Listens on a free port, or on the one that it had before, and waits for the first loads. */
  async start(variables = {}) {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const env = { ...process.env, ...variables };
    this.process = spawn(binary, ["--home", this.home, "serve", "--listen", listen], { env });
    this.exited = once(this.process, "exit");
    this.url = await new Promise((found, failed) => {
      let output = "";
      const read = (chunk) => {
        output += chunk;
        const address = /serving at (http:\S+)\s/.exec(output);
        if (address) found(address[1]);
      };
      this.process.stdout.on("data", read);
      this.process.stderr.on("data", read);
      this.exited.then(() => failed(new Error(`the server stopped: ${output}`)), failed);
    });
    for (const { id } of (await this.api("jobs")).jobs) await this.api(`jobs/${id}?wait=true`);
  }

  async stop() {
    this.process?.kill("SIGKILL");
    await this.exited;
  }

  /** GET, or POST if there is a body. */
  async api(path, body) {
    const options = { method: body ? "POST" : "GET", headers: this.headers, body: JSON.stringify(body) };
    const response = await fetch(`${this.url}/api/v1/${path}`, options);
    assert(response.ok, `${path}: ${await response.clone().text()}`);
    return response.json();
  }
}

/** The sample, with its nightly plan half a day away, so that it starts no job during a test. */
function writeSample(server) {
  execFileSync(binary, ["--home", server.home, "init"], { stdio: "pipe" });
  const plan = "config/plans/nightly.toml";
  const hour = (new Date().getUTCHours() + 12) % 24;
  server.write(plan, readFileSync(join(server.home, plan), "utf8").replace("0 2 * * *", `0 ${hour} * * *`));
}

/** Serves `files`, a map of paths to texts, with `settings` in liveset.toml; or the sample, if there are none. */
export async function serve(t, { files, settings = "", token } = {}) {
  const server = new Server(token);
  t.after(async () => {
    await server.stop();
    rmSync(server.home, { recursive: true });
  });
  if (files) server.write("config/liveset.toml", `${SETTINGS}${settings}`);
  else writeSample(server);
  for (const [path, text] of Object.entries(files ?? {})) server.write(path, text);
  await server.start();
  return server;
}

/**
 * Gives `use` a page at `url`, then fails if it threw, logged an error or broke the content security policy.
 * `expected` matches the failed requests that the test brings about.
 */
export async function visit(url, use, { expected, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
  const errors = [];
  context.setDefaultTimeout(TIMEOUT);
  context.on("weberror", (error) => errors.push(error.error().stack));
  context.on("console", (message) => {
    if (message.type() === "error" && !expected?.test(message.text())) errors.push(message.text());
  });
  try {
    const page = await context.newPage();
    await page.goto(url);
    await use(page);
  } finally {
    const seen = [...errors];
    await context.close();
    assert.deepEqual(seen, []);
  }
}

export const region = (page, name) => page.getByRole("region", { name, exact: true });
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).click();

/** Waits for an element with exactly this text. */
export const shows = (within, text) =>
  within.getByText(text, { exact: true }).filter({ visible: true }).first().waitFor();

/** The text of each cell of each row, once there is a row. */
export async function cells(within) {
  const rows = within.locator("tbody tr");
  await rows.first().waitFor();
  return rows.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
}

/** Waits until Explore counts this many matching rows. */
export const matches = (page, count) => shows(region(page, "Figure 1"), count.toLocaleString("en"));

export const dialog = (page, name) => page.getByRole("dialog", { name });
export const jobIs = (page, state) => shows(page.locator(".page-head"), state);

/** Starts a load from the dataset's page, after `fill` has had its way with the form. */
export async function startLoad(page, fill) {
  await press(page, "Start a load");
  await fill?.(dialog(page, "Load"));
  await press(page, "Start load");
}

/** A dataset `parts`, whose row N is red if N is even, else blue, and has a price of N.50. */
export function parts(count) {
  const rows = Array.from({ length: count }, (_, index) => index + 1).map(
    (id) => `${id},${id % 3 ? "Steel bolt" : "Brass hinge"} ${id},${id % 2 ? "blue" : "red"},${id}.50\n`,
  );
  return {
    "config/datasets/parts.toml": 'key = ["id"]\n[source]\nfile = "parts.csv"\n',
    "parts.csv": `id,name,colour,price\n${rows.join("")}`,
  };
}
