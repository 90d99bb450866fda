// What every page reacts to: its address, two keys, a click outside a menu, and time.

import { redraw } from "../core/app.js";
import { closeMenus } from "./controls.js";

/** @param {KeyboardEvent} event */
function shortcut(event) {
  if (event.key === "Escape") closeMenus();
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea");
  const search = document.getElementById("search");
  if (event.key !== "/" || isTyping || !search) return;
  event.preventDefault();
  search.focus();
}

export function listenToPage() {
  addEventListener("hashchange", redraw);
  addEventListener("keydown", shortcut);
  addEventListener("pointerdown", (event) => closeMenus(event.target));
  // Keeps "5 minutes ago" true, and lets a page's batch see that it is due.
  setInterval(redraw, 15_000);
}
