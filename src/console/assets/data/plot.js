// Draws points along an axis, as a line or as columns. Positions are percentages, so nothing is measured.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { roundStep } from "./measures.js";
import { abbreviated } from "./values.js";

/** @import {Attribute} from "../api/types.js" */
/** @import {Point} from "./points.js" */
/** @typedef {{x: (index: number) => number, y: (value: number) => number, ticks: number[]}} Scale */

/** @param {number} share */
const percent = (share) => `${share.toFixed(3)}%`;

/** @param {Point[]} points @returns {Scale} */
function scaleOf(points) {
  const values = points.map((point) => point.value ?? 0);
  const [least, most] = [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0)];
  const step = Math.max(roundStep((most - least || 1) / 5), values.every(Number.isInteger) ? 1 : 0);
  const first = Math.floor(least / step);
  const steps = Math.max(Math.ceil(most / step) - first, 1);
  return {
    x: (index) => ((index + 0.5) / points.length) * 100,
    y: (value) => 100 - ((value / step - first) / steps) * 100,
    ticks: Array.from({ length: steps + 1 }, (_, index) => (first + index) * step),
  };
}

/** @param {Point[]} points @param {Scale} scale */
function line(points, { x, y }) {
  /** Stretches of points that have values. @type {[number, number][][]} */
  const runs = [[]];
  points.forEach(({ value }, index) => {
    if (value === null) runs.push([]);
    else runs.at(-1)?.push([x(index), y(value)]);
  });
  const shapes = runs.map((run) => {
    const [first, last] = [run[0], run.at(-1)];
    if (!first || !last) return null;
    return [
      h("path.area", { d: `M${first[0]},${y(0)}L${run.join("L")}L${last[0]},${y(0)}` }),
      h("path.line", { class: run.length === 1 && "lone", d: `M${first}L${run.join("L")}` }),
    ];
  });
  return h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, shapes);
}

/** @param {Point[]} points @param {Scale} scale @param {(point: Point) => boolean} isFaint */
function columns(points, { x, y }, isFaint) {
  const width = Math.min(12, 76 / points.length);
  return points.map((point, index) => {
    const [top, base] = [y(point.value ?? 0), y(0)];
    const height = point.value ? Math.max(Math.abs(base - top), 0.6) : 0;
    return h("rect.column", {
      class: isFaint(point) && "faint",
      x: percent(x(index) - width / 2),
      y: percent(top < base ? base - height : base),
      width: percent(width),
      height: percent(height),
      rx: 2,
    });
  });
}

/** @param {Point[]} points @param {Scale} scale @param {Attribute} result */
function axes(points, { x, y, ticks }, result) {
  const longest = points.reduce((most, point) => Math.max(most, point.tick.length), 0);
  const every = Math.ceil(points.length / (longest <= 3 ? 12 : longest <= 8 ? 6 : 4));
  const labelled = points.flatMap((point, index) => (index % every === 0 ? [{ point, index }] : []));
  return [
    ticks.map((tick) => [
      h("line.rule", { class: tick === 0 && "zero", x2: "100%", y1: percent(y(tick)), y2: percent(y(tick)) }),
      h("text.y", { x: -8, y: percent(y(tick)), dy: 4 }, abbreviated(result, tick)),
    ]),
    labelled.map(({ point, index }, order) => {
      const props = {
        class: order % 2 === 1 && labelled.length * longest > 32 && "minor",
        x: percent(x(index)),
        y: "100%",
        dy: 18,
      };
      return h("text.x", props, point.tick.length > 16 ? `${point.tick.slice(0, 15)}…` : point.tick);
    }),
  ];
}

/** @param {Point} point @param {number} x @param {number | undefined} y Where its dot goes, on a line. */
function marker(point, x, y) {
  const anchor = x < 25 ? "start" : x > 75 ? "end" : "middle";
  return [
    h("line.cursor", { x1: percent(x), x2: percent(x), y2: "100%" }),
    y !== undefined && h("circle.dot", { cx: percent(x), cy: percent(y), r: 4 }),
    h("text.readout", { x: percent(x), y: -9, "text-anchor": anchor }, point.label, h("tspan", { dx: 8 }, point.text)),
  ];
}

/**
 * The pointer or the arrow keys choose a point, and a click or Enter refines by it.
 * @param {string} name
 * @param {{label: string, kind: "line" | "bar", points: Point[], result: Attribute}} chart `result` says how values read.
 * @param {(point: Point) => boolean} isFaint
 */
export function plot(name, { label, kind, points, result }, isFaint) {
  const state = local(`plot ${name}`, () => ({ index: -1 }));
  const [scale, active, last] = [scaleOf(points), points[state.index], points.length - 1];
  const move = (/** @type {number} */ index) => {
    if (index !== state.index) set(state, { index: Math.max(0, Math.min(last, index)) });
  };
  const indexAt = (/** @type {MouseEvent & {currentTarget: Element}} */ event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return Math.floor(((event.clientX - box.left) / box.width) * points.length);
  };
  const leave = () => set(state, { index: -1 });
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const target = { ArrowLeft: state.index - 1, ArrowRight: state.index + 1, Home: 0, End: last }[event.key];
    if (event.key === "Enter") active?.refine?.();
    if (target === undefined) return;
    event.preventDefault();
    move(target);
  };
  const dot = kind === "line" && typeof active?.value === "number" ? scale.y(active.value) : undefined;
  return h(
    "div.plot",
    {
      tabindex: 0,
      role: "slider",
      "aria-label": label,
      "aria-valuemax": last,
      "aria-valuenow": Math.max(state.index, 0),
      "aria-valuetext": active ? `${active.label}: ${active.text}` : "Use the arrow keys to read the values",
      onkeydown,
      onpointermove: (event) => move(indexAt(event)),
      onclick: (event) => points[indexAt(event)]?.refine?.(),
      onpointerleave: leave,
      onblur: leave,
    },
    h(
      "svg",
      { "aria-hidden": true },
      axes(points, scale, result),
      kind === "line" ? line(points, scale) : columns(points, scale, isFaint),
      active && marker(active, scale.x(state.index), dot),
    ),
  );
}

/** Columns with no axes, to show a distribution. @param {Point[]} points @param {(point: Point) => boolean} isFaint */
export function sparkline(points, isFaint) {
  const most = Math.max(1, ...points.map((point) => point.value ?? 0));
  const y = (/** @type {number} */ value) => 100 - (value && Math.max(3, (value / most) * 100));
  return h("svg.sparkline", { "aria-hidden": true }, columns(points, { ...scaleOf(points), y }, isFaint));
}
