// The attributes that a dataset has or reaches, and what they are like.

import { findDataset } from "../api/store.js";

/** @import {Attribute, Dataset, Defined} from "../api/types.js" */
/** @typedef {{role: string, other: Dataset | undefined, attributes: Attribute[]}} Link A lookup or a relation. */

/** The computed attributes or measures that a query can use. @param {Defined[]} definitions @returns {Attribute[]} */
export function usable(definitions) {
  return definitions.flatMap(({ type, error, ...rest }) =>
    type && !error ? [{ ...rest, type, multi: false, search: false, derived: true }] : [],
  );
}

/** A stored attribute hides a computed one of its name. @param {Dataset | undefined} dataset */
function computedOf(dataset) {
  if (dataset?.state !== "live") return [];
  return usable(dataset.computed).filter(({ name }) => !dataset.attributes.some((stored) => stored.name === name));
}

/** @param {Dataset} dataset @returns {Link[]} */
function linksOf(dataset) {
  const lookups = dataset.lookups.map(({ role, dataset: key, attributes }) => {
    const other = findDataset(key);
    return { role, other, attributes: [...attributes, ...computedOf(other)] };
  });
  const relations = dataset.relations.map(({ role, dataset: key }) => {
    const other = findDataset(key);
    const stored = other?.state === "live" ? other.attributes.map((one) => ({ ...one, derived: true })) : [];
    return { role, other, attributes: [...stored, ...computedOf(other)] };
  });
  return [...lookups, ...relations];
}

/** "Supplier city" already tells that it is of `suppliers`. @param {string} label @param {string} role */
const mentions = (label, role) => wordsOf(label).some((word) => [word, `${word}s`].includes(role.toLowerCase()));

/**
 * Another dataset's attribute, as it is named from here.
 * @param {string} role
 * @param {Attribute} attribute
 * @returns {Attribute}
 */
function through(role, attribute) {
  const { name, label, currency_attribute } = attribute;
  return {
    ...attribute,
    name: `${role}.${name}`,
    label: label && (attribute.related || mentions(label, role) ? label : `${label} (${role})`),
    currency_attribute: currency_attribute && `${role}.${currency_attribute}`,
    related: true,
  };
}

/**
 * A dataset's own attributes, then those that are one lookup or relation away.
 * @param {Dataset} dataset
 * @returns {Attribute[]}
 */
function nearAttributes(dataset) {
  const reached = linksOf(dataset).flatMap(({ role, attributes }) => attributes.map((one) => through(role, one)));
  return [...dataset.attributes, ...computedOf(dataset), ...reached];
}

/**
 * Those that are up to `steps` links away. No way leads back to a dataset that it has passed.
 * @param {Dataset} dataset
 * @param {number} steps
 * @param {Dataset[]} passed
 * @returns {Attribute[]}
 */
function attributesWithin(dataset, steps, passed) {
  const further = linksOf(dataset).flatMap(({ role, other }) => {
    if (steps <= 1 || !other || [dataset, ...passed].some(({ key }) => key === other.key)) return [];
    const beyond = attributesWithin(other, steps - 1, [...passed, dataset]).filter(({ related }) => related);
    return beyond.map((attribute) => through(role, attribute));
  });
  return [...nearAttributes(dataset), ...further];
}

/** The attributes to choose from. @param {Dataset} dataset @returns {Attribute[]} */
export function offeredAttributes(dataset, steps = 1) {
  return attributesWithin(dataset, steps, [])
    .filter(isListed)
    .map((attribute) => ({ ...attribute, timezone: dataset.timezone }));
}

/** Finds a name as the server does. @param {Attribute[]} all @param {string} name */
export const named = (all, name) =>
  all.find((one) => one.name === name) ?? all.find((one) => one.name.toLowerCase() === name.toLowerCase());

/**
 * An attribute, listed or not, at the end of any number of links.
 * @param {Dataset} dataset
 * @param {string} name
 * @returns {Attribute | undefined}
 */
export function findAttribute(dataset, name) {
  const near = named(nearAttributes(dataset), name);
  if (near) return near;
  const link = linksOf(dataset).find(({ role }) => name.startsWith(`${role}.`));
  const far = link?.other && findAttribute(link.other, name.slice(link.role.length + 1));
  return link && far && through(link.role, far);
}

/** One that is not known is taken for a string. @param {Dataset} dataset @param {string} name @returns {Attribute} */
export function attributeOf(dataset, name) {
  const found = findAttribute(dataset, name) ?? { name, type: "string", multi: false, search: false };
  return { ...found, timezone: dataset.timezone };
}

/** Those of its own rows, stored or computed. @param {Dataset} dataset */
export const ownAttributes = (dataset) => offeredAttributes(dataset).filter(({ related }) => !related);

/** The one by which people know a row: a supplier's name, or an invoice's number. @param {Dataset} dataset */
export function namingAttribute(dataset) {
  const texts = dataset.attributes.filter(
    (one) => one.type === "string" && !one.multi && isListed(one) && one.name !== "_source",
  );
  return texts.find(({ name }) => /name|title|number/i.test(name));
}

/** @param {Attribute} attribute */
export const labelOf = ({ label, name }) => label || name;

/** @param {Attribute} attribute */
export const isListed = ({ listed }) => listed !== false;

/** Whether the dataset's own rows hold it. @param {Attribute} attribute */
export const isStored = ({ derived, related }) => !derived && !related;

/** @param {Attribute} attribute */
export const isNumber = ({ type }) => type === "integer" || type === "float" || type.startsWith("decimal");

/** @param {Attribute} attribute */
export const isTime = ({ type }) => type === "date" || type === "timestamp";

/** Whether its values have an order of their own, as numbers and months do. @param {Attribute} attribute */
export const hasOrder = (attribute) => isNumber(attribute) || isTime(attribute) || attribute.values !== undefined;

/** The words of a name, in lower case. @param {string} name */
export function wordsOf(name) {
  const spaced = name.replace(/([a-z])([A-Z])/g, "$1 $2");
  return spaced.toLowerCase().split(/[^\p{L}\p{N}]+/u);
}

const CODE_WORDS = new Set(["id", "sk", "key", "code", "no", "num", "number", "year", "zip"]);

/**
 * Whether a number names something rather than measuring it. With no format, its name decides.
 * @param {Attribute} attribute
 */
export function isCode({ format, type, name }) {
  return format ? format === "code" : type === "integer" && CODE_WORDS.has(wordsOf(name).at(-1) ?? "");
}
