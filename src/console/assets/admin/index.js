// Admin: datasets, jobs and plans.

import { send } from "../api/client.js";
import { isAdmin } from "../api/store.js";
import { doubt } from "../api/sync.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { counted } from "../core/format.js";
import { href } from "../core/route.js";
import { button, iconButton } from "../ui/controls.js";
import { blank, notice } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { tabs } from "../ui/layout.js";
import { datasetPage } from "./dataset.js";
import { datasetsPage } from "./datasets.js";
import { filePage } from "./file.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { nodeNotice } from "./node.js";
import { plansPage } from "./plans.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Tone} from "../ui/feedback.js" */
/** @typedef {{tone: Tone, content: Child}} Outcome */

const TABS = { datasets: "Datasets", jobs: "Jobs", plans: "Plans" };

/** @returns {Promise<Outcome>} */
async function reloadConfig() {
  try {
    /** @type {{datasets: string[], plans: string[], warnings: string[]}} */
    const { datasets, plans, warnings } = await send("POST", "config/reload");
    await doubt();
    const summary = `Config reloaded: ${counted(datasets.length, "dataset")} and ${counted(plans.length, "plan")}.`;
    return { tone: warnings.length > 0 ? "warn" : "good", content: [summary, ...warnings].map((text) => h("p", text)) };
  } catch (error) {
    const reason = h("pre", /** @type {Error} */ (error).message);
    return { tone: "bad", content: [h("p", "The config was not reloaded, and the old one stays in force."), reason] };
  }
}

/** @param {string} tab @param {string | undefined} item @param {string | undefined} key */
function page(tab, item, key) {
  if (tab === "config" && key && (item === "datasets" || item === "plans" || item === "dashboards"))
    return filePage({ kind: item, key });
  if (tab === "datasets") return item ? datasetPage(item) : datasetsPage();
  if (tab === "jobs") return item ? jobPage(Number(item)) : jobsPage();
  return tab === "plans" ? plansPage() : blank("No such page", "Choose one of the tabs above.");
}

/** @param {string[]} path */
export function adminPage([tab = "datasets", item, key]) {
  const state = local(`reload ${tab} ${item}`, () => ({ outcome: /** @type {Outcome | undefined} */ (undefined) }));
  const links = Object.entries(TABS).map(([name, label]) => ({
    label,
    href: href(["admin", name]),
    current: name === (tab === "config" ? item : tab),
  }));
  const reload = async () => set(state, { outcome: await reloadConfig() });
  const dismiss = iconButton("close", "Dismiss", () => set(state, { outcome: undefined }));
  return h(
    "div.admin.stack",
    h(
      "div.sub-bar",
      tabs("Admin", links),
      isAdmin() && button([icon("refresh"), "Reload config"], reload, { class: "quiet small" }),
    ),
    nodeNotice(),
    state.outcome && notice(state.outcome.tone, state.outcome.content, dismiss),
    page(tab, item, key),
  );
}
