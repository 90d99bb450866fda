// The shapes of a plot. Positions are percentages, so nothing is measured.

import { h } from "../core/dom.js";
import { abbreviated } from "../data/values.js";
import { percent } from "./scale.js";

/** @import {Child} from "../core/dom.js" */
/** @import {Group} from "../data/groups.js" */
/** @import {Placed, Scale} from "./scale.js" */

/** The middle of a group's place. @param {number} index @param {number} count */
export const middleOf = (index, count) => ((index + 0.5) / count) * 100;

/** @param {Placed} placed @param {"none" | "wash" | "solid"} fill */
export function line({ series, spans, scale }, fill) {
  /** Stretches of groups that have values. @type {{top: number[], base: number[]}[][]} */
  const runs = [[]];
  for (const [index, span] of spans.entries()) {
    const x = middleOf(index, spans.length);
    if (span) runs.at(-1)?.push({ top: [x, 100 - scale.share(span.to)], base: [x, 100 - scale.share(span.from)] });
    else runs.push([]);
  }
  const shapes = runs
    .filter((run) => run.length > 0)
    .map((run) => {
      const tops = run.map(({ top }) => top);
      const bases = run.map(({ base }) => base).reverse();
      return [
        fill !== "none" && h("path.area", { class: fill, d: `M${[...tops, ...bases].join("L")}` }),
        h("path.line", { class: run.length === 1 && "lone", d: `M${tops[0]}L${tops.join("L")}` }),
      ];
    });
  return h("svg", { class: series.colour, viewBox: "0 0 100 100", preserveAspectRatio: "none" }, shapes);
}

/**
 * @param {Placed} placed
 * @param {{lane: number, lanes: number}} side Its place beside the other series.
 * @param {(index: number) => boolean} isFaint
 */
export function columns({ series, spans, scale }, { lane, lanes }, isFaint) {
  const width = Math.min(14, 76 / spans.length / lanes);
  const rects = spans.map((span, index) => {
    if (!span || span.from === span.to) return null;
    const from = scale.share(span.from);
    const to = scale.share(span.to);
    const height = Math.max(Math.abs(to - from), 0.6);
    return h("rect.column", {
      class: isFaint(index) && "faint",
      x: percent(middleOf(index, spans.length) + (lane - lanes / 2) * width),
      y: percent(to > from ? 100 - from - height : 100 - from),
      width: percent(width),
      height: percent(height),
      rx: 1.5,
    });
  });
  return h("g", { class: series.colour }, rects);
}

/** The first scale is at the left, and a second at the right. @param {Scale[]} scales */
export function valueAxes([left, right]) {
  const y = (/** @type {Scale} */ scale, /** @type {number} */ tick) => percent(100 - scale.share(tick));
  return [
    left?.ticks.map((tick) => [
      h("line.rule", { class: tick === 0 && "zero", x2: "100%", y1: y(left, tick), y2: y(left, tick) }),
      h("text.y", { x: -8, y: y(left, tick), dy: 4 }, abbreviated(left.result, tick)),
    ]),
    right?.ticks.map((tick) =>
      h("text", { x: "100%", dx: 8, y: y(right, tick), dy: 4 }, abbreviated(right.result, tick)),
    ),
  ];
}

/** Every other name is left out in a narrow tile. @param {Group[]} groups */
export function groupAxis(groups) {
  const longest = groups.reduce((most, { tick }) => Math.max(most, tick.length), 0);
  const every = Math.ceil(groups.length / (longest <= 3 ? 12 : longest <= 8 ? 6 : 4));
  const labelled = groups.flatMap(({ tick }, index) => (index % every === 0 ? [{ tick, index }] : []));
  const letters = labelled.reduce((sum, { tick }) => sum + tick.length, 0);
  return labelled.map(({ tick, index }, order) => {
    const props = {
      class: order % 2 === 1 && letters > 34 && "minor",
      x: percent(middleOf(index, groups.length)),
      y: "100%",
      dy: 18,
    };
    return h("text.x", props, tick.length > 16 ? `${tick.slice(0, 15)}…` : tick);
  });
}

/** A bar between two percentages of its track. @param {number} from @param {number} to @param {string} [colour] */
export function bar(from, to, colour) {
  return h("rect", {
    class: colour,
    x: percent(Math.min(from, to)),
    width: percent(Math.abs(to - from)),
    height: "100%",
    rx: 2,
  });
}

/** @param {Child} bars */
export const meter = (bars) => h("svg.meter", { "aria-hidden": true }, bars);
