// A server on a home of its own, and a browser page that fails its test on any error.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { after, before } from "node:test";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";

const TIMEOUT = Number(process.env.LIVESET_TEST_TIMEOUT ?? 60_000);
// Neither is UTC, and their dates differ for most of the day, so nothing can go by either unnoticed.
const SERVER_ZONE = "America/Lima";
const BROWSER_ZONE = "Pacific/Auckland";
const SETTINGS = '[online_full_load]\nenabled = true\ndatasets = ["*"]\n';

function findBinary() {
  const path = process.env.LIVESET_BIN;
  assert(path && existsSync(path), "set LIVESET_BIN to a built liveset binary");
  return resolve(path);
}

/** The first of these programs that is installed. */
export function findProgram(...names) {
  const folders = [...process.env.PATH.split(delimiter), "/usr/sbin"];
  const path = folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
  assert(path, `${names[0]} is not on PATH`);
  return path;
}

const binary = findBinary();
let browser;
before(async () => {
  browser = await chromium.launch({
    executablePath: findProgram("chromium", "chromium-browser"),
    args: ["--disable-gpu", "--disable-quic"],
  });
});
after(() => browser?.close());

class Server {
  home = mkdtempSync(join(tmpdir(), "liveset-browser-"));
  options = [];

  constructor(token) {
    this.headers = token ? { authorization: `Bearer ${token}` } : {};
  }

  write(path, text) {
    mkdirSync(dirname(join(this.home, path)), { recursive: true });
    writeFileSync(join(this.home, path), text);
  }

  read(path) {
    return readFileSync(join(this.home, path), "utf8");
  }

  /** Runs a command on the home. */
  run(...words) {
    return execFileSync(binary, ["--home", this.home, ...words], { encoding: "utf8", stdio: "pipe" });
  }

  /** Listens on a free port, or on the one that it had before, and waits for the first loads. */
  async start(variables = {}) {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const env = { ...process.env, TZ: SERVER_ZONE, ...variables };
    this.process = spawn(binary, ["--home", this.home, "serve", "--listen", listen, ...this.options], { env });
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

  /** Loads a dataset, and gives the job once it has ended or is held. */
  load(dataset, options = {}) {
    return this.api(`datasets/${dataset}/loads?wait=true`, options);
  }

  /** Makes the source of `parts` hold this many rows, without loading them. */
  writeParts(count) {
    this.write("parts.csv", parts(count)["parts.csv"]);
  }
}

/** The sample, with its nightly plan half a day away, so that it starts no job during a test. */
function writeSample(server) {
  server.run("init");
  const plan = "config/plans/nightly.toml";
  const hour = (new Date().getUTCHours() + 12) % 24;
  server.write(plan, server.read(plan).replace("0 2 * * *", `0 ${hour} * * *`));
}

/**
 * Serves `files`, a map of paths to texts, with `settings` in liveset.toml; or the sample, if there are none; or what
 * the server that it `follows` has published.
 */
export async function serve(t, { files, settings = "", token, url, follows } = {}) {
  const server = new Server(token);
  server.url = url;
  t.after(async () => {
    await server.stop();
    rmSync(server.home, { recursive: true });
  });
  if (follows) server.options = ["--follow"];
  const staging = follows ? `staging = "${follows.home}/staging"\n` : "";
  if (files || follows) server.write("config/liveset.toml", `${SETTINGS}${staging}${settings}`);
  else writeSample(server);
  for (const [path, text] of Object.entries(files ?? {})) server.write(path, text);
  await server.start();
  return server;
}

/**
 * Gives `use` a page at `url`, then fails if it threw, logged an error or broke the content security policy.
 * `expected` matches the failed requests that the test brings about.
 */
export async function visit(url, use, { expected, using = browser, ...options } = {}) {
  const context = await using.newContext({
    viewport: { width: 1400, height: 900 },
    timezoneId: BROWSER_ZONE,
    ...options,
  });
  const errors = [];
  context.setDefaultTimeout(TIMEOUT);
  context.on("weberror", (error) => expected?.test(error.error().message) || errors.push(error.error().stack));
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
  return rows.evaluateAll((all) =>
    all.map((row) => [...row.cells].filter((cell) => !cell.matches(".row-links")).map((cell) => cell.textContent)),
  );
}

export const headings = (within) => within.locator("thead th:not(.row-links)").allTextContents();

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

/** Chooses a file in the open upload form. */
export const chooseFile = (page, name, text) =>
  page.getByLabel("File", { exact: true }).setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });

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

/** Waits until `read` gives this. */
export async function becomes(read, expected) {
  const deadline = Date.now() + TIMEOUT;
  while (!isDeepStrictEqual(await read(), expected) && Date.now() < deadline) await setTimeout(50);
  assert.deepEqual(await read(), expected);
}

export const settled = (page) =>
  page.waitForFunction(() => document.querySelector("main.page") && !document.querySelector('[aria-busy="true"]'));

export const chipTexts = (page) =>
  page.locator(".chip").evaluateAll((all) => all.map((chip) => chip.ariaLabel.replace("Remove ", "")));

/** The text of the file that `start` downloads. */
export async function downloaded(page, start) {
  const [download] = await Promise.all([page.waitForEvent("download"), start()]);
  return readFileSync(await download.path(), "utf8");
}
