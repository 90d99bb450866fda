// How a choice made in one dataset reaches the rows of another, along their relations.

import { findDataset } from "../api/store.js";
import { named } from "./attributes.js";

/** @import {Dataset, Relation} from "../api/types.js" */
/** @typedef {{dataset: Dataset, attribute: string}} Place An attribute, as that dataset names it. */

/** @param {Dataset} dataset @returns {Relation[]} */
export const forwardLinks = ({ lookups, relations }) => [...lookups, ...relations];

/** @param {Dataset} dataset */
const reverseLinks = (dataset) => dataset.reverse_relations;

/**
 * The roles along each of the shortest ways.
 * @param {Dataset} from
 * @param {Dataset} to
 * @param {(dataset: Dataset) => Relation[]} linksOf
 */
function shortestPaths(from, to, linksOf) {
  const seen = new Set();
  let ends = [{ dataset: from, roles: /** @type {string[]} */ ([]) }];
  while (ends.length > 0) {
    const arrived = ends.filter(({ dataset }) => dataset.key === to.key);
    if (arrived.length > 0) return arrived.map(({ roles }) => roles.join("."));
    for (const { dataset } of ends) seen.add(dataset.key);
    ends = ends.flatMap(({ dataset, roles }) =>
      linksOf(dataset).flatMap((link) => {
        const next = findDataset(link.dataset);
        return next && !seen.has(next.key) ? { dataset: next, roles: [...roles, link.role] } : [];
      }),
    );
  }
  return [];
}

/**
 * The shortest way forwards, or else backwards. There is none if two are equally short.
 * @param {Dataset} from @param {Dataset} to @returns {{path: string, backwards: boolean} | "none" | "several"}
 */
export function wayBetween(from, to) {
  for (const backwards of [false, true]) {
    const [path, other] = shortestPaths(from, to, backwards ? reverseLinks : forwardLinks);
    if (other !== undefined) return "several";
    if (path !== undefined) return { path, backwards };
  }
  return "none";
}

/**
 * `invoices.suppliers.name` of lines is also `suppliers.name` of invoices, and `name` of suppliers.
 * @param {Place} place
 * @returns {Place[]}
 */
function spellings(place) {
  const { dataset, attribute } = place;
  const link = forwardLinks(dataset).find(({ role }) => attribute.startsWith(`${role}.`));
  const next = findDataset(link?.dataset);
  if (!link || !next || named(dataset.attributes, attribute)) return [place];
  return [place, ...spellings({ dataset: next, attribute: attribute.slice(link.role.length + 1) })];
}

/**
 * How a dataset's rows are tested by an attribute: by this name, within `$has` if `through` is not empty.
 * @param {Dataset} target @param {Place} place @returns {{attribute: string, through: string} | undefined}
 */
export function reach(target, place) {
  const all = spellings(place);
  const own = all.find(({ dataset }) => dataset.key === target.key);
  if (own) return { attribute: own.attribute, through: "" };
  for (const { dataset, attribute } of all) {
    const way = wayBetween(target, dataset);
    if (way === "several") return undefined;
    if (way === "none") continue;
    return way.backwards ? { attribute, through: way.path } : { attribute: `${way.path}.${attribute}`, through: "" };
  }
  return undefined;
}

/**
 * The address names an attribute as the page's dataset does, or else as `DATASET:ATTRIBUTE`.
 * @param {Dataset} home
 * @param {Place} place
 */
export function addressName(home, place) {
  const own = spellings(place).find(({ dataset }) => dataset.key === home.key);
  if (own) return own.attribute;
  const way = wayBetween(home, place.dataset);
  const isAhead = typeof way === "object" && !way.backwards;
  return isAhead ? `${way.path}.${place.attribute}` : `${place.dataset.key}:${place.attribute}`;
}

/** @param {Dataset} home @param {string} name As the address has it. @returns {Place} */
export function placeOf(home, name) {
  const [, key, attribute] = /^([\w-]+):(.+)$/s.exec(name) ?? [];
  const dataset = named(home.attributes, name) ? undefined : findDataset(key);
  return dataset && attribute ? { dataset, attribute } : { dataset: home, attribute: name };
}
