// Describes elements for Preact, which brings the page in line. Strings only ever become text nodes.

import { createElement, isValidElement, render as renderInto } from "../vendor/preact.mjs";

/**
 * @typedef {import("../vendor/preact.mjs").VNode<any>} View
 * @typedef {View | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | Children} Child
 * @typedef {Child[]} Children
 * @typedef {(event: Event & {currentTarget: HTMLInputElement}) => unknown} FieldHandler
 * @typedef {(event: PointerEvent & {currentTarget: HTMLElement}) => unknown} PointerHandler
 * @typedef {{
 *   key?: string | number,
 *   created?: (element: any) => unknown,
 *   onclick?: (event: MouseEvent & {currentTarget: HTMLElement}) => unknown,
 *   onpointerdown?: PointerHandler,
 *   onpointermove?: PointerHandler,
 *   onkeydown?: (event: KeyboardEvent) => unknown,
 *   oninput?: FieldHandler,
 *   onchange?: FieldHandler,
 *   [name: string]: unknown,
 * }} Props
 */

/** @type {WeakSet<Element>} */
const known = new WeakSet();

/** Preact calls a `ref` at each drawing. @param {(element: Element) => unknown} created */
const onceFor = (created) => (/** @type {Element | null} */ element) => {
  if (!element || known.has(element)) return;
  known.add(element);
  created(element);
};

/** A `class` of those names that are given: `classes("rank", isFaint && "faint")`. @param {unknown[]} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/**
 * Describes an element: `h("a.button", {href}, "Open")`. The props may be left out.
 * @param {string} selector @param {Props | Child} [first] @param {Child[]} rest @returns {View}
 */
export function h(selector, first, ...rest) {
  const hasProps = typeof first === "object" && first !== null && !Array.isArray(first) && !isValidElement(first);
  const { created, ...props } = /** @type {Props} */ (hasProps ? first : {});
  const [tag = "div", ...classNames] = selector.split(".");
  props.class = classes(...classNames, props.class) || undefined;
  if (created) props.ref = onceFor(created);
  return createElement(tag, props, ...(hasProps ? rest : [first, ...rest]));
}

/** @param {Element} parent @param {Child} content */
export function render(parent, content) {
  const focused = document.activeElement;
  renderInto(content, parent);
  // An element loses focus when it is moved among its siblings.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}
