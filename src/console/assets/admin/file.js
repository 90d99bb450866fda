// A file of the config as text, with a mistake shown at its line.

import { ApiError, codeOf } from "../api/client.js";
import { deleteFile, KEY_PATTERN, pathOf, readText, writeFile } from "../api/config.js";
import { resource } from "../api/resource.js";
import { isAdmin, store } from "../api/store.js";
import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { draftOf, dropDraft } from "../core/drafts.js";
import { go, href } from "../core/route.js";
import { boundTo, button, field } from "../ui/controls.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { awaited, notice } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card, pageHead } from "../ui/layout.js";
import { toast } from "../ui/toast.js";

/** @import {FileName, Kind} from "../api/config.js" */
/** @import {Props} from "../core/dom.js" */
/** @typedef {{text: string, version: string}} OnDisk The version is empty if there is no such file. */

/** @param {Kind} kind */
function example(kind) {
  const dataset = store.datasets[0]?.key ?? "KEY";
  return {
    datasets: '# With no [source], it takes uploads.\nkey = ["id"]\n',
    plans: `schedule = "0 2 * * *"\n\n[[steps]]\ndataset = "${dataset}"\ntype = "full"\n`,
    dashboards: `dataset = "${dataset}"\n\n[[tiles]]\ntype = "figure"\n`,
  }[kind];
}

class TextDraft {
  /** @type {Error | undefined} */
  error;
  /** @type {string[]} */
  warnings = [];
  busy = false;

  /** @param {OnDisk} base What the edit started from. */
  constructor(base) {
    this.base = base;
    this.text = base.text;
  }

  get isChanged() {
    return this.text !== this.base.text;
  }

  get line() {
    return this.error instanceof ApiError ? this.error.line : undefined;
  }
}

/** @param {number} line */
function selectLine(line) {
  const area = /** @type {HTMLTextAreaElement | null} */ (document.querySelector(".source textarea"));
  const lines = area?.value.split("\n") ?? [];
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area?.focus();
  area?.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
}

/** @param {FileName} name @param {TextDraft} draft @param {() => void} reread */
async function save(name, draft, reread) {
  if (draft.busy) return;
  const { text } = draft;
  set(draft, { busy: true, error: undefined, warnings: [] });
  try {
    const { version, warnings } = await writeFile(name, text, draft.base.version);
    set(draft, { base: { text, version }, warnings });
    toast("Saved, and in force.");
  } catch (error) {
    set(draft, { error: /** @type {Error} */ (error) });
    if (draft.line) selectLine(draft.line);
    if (codeOf(error) === "precondition_failed") reread();
  }
  set(draft, { busy: false });
}

/** @param {FileName} name @param {TextDraft} draft */
function remove(name, draft) {
  return confirm({
    title: `Delete ${pathOf(name)}.toml?`,
    text:
      name.kind === "datasets"
        ? "The dataset stops answering. Its rows and backups stay until `liveset drop` removes them."
        : "This cannot be undone.",
    action: "Delete",
    async submit() {
      await deleteFile(name, draft.base.version);
      dropDraft(pathOf(name));
      go(href(name.kind === "dashboards" ? ["dashboards"] : ["admin", name.kind]));
    },
  });
}

/** @param {TextDraft} draft @param {OnDisk} theirs */
function conflict(draft, theirs) {
  const actions = [
    button("Take theirs", () => set(draft, { base: theirs, text: theirs.text, error: undefined }), { class: "small" }),
    button("I have merged it into mine", () => set(draft, { base: theirs, error: undefined }), { class: "small" }),
  ];
  return [
    notice("warn", "Someone else has changed this file since you opened it. Yours is not saved.", actions),
    card("Their text", h("pre.their-text", theirs.version ? theirs.text : "They deleted it.")),
  ];
}

/** @param {TextDraft} draft @param {() => void} onSave */
function editor(draft, onSave) {
  const lines = draft.text.split("\n");
  const numbers = lines.map((_, index) => h("span", { class: index + 1 === draft.line && "mistaken" }, index + 1));
  const area = h("textarea", {
    "aria-label": "The file’s text",
    "aria-invalid": draft.line !== undefined,
    rows: lines.length + 1,
    wrap: "off",
    spellcheck: false,
    ...boundTo(draft, "text"),
    onkeydown: (event) => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      onSave();
    },
  });
  return h("div.card.source", h("div.line-numbers", { "aria-hidden": true }, numbers), area);
}

/**
 * A text area has only plain line ends.
 * @param {FileName} name
 * @param {AbortSignal} signal
 * @returns {Promise<OnDisk>}
 */
async function read(name, signal) {
  try {
    const { text, version } = await readText(name, signal);
    return { text: text.replaceAll("\r\n", "\n"), version };
  } catch (error) {
    if (codeOf(error) !== "not_found") throw error;
    return { text: example(name.kind), version: "" };
  }
}

/** @param {FileName} name */
export function filePage(name) {
  const state = resource(`text ${pathOf(name)}`, null, (signal) => read(name, signal));
  const onDisk = state.value;
  if (!onDisk) return awaited(state, () => null);
  const draft = draftOf(pathOf(name), () => new TextDraft(onDisk));
  const isBehind = onDisk.version !== draft.base.version && !state.loading && !draft.busy;
  if (isBehind && !draft.isChanged) Object.assign(draft, { base: onDisk, text: onDisk.text });
  const onSave = () => save(name, draft, () => state.reload());
  const revert = () => set(draft, { text: draft.base.text, error: undefined });
  const actions = [
    draft.base.version && button("Delete", () => remove(name, draft)),
    button("Revert", revert, { disabled: !draft.isChanged }),
    button("Save", onSave, { class: "primary", "aria-disabled": draft.busy }),
  ];
  const { error, line } = draft;
  return [
    pageHead(`${pathOf(name)}.toml`, draft.isChanged || !draft.base.version ? "Not saved" : "Saved", actions),
    error &&
      codeOf(error) !== "precondition_failed" &&
      notice("bad", [line && h("p.strong", `Line ${line}`), h("p", error.message)]),
    draft.warnings.map((warning) => notice("warn", warning)),
    isBehind && draft.isChanged && conflict(draft, onDisk),
    editor(draft, onSave),
  ];
}

/** @param {Kind} kind @param {string} key @param {Props} [props] */
export function fileLink(kind, key, props) {
  const link = { href: href(["admin", "config", kind, key]), "aria-label": `Edit the file of ${key}`, ...props };
  return isAdmin() && h("a.button", link, icon("edit"), "Edit the file");
}

/** @param {Kind} kind @param {string} title */
export function newFileButton(kind, title) {
  const form = { key: "" };
  const input = () => h("input", { required: true, pattern: KEY_PATTERN, ...boundTo(form, "key") });
  const ask = () =>
    openDialog({
      title,
      body: () => field("Key", input(), "Small letters, digits, _ and -. It names the file."),
      action: "Go on",
      submit: async () => go(href(["admin", "config", kind, form.key])),
    });
  return isAdmin() && button([icon("plus"), title], ask);
}
