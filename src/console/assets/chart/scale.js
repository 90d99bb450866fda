// Where a chart's values lie. Series in different units do not share a scale.

/** @import {Attribute} from "../api/types.js" */
/** @import {ChartData, Series} from "./data.js" */
/**
 * @typedef {{from: number, to: number} | null} Span A value's two ends. In a stack it starts where the last one ended.
 */
/** @typedef {{share: (value: number) => number, ticks: number[], result: Attribute}} Scale `share` is from 0 to 100. */
/** @typedef {{series: Series, spans: Span[], scale: Scale}} Placed */

/** @param {Series} series */
function unitOf({ measure: { result } }) {
  if (result.format === "percent") return "percent";
  return result.currency ?? (result.format === "money" ? "money" : "");
}

/**
 * What is above zero and what is below are stacked apart.
 * @param {Series[]} all
 * @param {boolean} isStacked
 * @returns {Span[][]}
 */
function spansOf(all, isStacked) {
  /** @type {{above: number, below: number}[]} */
  const heights = [];
  return all.map(({ cells }) =>
    cells.map(({ value }, index) => {
      if (!isStacked) return value === null ? null : { from: 0, to: value };
      heights[index] ??= { above: 0, below: 0 };
      const side = (value ?? 0) < 0 ? "below" : "above";
      const from = heights[index][side];
      heights[index][side] += value ?? 0;
      return { from, to: heights[index][side] };
    }),
  );
}

/** The least of 1, 2 and 5 times a power of ten that is at least `least`. @param {number} least */
export function roundStep(least) {
  const power = Math.floor(Math.log10(least));
  return [1, 2, 5].map((digit) => Number(`${digit}e${power}`)).find((step) => step >= least) ?? 10 ** (power + 1);
}

/**
 * @param {number[]} values
 * @param {Attribute} result
 * @param {boolean} hasAxis Whether it ends at round numbers.
 * @returns {Scale}
 */
function scaleOf(values, result, hasAxis) {
  const least = values.reduce((a, b) => Math.min(a, b), 0);
  const most = values.reduce((a, b) => Math.max(a, b), 0);
  if (!hasAxis) return { share: (value) => ((value - least) / (most - least || 1)) * 100, ticks: [], result };
  const step = Math.max(roundStep((most - least || 1) / 5), values.every(Number.isInteger) ? 1 : 0);
  const first = Math.floor(least / step);
  const steps = Math.max(Math.ceil(most / step) - first, 1);
  return {
    share: (value) => ((value / step - first) / steps) * 100,
    ticks: Array.from({ length: steps + 1 }, (_, index) => (first + index) * step),
    result,
  };
}

/** @param {ChartData} data @returns {Placed[]} */
export function placeSeries({ series: all, totals, isStacked, isRanked }) {
  /** @type {Map<Series, Placed>} */
  const placed = new Map();
  for (const alike of Map.groupBy(all, unitOf).values()) {
    const spans = spansOf(alike, isStacked);
    const ends = spans.flat().map((span) => span?.to ?? 0);
    const wholes = isStacked && isRanked ? (totals ?? []).map(({ value }) => value ?? 0) : [];
    let scale;
    for (const [index, series] of alike.entries()) {
      scale ??= scaleOf([...ends, ...wholes], series.measure.result, !isRanked);
      placed.set(series, { series, spans: spans[index] ?? [], scale });
    }
  }
  return all.flatMap((series) => placed.get(series) ?? []);
}

/** @param {number} share */
export const percent = (share) => `${share.toFixed(3)}%`;
