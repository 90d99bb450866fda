// Copies the pinned Preact into the console, so that building Liveset needs no Node. With `--check`, only compares.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";

const COPIES = { "dist/preact.mjs": "preact.mjs", LICENSE: "preact-LICENSE.txt" };

for (const [from, to] of Object.entries(COPIES)) {
  const text = readFileSync(`node_modules/preact/${from}`, "utf8").replace(/^\/\/# sourceMappingURL.*\n?/m, "");
  const copy = `../../src/console/assets/vendor/${to}`;
  if (process.argv.includes("--check"))
    assert(readFileSync(copy, "utf8") === text, `${to} differs; run npm run vendor`);
  else writeFileSync(copy, text);
}
