// The console's sections, and who may open each. This is where reading and editing meet.

import { adminPage } from "./admin/index.js";
import { can, store } from "./api/store.js";
import { h } from "./core/dom.js";
import { href, route } from "./core/route.js";
import { dashboardPage } from "./dashboard/index.js";
import { editorPage } from "./editor/index.js";
import { openNewDashboard, saveExploreAsDashboard } from "./editor/starting.js";
import { explorePage } from "./explore/index.js";
import { button } from "./ui/controls.js";
import { icon } from "./ui/icons.js";

/** @param {string[]} path */
function dashboards([key, mode]) {
  if (!can("edit")) return dashboardPage(key, null);
  if (key && mode === "edit") return editorPage(key);
  const shown = store.dashboards.find((one) => one.key === key);
  const dataset = shown?.dataset ?? store.datasets[0]?.key;
  return dashboardPage(key, [
    dataset &&
      button([icon("plus"), "New dashboard"], () => openNewDashboard({ title: "", dataset }), {
        class: shown ? "quiet" : "primary",
      }),
    shown?.editable &&
      h("a.button", { href: href(["dashboards", shown.key, "edit"], route().params) }, icon("edit"), "Edit"),
  ]);
}

export const SECTIONS = [
  { name: "dashboards", label: "Dashboards", page: dashboards, allowed: () => true },
  {
    name: "explore",
    label: "Explore",
    page: (/** @type {string[]} */ [key]) => explorePage(key, can("edit") ? saveExploreAsDashboard : undefined),
    allowed: () => true,
  },
  { name: "admin", label: "Admin", page: adminPage, allowed: () => can("operate") },
];
