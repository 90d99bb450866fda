// The controls that the editor's forms are made of.

import { local } from "../core/app.js";
import { h } from "../core/dom.js";
import { boundTo, field, iconButton, select } from "../ui/controls.js";

/** @import {Child, Props} from "../core/dom.js" */
/** @import {Option} from "../ui/controls.js" */

/**
 * It tells of a change once the field is left or Enter is pressed, so that the preview asks no half-typed question.
 * @param {string} label @param {string} value @param {(text: string) => void} change @param {Props} [props]
 */
export function settledInput(label, value, change, props) {
  const state = local(`input ${label} ${props?.key}`, () => ({ value, text: value }));
  if (state.value !== value) Object.assign(state, { value, text: value });
  return h("input", {
    "aria-label": label,
    ...boundTo(state, "text"),
    onchange: () => change(state.text.trim()),
    ...props,
  });
}

/**
 * @param {string} label
 * @param {string | null | undefined} value
 * @param {(text: string) => void} change
 * @param {Props} [props]
 * @param {Child} [hint]
 */
export const textField = (label, value, change, props, hint) =>
  field(label, settledInput(label, value ?? "", change, props), hint);

/**
 * @param {string} label
 * @param {number | string | null | undefined} value
 * @param {(number: number | undefined) => void} change
 * @param {Props} [props]
 */
export function numberField(label, value, change, props) {
  return textField(label, String(value ?? ""), (text) => change(text === "" ? undefined : Number(text)), {
    type: "number",
    ...props,
  });
}

/** @param {string} label @param {Option[]} options @param {string} value @param {(value: string) => void} change */
export const selectField = (label, options, value, change) => field(label, select(label, options, value, change));

/**
 * An ordered list of choices. What the file has in a long form stays as it is.
 * @template T @param {string} label @param {Option[]} options @param {(T | string)[]} items
 * @param {(items: (T | string)[]) => void} change @param {(item: T | string) => string} nameOf @param {Child} [more]
 */
export function listField(label, options, items, change, nameOf, more) {
  const rows = items.map((item, index) => {
    const name = nameOf(item);
    const raise = () => change(items.toSpliced(index, 1).toSpliced(index - 1, 0, item));
    return h(
      "li",
      h("span.name", name),
      index > 0 && iconButton("up", `Move ${name} up`, raise),
      iconButton("close", `Remove ${name} from ${label}`, () => change(items.toSpliced(index, 1))),
    );
  });
  const unused = options.filter(({ value }) => !items.includes(value));
  const adder = select(`Add to ${label}`, [{ value: "", label: "Add…" }, ...unused], "", (value) =>
    change([...items, value]),
  );
  return h("fieldset.list-field", h("legend", label), rows.length > 0 && h("ul", rows), adder, more);
}
