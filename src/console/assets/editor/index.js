// Edits a dashboard beside a live preview of it.

import { codeOf } from "../api/client.js";
import { deleteFile, readMembers, writeFile } from "../api/config.js";
import { resource } from "../api/resource.js";
import { findDataset, isAdmin, store } from "../api/store.js";
import { local, set } from "../core/app.js";
import { classes, h } from "../core/dom.js";
import { draftOf, dropDraft, hasDraft } from "../core/drafts.js";
import { capitalised } from "../core/format.js";
import { editParams, go, href } from "../core/route.js";
import { board, currentTab } from "../dashboard/board.js";
import { datasetOf, tileCard, titleOf } from "../dashboard/tile.js";
import { attributeOf, labelOf } from "../data/attributes.js";
import { missingDataset, unavailable } from "../data/status.js";
import { button, iconButton } from "../ui/controls.js";
import { confirm } from "../ui/dialog.js";
import { awaited, blank, guarded, notice } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { pageHead } from "../ui/layout.js";
import { toast } from "../ui/toast.js";
import { moveHandle, resizeHandle, useDrag } from "./arranging.js";
import { Draft } from "./draft.js";
import { listField, textField } from "./fields.js";
import { filterField } from "./filter-form.js";
import { attributeOptions } from "./options.js";
import { draftName, openNewDashboard } from "./starting.js";
import { newTile, tileForm } from "./tile-form.js";

/** @import {DashboardFile, Dataset, Tile} from "../api/types.js" */
/** @import {Scope} from "../data/scope.js" */
/** @typedef {{members: DashboardFile, version: string} | null} OnDisk */

/** @type {Tile["type"][]} */
const TYPES = ["figure", "chart", "pivot", "table", "facet"];

/** @param {string} key */
const fileOf = (key) => /** @type {const} */ ({ kind: "dashboards", key });

/** @param {string} key @param {string[]} path */
function leave(key, path) {
  dropDraft(draftName(key));
  go(href(path));
}

/** @param {string} key @param {Draft} draft @param {() => void} reread */
async function save(key, draft, reread) {
  if (draft.busy) return;
  set(draft, { busy: true, error: undefined });
  try {
    const { warnings } = await writeFile(fileOf(key), draft.file, draft.version);
    for (const warning of warnings) toast(warning, "warn");
    toast("The dashboard was saved.");
    leave(key, ["dashboards", key]);
  } catch (error) {
    set(draft, { busy: false, error: /** @type {Error} */ (error) });
    reread();
  }
}

/** @param {string} key @param {Draft} draft */
async function cancel(key, draft) {
  const question = {
    title: "Discard your changes?",
    text: "They have not been saved.",
    action: "Discard",
    dismiss: "Keep editing",
  };
  if (!draft.isChanged || (await confirm(question))) leave(key, draft.version ? ["dashboards", key] : ["dashboards"]);
}

/** @param {string} key @param {Draft} draft */
function remove(key, draft) {
  const submit = () => deleteFile(fileOf(key), draft.version).then(() => leave(key, ["dashboards"]));
  return confirm({
    title: `Delete ${draft.file.title ?? key}?`,
    text: "Its file is deleted. The data stays.",
    action: "Delete",
    submit,
  });
}

/** @param {string} key @param {Draft} draft @param {OnDisk} theirs */
function conflict(key, draft, theirs) {
  const copy = async () => {
    const title = `${draft.file.title ?? key} copy`;
    if (await openNewDashboard({ tiles: [], ...draft.file, title })) dropDraft(draftName(key));
  };
  return notice(
    "warn",
    `Someone else has ${theirs ? "changed" : "deleted"} this dashboard since you opened it, so yours cannot be saved over it.`,
    [
      button("Keep mine as a copy", copy, { class: "small" }),
      theirs && button("Take theirs", () => draft.startFrom(theirs.members, theirs.version), { class: "small" }),
    ],
  );
}

/** @param {Draft} draft @param {Scope} page @param {Tile} tile @param {number} index */
function editableTile(draft, page, tile, index) {
  const title = titleOf(datasetOf(page.home, tile), tile);
  const drag = useDrag();
  const open = () => {
    draft.select(index);
    queueMicrotask(() => /** @type {HTMLElement | null} */ (document.querySelector(".inspector input"))?.focus());
  };
  const actions = [moveHandle(draft, index, title), iconButton("edit", `Change ${title}`, open)];
  const props = {
    "data-tile": index,
    class: classes(
      index === draft.selected && "selected",
      index === drag.from && "dragged",
      index === drag.over && "drop-target",
    ),
  };
  return tileCard(page, tile, index, { actions, after: resizeHandle(draft, tile, index, title), props });
}

/** @param {string} key @param {Draft} draft @param {Dataset} home */
function dashboardForm(key, draft, home) {
  const { title, filter, refinements = [] } = draft.file;
  const nameOf = (/** @type {string} */ name) => labelOf(attributeOf(home, name));
  return [
    h("h2", "The dashboard"),
    textField("Title", title, (text) => draft.change({ title: text }), { placeholder: key }),
    listField(
      "Refinements",
      attributeOptions(home),
      refinements,
      (names) => draft.change({ refinements: names }),
      nameOf,
    ),
    filterField(home, filter, (changed) => draft.change({ filter: changed })),
    draft.version &&
      h(
        "div.inline-list",
        isAdmin() && h("a.button.small", { href: href(["admin", "config", "dashboards", key]) }, "Edit as text"),
        button([icon("trash"), "Delete the dashboard"], () => remove(key, draft), { class: "small" }),
      ),
  ];
}

/** @param {string} key @param {Draft} draft @param {Dataset} home */
function inspector(key, draft, home) {
  const index = draft.selected ?? -1;
  const tile = draft.tiles[index];
  if (!tile) return dashboardForm(key, draft, home);
  const actions = [
    iconButton("copy", "Duplicate the tile", () => draft.insertTile(tile, index + 1)),
    iconButton("trash", "Remove the tile", () => draft.removeTile(index)),
    iconButton("close", "Back to the dashboard’s settings", () => draft.select(undefined)),
  ];
  return [
    h("div.inline-list", h("h2", capitalised(tile.type)), h("div.actions", actions)),
    tileForm(draft, home, tile, index),
  ];
}

/** @param {string} key @param {Draft} draft @param {Dataset} home */
function workbench(key, draft, home) {
  // The preview follows a tile that is moved to another tab.
  const { tab } = draft.tiles[draft.selected ?? -1] ?? {};
  const seen = local("edited tab", () => ({ tab }));
  if (tab && tab !== seen.tab) editParams((params) => params.set("tab", tab), { replace: true });
  seen.tab = tab;
  const add = (/** @type {Tile["type"]} */ type) =>
    draft.insertTile({ ...newTile(type, home), tab: currentTab(draft.tiles) }, draft.tiles.length);
  const adders = TYPES.map((type) =>
    button([icon("plus"), capitalised(type)], () => add(type), { class: "small", "aria-label": `Add a ${type}` }),
  );
  const preview = board(key, draft.file, home, (page, tile, index) => editableTile(draft, page, tile, index));
  return h(
    "div.workbench",
    h(
      "div.stack",
      preview,
      draft.tiles.length === 0 && blank("No tiles yet", "Add a figure, a chart, a pivot, a table or a facet."),
    ),
    h(
      "aside.card.inspector",
      { "aria-label": "Settings" },
      h("div.adders", adders),
      guarded(() => inspector(key, draft, home)),
    ),
  );
}

/** @param {string} key @param {Draft} draft */
function editorBody(key, draft) {
  const home = findDataset(draft.file.dataset);
  if (!home) return missingDataset(draft.file.dataset);
  return home.state === "live" ? workbench(key, draft, home) : unavailable(home);
}

/** @param {string} key @param {AbortSignal} signal @returns {Promise<OnDisk>} */
const read = (key, signal) =>
  readMembers(fileOf(key), signal).catch((error) => (codeOf(error) === "not_found" ? null : Promise.reject(error)));

/** @param {string} key */
export function editorPage(key) {
  const isListed = store.dashboards.some((one) => one.key === key);
  const state = resource(`members of ${key}`, isListed, async (signal) => (isListed ? read(key, signal) : null));
  const onDisk = state.value;
  if (!onDisk && !hasDraft(draftName(key)))
    return awaited(state, () => blank("No such dashboard", `There is no dashboard “${key}”.`));
  const draft = draftOf(draftName(key), () => new Draft(onDisk?.members ?? { dataset: "" }, onDisk?.version ?? ""));
  const isBehind = onDisk !== undefined && (onDisk?.version ?? "") !== draft.version && !state.loading && !draft.busy;
  if (isBehind && onDisk && !draft.isChanged) draft.startFrom(onDisk.members, onDisk.version);
  const actions = [
    button([icon("undo"), "Undo"], () => draft.undo(), { disabled: !draft.canUndo }),
    button("Cancel", () => cancel(key, draft)),
    button("Save", () => save(key, draft, () => state.reload()), { class: "primary", "aria-disabled": draft.busy }),
  ];
  return [
    pageHead(draft.file.title ?? key, draft.isChanged ? "Editing, not saved" : "Editing", actions),
    isBehind && draft.isChanged ? conflict(key, draft, onDisk) : draft.error && notice("bad", draft.error.message),
    editorBody(key, draft),
  ];
}
