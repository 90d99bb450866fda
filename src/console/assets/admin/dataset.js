// One dataset: its state, toggles, generations, last runs and jobs.

import { send } from "../api/client.js";
import { unlessCancelled } from "../api/starting.js";
import { findDataset, isAdmin } from "../api/store.js";
import { h } from "../core/dom.js";
import { bytes, counted, exact } from "../core/format.js";
import { href } from "../core/route.js";
import { loadingStatus } from "../data/status.js";
import { button } from "../ui/controls.js";
import { confirm } from "../ui/dialog.js";
import { badge, blank, nothing, notice, when } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card, pageHead, stat, table } from "../ui/layout.js";
import { discardsHeld } from "./consequences.js";
import { diskUse, heldNotices, isDisabled, outdatedNotice, stateBadges } from "./datasets.js";
import { fileLink } from "./file.js";
import { jobLink, recentJobs, showJob } from "./jobs.js";
import { lastRunsCard } from "./last-runs.js";
import { openLoadForm } from "./load-form.js";
import { modelCards } from "./model.js";
import { sourcesCard } from "./sources.js";
import { keptCount, togglesCard } from "./toggles.js";
import { openUploadForm } from "./upload-form.js";

/** @import {Dataset, Generation} from "../api/types.js" */
/** @import {Column} from "../ui/layout.js" */

/** @param {Dataset} dataset @param {Generation} target */
function rollBack(dataset, target) {
  const { key, generation, rows } = dataset;
  return confirm({
    title: `Roll ${key} back to ${target.name}?`,
    text: [
      `Queries will see its ${counted(target.rows, "row")} in place of the ${exact(rows)} of ${generation}, and the last runs `,
      "go back with it. Datasets that a plan swapped in at the same time may go back too. ",
      discardsHeld(dataset),
    ],
    action: "Roll back",
    submit: (cancelled) =>
      unlessCancelled(send("POST", `datasets/${key}/rollback`, { generation: target.name }), cancelled).then(showJob),
  });
}

/** @param {Dataset} dataset */
function generationsCard(dataset) {
  const actions = (/** @type {Generation} */ generation) => {
    const { name, status } = generation;
    const address = href(["explore", dataset.key], status === "live" ? {} : { generation: name });
    const props = { class: "small", "aria-label": `Roll back to ${name}` };
    return [
      status === "kept" && button([icon("undo"), "Roll back"], () => rollBack(dataset, generation), props),
      dataset.state === "live" &&
        h("a.button.small.quiet", { href: address, "aria-label": `Explore ${name}` }, "Explore"),
    ];
  };
  /** @type {Column<Generation>[]} */
  const columns = [
    { title: "Generation", class: "strong", cell: ({ name }) => name },
    { title: "Status", cell: ({ status }) => badge(status) },
    { title: "Rows", class: "number", cell: ({ rows }) => exact(rows) },
    { title: "Size", class: "number", cell: (generation) => bytes(generation.bytes) },
    { title: "Swapped in", cell: (generation) => when(generation.swapped_at) },
    { title: "Backup", cell: (generation) => (generation.backed_up ? "Yes" : "No") },
    { title: "Made by", cell: ({ job }) => jobLink(job) },
    { title: "Actions", class: "row-actions", cell: actions },
  ];
  const { generations } = dataset;
  return card(
    "Generations",
    generations.length > 0 ? table(columns, generations, ({ name }) => name) : nothing("None yet."),
  );
}

/** @param {string} key */
export function datasetPage(key) {
  const dataset = findDataset(key);
  if (!dataset?.toggles) return blank("No such dataset", `There is no dataset “${key}” that you may operate.`);
  const actions = [
    dataset.takes_pushes &&
      button([icon("upload"), "Upload rows"], () => openUploadForm(dataset), {
        class: !dataset.has_source && "primary",
      }),
    dataset.has_source && button([icon("play"), "Start a load"], () => openLoadForm(dataset), { class: "primary" }),
  ];
  // With no definition, none of its toggles is known.
  const isDefined = dataset.state !== "misconfigured";
  const kept = keptCount(dataset);
  const { indexes = 0, backups = 0 } = dataset.disk ?? {};
  return [
    pageHead(
      key,
      [stateBadges(dataset), loadingStatus(dataset)],
      [fileLink("datasets", key), dataset.toggles.enabled && actions],
    ),
    dataset.error && notice("bad", dataset.error.message),
    isDisabled(dataset) &&
      notice("warn", "Loads and uploads are refused, and plans skip this dataset, since “Takes loads” is off."),
    heldNotices(dataset),
    outdatedNotice(dataset),
    h(
      "div.card.stats",
      stat("Rows", exact(dataset.rows), counted(dataset.attributes.length, "attribute")),
      stat("Live generation", dataset.generation ?? "None", kept > 0 ? `${kept} more kept` : "No other is kept"),
      stat("Updated", when(dataset.swapped_at)),
      stat("Disk", bytes(diskUse(dataset)), `${bytes(indexes)} indexes, ${bytes(backups)} backups`),
      dataset.engine && stat("Engine", dataset.engine, dataset.engine === "embedded" ? "Built in" : "OpenSearch"),
    ),
    generationsCard(dataset),
    isDefined && h("div.pair", dataset.has_source && lastRunsCard(dataset), togglesCard(dataset)),
    sourcesCard(dataset),
    recentJobs(key),
    isDefined && isAdmin() && modelCards(dataset),
  ];
}
