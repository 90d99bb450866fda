// A panel over the side of the page. The address says whether it is open, so Back closes it.

import { h } from "../core/dom.js";
import { iconButton } from "./controls.js";

/** @import {Child} from "../core/dom.js" */

/** @param {{title: string, content: Child, actions?: Child}} view @param {() => void} onclose */
export function sheet({ title, content, actions }, onclose) {
  // Closing the element gives the focus back to what opened it.
  const close = () => /** @type {HTMLDialogElement | null} */ (document.querySelector("dialog.sheet"))?.close();
  return h(
    "dialog.sheet",
    {
      "aria-label": title,
      created: (element) => element.showModal(),
      onclick: (event) => event.target === event.currentTarget && close(),
      onclose,
    },
    h("header", h("h2", title), h("div.actions", actions, iconButton("close", "Close", close))),
    h("div.stack", { key: title }, content),
  );
}
