// For `benches/run dashboard`: ticks each value of a facet in turn, and prints how long the page took to draw it.

import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const [url, facet] = process.argv.slice(2);

/** From the click until the frame after the last tile is no longer busy. */
async function timeClick(box) {
  const started = performance.now();
  await new Promise((drawn) => {
    const observer = new MutationObserver(() => {
      if (document.querySelector('[aria-busy="true"]')) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(drawn));
    });
    observer.observe(document.body, { subtree: true, attributeFilter: ["aria-busy"] });
    box.click();
  });
  const figures = [...document.querySelectorAll(".figure-value")].map((figure) => figure.textContent);
  const failed = document.querySelectorAll(".notice, .nothing").length;
  return {
    ms: performance.now() - started,
    value: box.closest("label").querySelector(".name").textContent,
    figures,
    failed,
  };
}

const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
await page.goto(url);
const boxes = page.getByRole("region", { name: facet, exact: true }).getByRole("checkbox");
await boxes.first().waitFor();
const clicks = [];
for (const box of await boxes.all()) {
  clicks.push(await box.evaluate(timeClick));
  await box.evaluate(timeClick);
}
await browser.close();
console.log(JSON.stringify(clicks));
