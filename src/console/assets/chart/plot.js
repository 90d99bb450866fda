// Groups along an axis, as lines, areas or columns, read by the pointer or by the arrow keys.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { columns, groupAxis, line, middleOf, valueAxes } from "./marks.js";
import { percent, placeSeries } from "./scale.js";

/** @import {ChartData} from "./data.js" */
/** @import {Placed} from "./scale.js" */

/**
 * What a reader can do with the group at an index.
 * @typedef {object} Actions
 * @property {(index: number) => void} choose
 * @property {((index: number) => void) | undefined} showRows
 * @property {(index: number) => boolean} isFaint
 */

/** @param {ChartData} data @param {number} seriesCount */
function fillOf({ kind, isStacked }, seriesCount) {
  if (kind === "area") return isStacked ? "solid" : "wash";
  return seriesCount === 1 ? "wash" : "none";
}

/**
 * Beside columns, a series in another unit is a line.
 * @param {ChartData} data
 * @param {Placed[]} all
 * @param {Actions} actions
 */
function marks(data, all, { isFaint }) {
  const { kind, isStacked } = data;
  const asColumns = kind === "bar" ? all.filter(({ scale }) => scale === all[0]?.scale) : [];
  const fill = fillOf(data, all.length);
  const side = (/** @type {number} */ lane) => (isStacked ? { lane: 0, lanes: 1 } : { lane, lanes: asColumns.length });
  return [
    asColumns.map((placed, lane) => columns(placed, side(lane), isFaint)),
    all
      .filter((placed) => !asColumns.includes(placed))
      .map((placed) => line(placed, fill))
      .reverse(),
  ];
}

/** Every value of one group, in words. @param {ChartData} data @param {number} index */
export function valuesInWords({ series, totals }, index) {
  const named = series.map(({ label, cells }) => (series.length > 1 || totals ? `${label} ` : "") + cells[index]?.text);
  return [...named, ...(totals ? [`Total ${totals[index]?.text}`] : [])].join(", ");
}

/** @param {ChartData} data @param {number} index @param {boolean} hasRows */
function readout({ groups, series, totals }, index, hasRows) {
  const x = middleOf(index, groups.length);
  const entry = (/** @type {string} */ label, /** @type {string | undefined} */ text, colour = "") =>
    h("p", h("span.swatch", { class: colour }), h("span.name", label), h("strong", text));
  return h(
    "div.readout",
    { "aria-hidden": true, style: x < 50 ? { left: percent(x) } : { right: percent(100 - x) } },
    h("p.strong", groups[index]?.label),
    series.map(({ label, cells, colour }) => entry(label, cells[index]?.text, colour)),
    totals && entry("Total", totals[index]?.text),
    hasRows && h("p.hint", "Shift-click for its rows"),
  );
}

/** @param {Placed[]} all @param {number} index @param {boolean} hasDots */
function cursor(all, index, hasDots) {
  const x = percent(middleOf(index, all[0]?.spans.length ?? 1));
  const dots = all.map(({ series, spans, scale }) => {
    const span = spans[index];
    return span && h("circle.dot", { class: series.colour, cx: x, cy: percent(100 - scale.share(span.to)), r: 4 });
  });
  return [h("line.cursor", { x1: x, x2: x, y2: "100%" }), hasDots && dots];
}

/**
 * A click or Enter chooses a group, and with Shift shows its rows.
 * @param {string} name
 * @param {ChartData} data
 * @param {Actions} actions
 */
export function plot(name, data, actions) {
  const { groups } = data;
  const state = local(`plot ${name}`, () => ({ index: -1 }));
  const all = placeSeries(data);
  const scales = [...new Set(all.map(({ scale }) => scale))];
  const active = groups[state.index];
  const last = groups.length - 1;
  const move = (/** @type {number} */ index) => {
    if (index !== state.index) set(state, { index: Math.max(0, Math.min(last, index)) });
  };
  const indexAt = (/** @type {MouseEvent & {currentTarget: Element}} */ event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return Math.floor(((event.clientX - box.left) / box.width) * groups.length);
  };
  const leave = () => set(state, { index: -1 });
  const act = (/** @type {{shiftKey: boolean}} */ { shiftKey }) => (shiftKey && actions.showRows) || actions.choose;
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const target = { ArrowLeft: state.index - 1, ArrowRight: state.index + 1, Home: 0, End: last }[event.key];
    if (event.key !== "Enter" && target === undefined) return;
    event.preventDefault();
    if (target === undefined) act(event)(state.index);
    else move(target);
  };
  return h(
    "div.plot",
    {
      class: scales.length > 1 && "two-axes",
      tabindex: 0,
      role: "slider",
      "aria-label": data.label,
      "aria-valuemax": last,
      "aria-valuenow": Math.max(state.index, 0),
      "aria-valuetext": active
        ? `${active.label}: ${valuesInWords(data, state.index)}`
        : "Use the arrow keys to read the values",
      onkeydown,
      onpointermove: (event) => move(indexAt(event)),
      onclick: (event) => act(event)(indexAt(event)),
      onpointerleave: leave,
      onblur: leave,
    },
    h(
      "svg",
      { "aria-hidden": true },
      valueAxes(scales),
      groupAxis(groups),
      marks(data, all, actions),
      active && cursor(all, state.index, data.kind !== "bar"),
    ),
    active && readout(data, state.index, Boolean(actions.showRows && active.refinements)),
  );
}

/** Columns with no axes, to show a distribution. @param {ChartData} data @param {(index: number) => boolean} isFaint */
export function sparkline(data, isFaint) {
  const bars = placeSeries({ ...data, isRanked: true }).map((placed) =>
    columns(placed, { lane: 0, lanes: 1 }, isFaint),
  );
  return h("svg.sparkline", { "aria-hidden": true }, bars);
}
