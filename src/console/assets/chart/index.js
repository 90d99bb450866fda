// A chart: metrics by a grouping, which a click refines by or leads down through.

import { h } from "../core/dom.js";
import { groupingOf, levelsOf, measuresOf } from "../data/measures.js";
import { ignores, matching, selectedAs, useQuery } from "../data/scope.js";
import { chosen, refine } from "../data/selection.js";
import { awaited, nothing } from "../ui/feedback.js";
import { chooseGroup } from "./choosing.js";
import { chartData, chartGroups, OTHERS } from "./data.js";
import { Drill } from "./drill.js";
import { plot } from "./plot.js";
import { ranking } from "./ranking.js";

/** @import {Scalar, Tile} from "../api/types.js" */
/** @import {Group} from "../data/groups.js" */
/** @import {Grouping} from "../data/measures.js" */
/** @import {Refinement} from "../data/refinement.js" */
/** @import {Scope} from "../data/scope.js" */
/** @import {Chart, ChartData} from "./data.js" */

/** As in a facet, choosing one value leaves the others in sight. @param {Scope} scope @param {Chart} chart */
function useChartData(scope, chart) {
  const name = selectedAs(scope, chart.grouping.attribute.name);
  const rows = matching(scope, ({ test, attribute }) => !chart.grouping.fn && test === "is" && attribute === name);
  /** @param {string} shape @param {Scalar[]} [keys] */
  const use = (shape, keys) =>
    useQuery(scope, shape, { ...rows, groups: chartGroups(chart, keys) }, (answer) => chartData(chart, answer));
  const first = use("chart");
  // Among very many groups, the cells of those that are shown can be asked for only once it is known which they are.
  const lacking = first.value?.lackingCells;
  return lacking ? use("chart's cells", lacking) : first;
}

/** @param {Scope} scope @param {ChartData} data */
function legend(scope, { series, division }) {
  if (series.length < 2 && !division) return null;
  const groups = series.flatMap(({ group }) => group ?? []);
  const entries = series.map(({ label, colour, group }) => {
    const content = [h("span.swatch", { class: colour }), label];
    if (!division || !group?.refinements) return h("span", content);
    const onclick = () => refine((params) => chooseGroup(params, scope, division.attribute, group, groups));
    return h("button", { type: "button", onclick }, content);
  });
  return h("div.legend", entries);
}

/** @param {Scope} scope @param {Grouping} grouping @param {Group | undefined} group */
function isLeftOut(scope, { fn, attribute }, group) {
  const name = selectedAs(scope, attribute.name);
  const selected = fn || ignores(scope, name) ? [] : chosen("is", name);
  return selected.length > 0 && (group === OTHERS || !selected.includes(group?.refinements?.[0]?.value ?? null));
}

/**
 * @param {Scope} scope @param {Omit<Tile, "type">} tile
 * @param {{id: string, showRows?: (within: Refinement[]) => void}} place `id` names the chart in the address.
 */
export function chartView(scope, tile, { id, showRows }) {
  const { dataset } = scope;
  const drill = new Drill(scope, levelsOf(dataset, tile), `drill.${id}`);
  const grouping = drill.levels[drill.trail.length];
  if (!grouping) return nothing("Choose what to group by.");
  const division = tile.series ? groupingOf(dataset, tile.series) : undefined;
  // A sort names the first level's columns.
  const options = drill.trail.length > 0 ? { ...tile, sort: undefined } : tile;
  const state = useChartData(scope, { grouping, division, measures: measuresOf(dataset, tile), options });
  const content = awaited(state, (data) => {
    const { groups } = data;
    if (groups.length === 0) return nothing("Nothing to chart.");
    const choose = (/** @type {number} */ index) => {
      const group = groups[index];
      if (!group?.refinements) return;
      refine((params) => {
        chooseGroup(params, scope, data.grouping.attribute, group, groups);
        if (data.grouping.column === grouping.column) drill.enter(params, group);
      });
    };
    const rowsOf = (/** @type {number} */ index) => groups[index]?.refinements && showRows?.(groups[index].refinements);
    const actions = {
      choose,
      showRows: showRows && rowsOf,
      isFaint: (/** @type {number} */ index) => isLeftOut(scope, data.grouping, groups[index]),
    };
    return [
      legend(scope, data),
      data.isRanked ? ranking(data, actions) : plot(scope.name, data, actions),
      data.note && h("p.footnote", data.note),
    ];
  });
  return [drill.breadcrumbs(), content];
}
