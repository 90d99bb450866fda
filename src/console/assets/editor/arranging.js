// Moving and resizing a tile, by dragging a handle or by the arrow keys on it.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { widthOf } from "../dashboard/tile.js";
import { iconButton } from "../ui/controls.js";

/** @import {Tile} from "../api/types.js" */
/** @import {Props} from "../core/dom.js" */
/** @import {Draft} from "./draft.js" */

const COLUMNS = 12;
/** @type {Record<string, number>} */
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

/** The tile that is being dragged, and the one that it would take the place of. */
export const useDrag = () => local("drag", () => ({ from: -1, over: -1 }));

/** @param {Element | null | undefined} element */
const indexOf = (element) => Number(element?.closest("[data-tile]")?.getAttribute("data-tile") ?? -1);

/** @param {(step: number) => void} act @returns {(event: KeyboardEvent) => void} */
const onArrows = (act) => (event) => {
  const step = STEPS[event.key];
  if (!step) return;
  event.preventDefault();
  act(step);
};

/** @param {Draft} draft @param {number} index @param {string} title */
export function moveHandle(draft, index, title) {
  const drag = useDrag();
  const moveBy = (/** @type {number} */ step) => {
    // Its neighbour on this tab may be further off in the file.
    const shown = [...document.querySelectorAll("[data-tile]")].map(indexOf);
    const to = shown[shown.indexOf(index) + step];
    if (to === undefined) return;
    draft.moveTile(index, to);
    queueMicrotask(() =>
      /** @type {HTMLElement | null} */ (document.querySelector(`[data-tile="${to}"] .grip`))?.focus(),
    );
  };
  /** @type {Props} */
  const props = {
    class: "grip",
    title: "Drag it, or press the arrow keys",
    onkeydown: onArrows(moveBy),
    onpointerdown: (event) => {
      event.currentTarget.setPointerCapture(event.pointerId);
      set(drag, { from: index, over: index });
    },
    onpointermove: ({ clientX, clientY }) => {
      const over = indexOf(document.elementFromPoint(clientX, clientY));
      if (drag.from >= 0 && over >= 0 && over !== drag.over) set(drag, { over });
    },
    onpointerup: () => drag.from >= 0 && draft.moveTile(drag.from, drag.over),
    onlostpointercapture: () => set(drag, { from: -1, over: -1 }),
  };
  return iconButton("grip", `Move ${title}`, () => undefined, props);
}

/** @param {Draft} draft @param {Tile} tile @param {number} index @param {string} title */
export function resizeHandle(draft, tile, index, title) {
  const width = widthOf(tile);
  // A tile that grows may jump to the next row, so the width goes by how far the pointer has come.
  const start = local(`resize ${index}`, () => ({ x: 0, width }));
  const resize = (/** @type {number} */ wanted) => {
    const next = Math.min(COLUMNS, Math.max(1, wanted));
    if (next !== width) draft.changeTile(index, { width: next });
  };
  return h("div.resizer", {
    role: "slider",
    tabindex: 0,
    "aria-label": `Width of ${title}`,
    "aria-valuemin": 1,
    "aria-valuemax": COLUMNS,
    "aria-valuenow": width,
    onkeydown: onArrows((step) => resize(width + step)),
    onpointerdown: (event) => {
      event.currentTarget.setPointerCapture(event.pointerId);
      Object.assign(start, { x: event.clientX, width });
    },
    onpointermove: ({ currentTarget, pointerId, clientX }) => {
      const column = (currentTarget.closest(".tiles")?.clientWidth ?? 1) / COLUMNS;
      if (currentTarget.hasPointerCapture(pointerId)) resize(start.width + Math.round((clientX - start.x) / column));
    },
  });
}
