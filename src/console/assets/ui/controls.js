// Buttons, fields and menus.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { counted, exact } from "../core/format.js";
import { icon } from "./icons.js";

/** @import {Child, Props} from "../core/dom.js" */
/** @import {IconName} from "./icons.js" */
/** @typedef {{value: string, label: string, group?: string}} Option */

/** @param {Child} label @param {() => unknown} onclick @param {Props} [props] */
export const button = (label, onclick, props) => h("button.button", { type: "button", onclick, ...props }, label);

/** @param {IconName} name @param {string} label @param {() => unknown} onclick @param {Props} [props] */
export function iconButton(name, label, onclick, props) {
  return h("button.icon-button", { type: "button", "aria-label": label, title: label, onclick, ...props }, icon(name));
}

/** @param {Record<string, string>} labels @returns {Option[]} */
export const optionsOf = (labels) => Object.entries(labels).map(([value, label]) => ({ value, label }));

/**
 * @param {string} label
 * @param {Option[]} options
 * @param {string} value
 * @param {(value: string) => void} choose
 * @param {Props} [props]
 */
export function select(label, options, value, choose, props) {
  const all = options.some((option) => option.value === value) ? options : [{ value, label: value }, ...options];
  const groups = [...Map.groupBy(all, (option) => option.group)].map(([group, members]) => {
    const items = members.map((option) => h("option", { value: option.value }, option.label));
    return group ? h("optgroup", { label: group }, items) : items;
  });
  return h(
    "select",
    { "aria-label": label, value, onchange: (event) => choose(event.currentTarget.value), ...props },
    groups,
  );
}

/** @param {string} label @param {Child} control @param {Child} [hint] */
export function field(label, control, hint) {
  return h("div.field", h("label", h("span.label", label), control), hint && h("p.hint", hint));
}

/**
 * The props of an input that shows one member of a form, and changes it as it is typed in.
 * @template {string} Name @param {Partial<Record<NoInfer<Name>, string>>} form @param {Name} name @returns {Props}
 */
export function boundTo(form, name) {
  /** @type {Partial<Record<string, string>>} */
  const members = form;
  return { value: form[name] ?? "", oninput: (event) => set(members, { [name]: event.currentTarget.value }) };
}

/** @param {"checkbox" | "radio"} type @param {string} label @param {Child} hint @param {Props} props */
export function choice(type, label, hint, props) {
  return h(
    "label.choice",
    h("input", { type, ...props }),
    h("span", h("span.label", label), hint && h("span.hint", hint)),
  );
}

/** @param {() => unknown} action */
export const submitting = (action) => (/** @type {Event} */ event) => {
  event.preventDefault();
  action();
};

/** @param {Child} label @param {Child} content */
export const menu = (label, content) => h("details.menu", h("summary.button", label), h("div.popover", content));

/**
 * A menu whose content is described only while it is open.
 * @param {string} name
 * @param {Child} label
 * @param {() => Child} content
 * @param {Props} [props]
 */
export function lazyMenu(name, label, content, props) {
  const state = local(`menu ${name}`, () => ({ open: false }));
  const ontoggle = (/** @type {{currentTarget: HTMLDetailsElement}} */ event) =>
    set(state, { open: event.currentTarget.open });
  return h(
    "details.menu",
    { key: name, ontoggle, ...props },
    h("summary.button", label),
    h("div.popover", state.open && content()),
  );
}

/** Closes the open menus, but for one that holds `inside`. @param {EventTarget | null} [inside] */
export function closeMenus(inside) {
  for (const open of document.querySelectorAll("details.menu[open]")) {
    if (inside instanceof Node && open.contains(inside)) continue;
    if (open.contains(document.activeElement)) open.querySelector("summary")?.focus();
    open.removeAttribute("open");
  }
}

/**
 * @param {{page: number, size: number, total: number, noun?: string}} paging From page 1.
 * @param {(page: number) => void} turn
 */
export function pager({ page, size, total, noun = "row" }, turn) {
  if (total <= size && page === 1) return null;
  const first = Math.min((page - 1) * size + 1, total);
  const last = Math.min(page * size, total);
  return h(
    "div.pager",
    h("span.muted", `${exact(first)}–${exact(last)} of ${counted(total, noun)}`),
    iconButton("left", "Previous page", () => turn(page - 1), { disabled: page <= 1 }),
    iconButton("right", "Next page", () => turn(page + 1), { disabled: last >= total }),
  );
}
