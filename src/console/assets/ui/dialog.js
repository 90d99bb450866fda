// Modal forms. One may open over another, as when a load asks before it resets.

import { redraw, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { button, submitting } from "./controls.js";
import { notice } from "./feedback.js";
import { toast } from "./toast.js";

/** @import {Child} from "../core/dom.js" */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {() => Child} body
 * @property {string} action The button's label.
 * @property {string} [dismiss] The other button's.
 * @property {boolean} [danger]
 * @property {(cancelled: AbortSignal) => Promise<unknown>} [submit] The form stays open if this fails, or gives `false`.
 * It is told if the form is dismissed meanwhile.
 *
 * @typedef {Form & {cancel: AbortController, busy: boolean, error: string, element?: HTMLDialogElement, settle: (done: boolean) => void}} Open
 */

/** @type {Set<Open>} */
const stack = new Set();

/** Resolves to whether the form was submitted. @param {Form} form @returns {Promise<boolean>} */
export function openDialog(form) {
  return new Promise((settle) => {
    stack.add({ ...form, cancel: new AbortController(), busy: false, error: "", settle });
    redraw();
  });
}

/** Asks before something that cannot simply be undone. @param {Omit<Form, "body"> & {text: Child}} question */
export const confirm = (question) => openDialog({ danger: true, ...question, body: () => h("p", question.text) });

/** @param {Open} dialog @param {boolean} done */
function close(dialog, done) {
  if (!stack.has(dialog)) return;
  dialog.element?.close();
  dialog.settle(done);
  stack.delete(dialog);
  redraw();
}

/** Leaving the page is no change of mind, but this is. @param {Open} dialog */
function dismiss(dialog) {
  if (stack.has(dialog)) dialog.cancel.abort();
  close(dialog, false);
}

export function closeDialogs() {
  for (const dialog of stack) close(dialog, false);
}

/** @param {Open} dialog */
async function submit(dialog) {
  if (dialog.busy) return;
  set(dialog, { busy: true, error: "" });
  try {
    if ((await dialog.submit?.(dialog.cancel.signal)) !== false) close(dialog, true);
  } catch (error) {
    dialog.error = /** @type {Error} */ (error).message;
    if (!stack.has(dialog)) toast(dialog.error, "bad");
  }
  set(dialog, { busy: false });
}

/**
 * The second half of a double click must not answer a question that the first half has opened.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
  if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
}

/** @param {Open} dialog */
function view(dialog) {
  const created = (/** @type {HTMLDialogElement} */ element) => {
    dialog.element = element;
    element.showModal();
  };
  const tone = dialog.danger ? "danger" : "primary";
  return h(
    "dialog",
    { key: dialog.title, "aria-label": dialog.title, created, onclose: () => dismiss(dialog) },
    h(
      "form",
      { onsubmit: submitting(() => submit(dialog)), onclick: ignoreSecondClick },
      h("h2", dialog.title),
      h("div.dialog-body", dialog.body()),
      dialog.error && notice("bad", dialog.error),
      h(
        "footer",
        button(dialog.dismiss ?? "Cancel", () => dismiss(dialog)),
        h("button.button", { type: "submit", class: tone, "aria-disabled": dialog.busy }, dialog.action),
      ),
    ),
  );
}

export const dialogs = () => [...stack].map(view);
