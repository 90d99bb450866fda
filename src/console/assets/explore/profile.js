// Looks at a dataset's values once per generation, to choose refinements, figures and charts with no set-up.
// It is too costly to go in each of the page's batches, so its numbers only guide choices and are never shown.

import { mayPass } from "../api/client.js";
import { resource } from "../api/resource.js";
import { stamp } from "../api/store.js";
import { roundStep } from "../chart/scale.js";
import { isCode, isNumber, isTime, labelOf, offeredAttributes, wordsOf } from "../data/attributes.js";
import { ask } from "../data/scope.js";

/** @import {Attribute, Dataset, Scalar} from "../api/types.js" */
/** @import {Option} from "../ui/controls.js" */

/**
 * @typedef {object} Traits
 * @property {number} distinct Infinite where it was not counted.
 * @property {string} min Empty where there is none.
 * @property {string} max
 * @property {boolean} ranged Whether it is refined by a range, not by a list of values.
 * @property {boolean} measure Whether adding it up may make sense.
 * @property {number} interest The higher, the sooner it is offered.
 *
 * @typedef {Attribute & Traits} Profiled
 */

/** Three metrics each stay within the 200 that a query may have. */
const PROFILED = 64;
const FEW = 24;
/** Beyond this many rows, counting every attribute's values would hold up the page. */
const COUNTED_ROWS = 5_000_000;
const SUMMED = new Set("amount total revenue sales cost spend profit quantity qty distance".split(" "));
const AVERAGED = new Set("price rate score delay duration age weight value".split(" "));

/** @param {Attribute} attribute @param {Set<string>} words */
const mentions = ({ name }, words) => wordsOf(name).some((word) => words.has(word));

/** @param {Dataset} dataset @param {Attribute} attribute @param {Record<string, Scalar>} metrics @returns {Profiled} */
function profiled(dataset, attribute, metrics) {
  const [count, min, max] = ["distinct", "min", "max"].map((fn) => metrics[`${fn}(${attribute.name})`]);
  const distinct = Number(count ?? Number.POSITIVE_INFINITY);
  const isKey = dataset.key_attributes.length === 1 && dataset.key_attributes[0] === attribute.name;
  const isNamed = mentions(attribute, SUMMED) || mentions(attribute, AVERAGED);
  const isCategory = attribute.type === "integer" && distinct <= FEW && !isNamed;
  const ranged = isTime(attribute) || (isNumber(attribute) && !isCategory);
  const measure = isNumber(attribute) && ranged && !isKey && !isCode(attribute);
  const interest = () => {
    if (attribute.derived && count === undefined && min === undefined) return 0;
    if (isKey || distinct <= 1 || (min !== undefined && min === max) || attribute.type === "text") return 0;
    if (isTime(attribute)) return 3;
    if (ranged) return measure ? 2 + Number(isNamed || attribute.type !== "integer") : 0;
    if (count !== undefined && distinct > FEW && distinct > dataset.rows / 2) return 0;
    if (isCategory) return 2.75;
    return distinct <= FEW ? 4 : distinct <= 200 ? 3 : 1;
  };
  const isOwn = !attribute.related;
  const traits = { distinct, ranged, measure: measure && isOwn, interest: interest() - (isOwn ? 0 : 1.5) };
  return { ...attribute, ...traits, min: String(min ?? ""), max: String(max ?? "") };
}

/** @param {Dataset} dataset @param {Attribute[]} attributes @param {AbortSignal} signal */
async function survey(dataset, attributes, signal) {
  const metrics = attributes.slice(0, PROFILED).flatMap((attribute) => {
    const isCounted = dataset.rows <= COUNTED_ROWS && ["string", "integer", "boolean"].includes(attribute.type);
    const functions = [isCounted && "distinct", ...(isNumber(attribute) || isTime(attribute) ? ["min", "max"] : [])];
    return functions.filter(Boolean).map((fn) => `${fn}(${attribute.name})`);
  });
  if (metrics.length === 0) return {};
  // The page is still of use without these, and its tiles will report whatever is wrong.
  const answer = await ask(dataset, { metrics }, signal).catch((error) =>
    mayPass(error) ? Promise.reject(error) : undefined,
  );
  return answer?.metrics ?? {};
}

/** The attributes, the most telling first. @param {Dataset} dataset */
export function useProfile(dataset) {
  const attributes = offeredAttributes(dataset);
  return resource(`profile ${dataset.key}`, [stamp(dataset), attributes], async (signal) => {
    // Derived attributes are asked apart, so that one that is refused does not cost the stored ones their profile.
    const { stored = [], derived = [] } = Object.groupBy(attributes, (one) => (one.derived ? "derived" : "stored"));
    const surveys = [stored, derived].map((some) => survey(dataset, some, signal));
    const metrics = Object.assign({}, ...(await Promise.all(surveys)));
    const all = attributes.map((attribute) => profiled(dataset, attribute, metrics));
    return all.toSorted((a, b) => b.interest - a.interest);
  });
}

/** The grouping that gives an attribute a few dozen groups. @param {Profiled} attribute */
export function naturalGrouping(attribute) {
  const { name, min, max } = attribute;
  if (isTime(attribute)) {
    const days = (Date.parse(max) - Date.parse(min)) / 86_400_000;
    if (days <= 3 && attribute.type === "timestamp") return `hour(${name})`;
    return `${days <= 90 ? "day" : days <= 400 ? "week" : days <= 3700 ? "month" : "year"}(${name})`;
  }
  const span = Number(max) - Number(min);
  if (!attribute.ranged || !(span > 0 && span < 1e18)) return name;
  return `bucket(${name}, ${Math.max(roundStep(span / 40), attribute.type === "integer" ? 1 : 1e-6)})`;
}

/** @param {Profiled[]} profile @returns {Option[]} */
export function groupingOptions(profile) {
  return profile.flatMap((attribute) => {
    const { name, type } = attribute;
    const label = labelOf(attribute);
    if (!isTime(attribute)) return type === "text" ? [] : [{ value: naturalGrouping(attribute), label }];
    const units = ["year", "quarter", "month", "week", "day", ...(type === "timestamp" ? ["hour"] : [])];
    return units.map((unit) => ({ value: `${unit}(${name})`, label: `${unit} of ${label}`, group: label }));
  });
}

/** What Explore shows before anything is chosen. @param {Profiled[]} profile */
export function defaults(profile) {
  const telling = profile.filter((attribute) => attribute.interest > 0);
  const measures = telling.filter((attribute) => attribute.measure);
  const categories = telling.filter((attribute) => !attribute.ranged);
  const summable = measures.filter((attribute) => mentions(attribute, SUMMED));
  const time = telling.find(isTime);
  const summed = summable.find(({ format }) => format === "money") ?? summable[0];
  const total = summed && `sum(${summed.name})`;
  const widest = categories.toSorted(
    (a, b) => Number(b.distinct <= 1000 && b.distinct) - Number(a.distinct <= 1000 && a.distinct),
  );
  const figures = [
    "count",
    total,
    ...measures.slice(0, total ? 1 : 2).map(({ name }) => `avg(${name})`),
    ...widest.map(({ name }) => `distinct(${name})`),
  ];
  const ranked = categories.find(({ distinct }) => distinct > 5) ?? categories[0];
  const grouped = [...new Set([time, ranked, ...measures, ...categories])].filter((one) => one !== undefined);
  const charts = grouped.slice(0, 2).map((attribute) => ({
    by: naturalGrouping(attribute),
    metric: (attribute === ranked && total) || "count",
  }));
  const open = [...categories.slice(0, 3), time, summed ?? measures[0]].flatMap((one) => one?.name ?? []);
  return { figures: figures.filter((one) => one !== undefined).slice(0, 4), charts, open };
}
