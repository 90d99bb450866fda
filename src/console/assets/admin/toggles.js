// A dataset's toggles, each of which says what it will cost before it changes.

import { send } from "../api/client.js";
import { doubt } from "../api/sync.js";
import { h } from "../core/dom.js";
import { bytes, counted } from "../core/format.js";
import { boundTo, button, field } from "../ui/controls.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { card, facts } from "../ui/layout.js";

/** @import {Dataset, Toggles} from "../api/types.js" */
/** @import {Child} from "../core/dom.js" */

/** @param {Dataset} dataset */
export const keptCount = ({ generations }) => generations.filter(({ status }) => status === "kept").length;

/** @param {Dataset} dataset */
const liveBytes = ({ generations }) => generations.find(({ status }) => status === "live")?.bytes ?? 0;

/** What follows from turning each on, and off. @param {Dataset} dataset @param {Toggles} toggles */
function costs(dataset, { keep }) {
  const { key } = dataset;
  const size = liveBytes(dataset);
  return {
    enabled: {
      on: `${key} takes loads and uploads again, and plans include it from their next run.`,
      off: `Loads and uploads are refused, and plans skip ${key}, so its rows grow stale. It goes on answering.`,
    },
    online: {
      on: `It answers during full loads, and can be rolled back. With ${counted(keep, "older generation")} and the backups, that takes up to ${bytes(size * (keep + 1) * 2)} of disk, where one generation takes ${bytes(size)}.`,
      off: `It will not answer during a full load. Its next load removes its backups and ${counted(keptCount(dataset), "kept generation")}, and it then cannot be rolled back or restored.`,
    },
    cache: {
      on: "Repeated queries are answered from memory, within the server’s budget. A swap never leaves an answer stale.",
      off: "Every query is computed anew, so dashboards are slower and use more of the processor.",
    },
  };
}

/** @param {Dataset} dataset @param {object} settings */
async function change({ key }, settings) {
  await send("PATCH", `datasets/${key}/settings`, settings);
  await doubt();
}

/**
 * @param {Dataset} dataset
 * @param {Toggles} toggles
 * @param {"enabled" | "online" | "cache"} name
 * @param {string} label
 * @param {boolean} isOn
 * @returns {[string, Child]}
 */
function switchOf(dataset, toggles, name, label, isOn) {
  const action = isOn ? "Turn off" : "Turn on";
  const text = costs(dataset, toggles)[name][isOn ? "off" : "on"];
  const onclick = () =>
    confirm({
      title: `${action} “${label}” for ${dataset.key}?`,
      text,
      action,
      danger: isOn,
      submit: () => change(dataset, { [name]: !isOn }),
    });
  const disabled = name === "online" && !toggles.global;
  return [
    label,
    h("button.switch", {
      type: "button",
      role: "switch",
      "aria-label": label,
      "aria-checked": isOn,
      disabled,
      onclick,
    }),
  ];
}

/** @param {Dataset} dataset @param {number} keep */
function costOfKeeping(dataset, keep) {
  const removed = keptCount(dataset) - keep;
  if (!dataset.online) return "None are kept while full loads are offline.";
  if (keep === 0)
    return `The next load removes its backups and ${counted(removed, "kept generation")}. It then cannot be rolled back or restored.`;
  const disk = `With the backups, that takes up to ${bytes(liveBytes(dataset) * (keep + 1) * 2)} of disk.`;
  return removed > 0
    ? `The next load removes ${counted(removed, "more generation")} than it would have. ${disk}`
    : disk;
}

/** @param {Dataset} dataset @param {number} keep */
function changeKeep(dataset, keep) {
  const form = { keep: String(keep) };
  const input = () => h("input", { type: "number", min: 0, required: true, ...boundTo(form, "keep") });
  return openDialog({
    title: `Keep how many older generations of ${dataset.key}?`,
    body: () => field("Older generations", input(), costOfKeeping(dataset, Math.max(0, Number(form.keep)))),
    action: "Change",
    submit: () => change(dataset, { keep: Number(form.keep) }),
  });
}

/** @param {Dataset} dataset */
export function togglesCard(dataset) {
  const { toggles, online, controllers = [] } = dataset;
  if (!toggles) return null;
  const keep = button("Change", () => changeKeep(dataset, toggles.keep), {
    class: "small",
    "aria-label": "Change how many are kept",
  });
  return card("Toggles", [
    facts([
      switchOf(dataset, toggles, "enabled", "Takes loads", toggles.enabled),
      switchOf(dataset, toggles, "online", "Online full loads", online),
      switchOf(dataset, toggles, "cache", "Result cache", toggles.cache),
      ["Older generations to keep", h("span.inline-list", toggles.keep, keep)],
      ["Controllers", controllers.join(" | ") || "None"],
    ]),
    !toggles.global &&
      h(
        "p.footnote",
        "Online full loads are off for the whole server, by ",
        h("code", "online_full_load.enabled"),
        ".",
      ),
  ]);
}
