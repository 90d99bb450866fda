// Groups as a list of bars.

import { classes, h } from "../core/dom.js";
import { iconButton } from "../ui/controls.js";
import { OTHERS } from "./data.js";
import { bar, meter } from "./marks.js";
import { valuesInWords } from "./plot.js";
import { placeSeries } from "./scale.js";

/** @import {ChartData} from "./data.js" */
/** @import {Actions} from "./plot.js" */
/** @import {Placed} from "./scale.js" */

/** @param {Placed} placed @param {number} index */
function barOf({ series, spans, scale }, index) {
  const span = spans[index];
  return span && bar(scale.share(span.from), scale.share(span.to), series.colour);
}

/**
 * One bar and its total for a stack, and otherwise one for each series.
 * @param {ChartData} data
 * @param {Placed[]} all
 * @param {number} index
 */
function barsAndNumbers({ groups, totals, isStacked }, all, index) {
  const whole = totals?.[index];
  const scale = all[0]?.scale;
  const number = (/** @type {string | undefined} */ text) => h("span.number", text);
  if (whole && groups[index] === OTHERS && !isStacked) return [meter(null), number(whole.text)];
  if (!isStacked) return all.map((placed) => [meter(barOf(placed, index)), number(placed.series.cells[index]?.text)]);
  // What shows of this bar is the series that were left out.
  const rest = whole && scale && bar(scale.share(0), scale.share(whole.value ?? 0), "series-rest");
  const texts = whole ? [whole.text] : all.map(({ series }) => series.cells[index]?.text);
  return [meter([rest, all.map((placed) => barOf(placed, index))]), number(texts.join(" + "))];
}

/** @param {ChartData} data @param {Actions} actions */
export function ranking(data, { choose, showRows, isFaint }) {
  const all = placeSeries(data);
  const items = data.groups.map((group, index) => {
    const props = {
      type: "button",
      class: classes(isFaint(index) && "faint", group === OTHERS && "others"),
      title: all.length > 1 && group !== OTHERS ? valuesInWords(data, index) : undefined,
      disabled: !group.refinements,
      onclick: () => choose(index),
    };
    return h(
      "div.ranked",
      { key: group === OTHERS ? "others" : `key ${group.key}` },
      h("button.rank", props, h("span.name", { title: group.label }, group.label), barsAndNumbers(data, all, index)),
      showRows && group.refinements && iconButton("rows", `Rows of ${group.label}`, () => showRows(index)),
    );
  });
  return h("div.ranking", items);
}
