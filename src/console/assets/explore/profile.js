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

/**
 * What the survey found of one attribute. Each is absent where it was not asked for, or was refused.
 * @typedef {{count?: Scalar, min?: Scalar, max?: Scalar}} Surveyed
 */

/** Whether its name is that of a quantity. @param {Attribute} attribute */
const soundsMeasured = (attribute) => mentions(attribute, SUMMED) || mentions(attribute, AVERAGED);

/** @param {Dataset} dataset @param {Attribute} attribute */
const isWholeKey = ({ key_attributes }, { name }) => key_attributes.length === 1 && key_attributes[0] === name;

/**
 * From 0, for an attribute that tells nothing, to 4, for a short list of names.
 * @param {Dataset} dataset @param {Attribute} attribute @param {Surveyed} surveyed
 * @param {Pick<Traits, "distinct" | "ranged" | "measure">} traits
 */
function interestOf(dataset, attribute, { count, min, max }, { distinct, ranged, measure }) {
  const isUnsurveyed = count === undefined && min === undefined;
  if (attribute.derived && isUnsurveyed) return 0;
  const isConstant = distinct <= 1 || (min !== undefined && min === max);
  if (isWholeKey(dataset, attribute) || isConstant || attribute.type === "text") return 0;
  if (isTime(attribute)) return 3;
  if (ranged) {
    if (!measure) return 0;
    return soundsMeasured(attribute) || attribute.type !== "integer" ? 3 : 2;
  }
  const isNearlyUnique = count !== undefined && distinct > FEW && distinct > dataset.rows / 2;
  if (isNearlyUnique) return 0;
  // A number that is not ranged has few values, and stands for a category.
  if (isNumber(attribute)) return 2.75;
  if (distinct <= FEW) return 4;
  return distinct <= 200 ? 3 : 1;
}

/** @param {Dataset} dataset @param {Attribute} attribute @param {Record<string, Scalar>} metrics @returns {Profiled} */
function profiled(dataset, attribute, metrics) {
  const { name } = attribute;
  const surveyed = { count: metrics[`distinct(${name})`], min: metrics[`min(${name})`], max: metrics[`max(${name})`] };
  const distinct = Number(surveyed.count ?? Number.POSITIVE_INFINITY);
  const isCategory = attribute.type === "integer" && distinct <= FEW && !soundsMeasured(attribute);
  const ranged = isTime(attribute) || (isNumber(attribute) && !isCategory);
  const measure = isNumber(attribute) && ranged && !isWholeKey(dataset, attribute) && !isCode(attribute);
  const interest = interestOf(dataset, attribute, surveyed, { distinct, ranged, measure });
  return {
    ...attribute,
    distinct,
    ranged,
    measure: measure && !attribute.related,
    interest: attribute.related ? interest - 1.5 : interest,
    min: String(surveyed.min ?? ""),
    max: String(surveyed.max ?? ""),
  };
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
    if (days <= 90) return `day(${name})`;
    if (days <= 400) return `week(${name})`;
    if (days <= 3700) return `month(${name})`;
    return `year(${name})`;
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
  const breadth = (/** @type {Profiled} */ { distinct }) => (distinct <= 1000 ? distinct : 0);
  const widest = categories.toSorted((a, b) => breadth(b) - breadth(a));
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
