// One metric alone, with its change against an earlier period and a warning.

import { classes, h } from "../core/dom.js";
import { awaited } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { attributeOf, labelOf } from "./attributes.js";
import { asAnswered, askedMetrics, earlier, measured, measureOf, metricColumn, toNumber } from "./measures.js";
import { matching, useQuery } from "./scope.js";
import { criterion, figure } from "./values.js";

/** @import {Answer, Filter, Tile} from "../api/types.js" */
/** @import {Measure} from "./measures.js" */
/** @import {Scope} from "./scope.js" */
/** @typedef {Pick<Tile, "metric" | "compare" | "warn_above" | "warn_below">} Figure */

const TENTHS = { name: "", type: "float", multi: false, search: false, decimals: 1 };

/**
 * Whether it has an entry for the attribute that every row must pass.
 * @param {Filter} filter
 * @param {string} attribute
 * @returns {boolean}
 */
function restricts(filter, attribute) {
  const isNamed = Object.keys(filter).some((name) => name.toLowerCase() === attribute.toLowerCase());
  return isNamed || (Array.isArray(filter.$and) && filter.$and.some((part) => restricts(part, attribute)));
}

/** @param {Measure[]} measures @param {Answer} answer */
function readFigures(measures, { metrics, columns }) {
  return asAnswered(measures, columns.metrics).map((measure, index) => {
    const value = metrics[metricColumn(index)];
    return { measure, number: toNumber(value), text: measured(measure, value) };
  });
}

/** A percentage changes by points, and anything else by its growth. @param {ReturnType<typeof readFigures>} figures */
function changeInWords([previous, change, growth]) {
  const size = (/** @type {number} */ share) => figure(TENTHS, String(Math.abs(share) * 100));
  if (!change?.number) return change?.number === 0 ? "No change" : "";
  if (previous?.measure.result.format === "percent") return `${size(change.number)} points`;
  return growth?.number ? `${size(growth.number)}%` : change.text.replace("-", "");
}

/** Only a warning on one side says which way is bad. @param {number} direction -1, 0 or 1. @param {Figure} tile */
function toneOf(direction, { warn_above, warn_below }) {
  const warnsAbove = toNumber(warn_above) !== null;
  const warnsBelow = toNumber(warn_below) !== null;
  if (direction === 0 || warnsAbove === warnsBelow) return "";
  const badDirection = warnsAbove ? 1 : -1;
  return direction === badDirection ? "bad" : "good";
}

/**
 * It is asked apart, so that a selection which cannot be moved back does not cost the figure.
 * @param {Scope} scope
 * @param {Figure} tile
 */
function comparison(scope, tile) {
  const { metric, compare } = tile;
  if (!compare) return null;
  if (!restricts(matching(scope).filter ?? {}, compare.time)) {
    return h("p.figure-note", `Choose a range of ${labelOf(attributeOf(scope.dataset, compare.time))} to compare`);
  }
  const measures = ["previous", "change", "growth"].map((show) =>
    measureOf(scope.dataset, { of: metric ?? "count", show, ...compare }),
  );
  const {
    value: figures,
    error,
    loading,
  } = useQuery(scope, "comparison", { metrics: askedMetrics(measures) }, (answer) => readFigures(measures, answer));
  if (!figures) return h("p.figure-note", { "aria-busy": loading }, error && `No comparison: ${error.message}`);
  const [previous, change] = figures;
  const direction = Math.sign(change?.number ?? 0);
  const tone = toneOf(direction, tile);
  const arrow =
    direction !== 0 &&
    h("span", { role: "img", "aria-label": direction > 0 ? "Up" : "Down" }, icon(direction > 0 ? "up" : "down"));
  const words = changeInWords(figures);
  const before = previous?.number === null ? "Nothing" : `${words ? "on " : ""}${previous?.text}`;
  return h(
    "p.figure-note",
    { "aria-busy": loading },
    words && h("span.change", { class: tone }, arrow, words),
    ` ${before} ${earlier(compare.period)}`,
  );
}

/** @param {Figure} tile @param {Measure} measure @param {number | null} number */
function warningOf({ warn_above, warn_below }, { result }, number) {
  if (number === null) return "";
  const above = toNumber(warn_above);
  const below = toNumber(warn_below);
  if (above !== null && number > above) return `Above ${criterion(result, String(above))}`;
  if (below !== null && number < below) return `Below ${criterion(result, String(below))}`;
  return "";
}

/** @param {Scope} scope @param {Figure} tile @param {() => void} [showRows] */
export function figureView(scope, tile, showRows) {
  const measures = [measureOf(scope.dataset, tile.metric ?? "count")];
  const state = useQuery(scope, "figure", { metrics: askedMetrics(measures) }, (answer) =>
    readFigures(measures, answer),
  );
  const compared = comparison(scope, tile);
  return awaited(state, (figures) =>
    figures.map(({ measure, number, text }) => {
      const warning = warningOf(tile, measure, number);
      const content = showRows
        ? h("button", { type: "button", title: "Show its rows", onclick: () => showRows() }, text)
        : text;
      return [
        h("strong.figure-value", { class: classes(text.length > 13 && "long", warning && "warned") }, content),
        warning && h("p.figure-note", h("span.change.bad", icon("alert"), warning)),
        compared,
      ];
    }),
  );
}
