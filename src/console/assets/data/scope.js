// The rows that a tile is about: a dataset, narrowed by fixed filters and by as much of the selection as reaches it.

import { send } from "../api/client.js";
import { route } from "../core/route.js";
import { useAnswer } from "./answers.js";
import { addressName, placeOf, reach, wayBetween } from "./reach.js";
import { toFilters } from "./refinement.js";
import { refinements, searchText } from "./selection.js";

/** @import {Answer, Dataset, Filter} from "../api/types.js" */
/** @import {Refinement} from "./refinement.js" */

/**
 * @typedef {object} Scope
 * @property {string} name Tells it from the page's other tiles.
 * @property {Dataset} home The page's dataset, in whose words the selection is.
 * @property {Dataset} dataset The one that is queried, with the page's time zone.
 * @property {Filter[]} filters
 * @property {string[]} ignore Attributes whose refinements do not apply.
 * @property {boolean} selects Whether the selection applies at all.
 */

/** Parameters of the address that go into a query of the page's dataset as they are. */
const OPTIONS = ["language", "deleted", "versions", "generation"];

/** @param {string} name @param {Dataset} dataset @returns {Scope} */
export const pageScope = (name, dataset) => ({ name, home: dataset, dataset, filters: [], ignore: [], selects: true });

/** @param {Scope} scope @param {string} name @param {(Filter | null | undefined)[]} filters @returns {Scope} */
export function within(scope, name, ...filters) {
  const more = filters.filter((filter) => filter !== null && filter !== undefined);
  return { ...scope, name: `${scope.name}/${name}`, filters: [...scope.filters, ...more] };
}

/**
 * The page's fixed filters come along where they can reach.
 * @param {Scope} page
 * @param {Dataset} other
 * @returns {Scope}
 */
export function onDataset(page, other) {
  const { home } = page;
  if (other.key === home.key) return page;
  const way = wayBetween(other, home);
  const filters = typeof way === "object" ? page.filters.map((filter) => ({ $has: { [way.path]: filter } })) : [];
  return { ...page, dataset: { ...other, timezone: home.timezone }, filters };
}

/** What the address calls one of the scope's attributes. @param {Scope} scope @param {string} attribute */
export const selectedAs = ({ home, dataset }, attribute) => addressName(home, { dataset, attribute });

/** @param {Scope} scope @param {string} name As the address has it. */
export function ignores(scope, name) {
  const spelt = scope.ignore.flatMap((ignored) => [ignored, selectedAs(scope, ignored)]);
  return spelt.some((ignored) => ignored.toLowerCase() === name.toLowerCase());
}

/**
 * The search reads the page's dataset, from here.
 * @param {Scope} scope
 * @returns {{search?: string, search_in?: string[]} | undefined}
 */
function searchMembers({ home, dataset }) {
  const search = searchText();
  if (!search) return {};
  if (dataset.key === home.key) return { search };
  const way = wayBetween(dataset, home);
  if (typeof way !== "object" || way.backwards) return undefined;
  const searched = home.attributes.filter((attribute) => attribute.search);
  return { search, search_in: searched.map(({ name }) => `${way.path}.${name}`) };
}

/**
 * The selection in the scope's words, and the attributes of it that are left out.
 * @param {Scope} scope @param {(refinement: Refinement) => boolean} [isLifted]
 */
export function selectionIn(scope, isLifted) {
  /** By the reverse relations that lead to them: one related row must pass all. @type {Map<string, Refinement[]>} */
  const reached = new Map();
  /** @type {Set<string>} */
  const ignored = new Set();
  /** @type {Set<string>} */
  const unreached = new Set();
  for (const refinement of scope.selects ? refinements() : []) {
    const way = reach(scope.dataset, placeOf(scope.home, refinement.attribute));
    if (ignores(scope, refinement.attribute)) ignored.add(refinement.attribute);
    else if (!way) unreached.add(refinement.attribute);
    else if (!isLifted?.(refinement)) {
      reached.set(way.through, [...(reached.get(way.through) ?? []), { ...refinement, attribute: way.attribute }]);
    }
  }
  const filters = [...reached].flatMap(([through, all]) =>
    through ? [{ $has: { [through]: { $and: toFilters(all) } } }] : toFilters(all),
  );
  return { filters, ignored, unreached, search: scope.selects ? searchMembers(scope) : {} };
}

/**
 * The members of a query that say which rows match.
 * @param {Scope} scope
 * @param {(refinement: Refinement) => boolean} [isLifted]
 */
export function matching(scope, isLifted) {
  const { home, dataset } = scope;
  const selection = selectionIn(scope, isLifted);
  /** @type {Filter[]} */
  const filters = [...scope.filters, ...selection.filters];
  const names = filters.flatMap(Object.keys).map((name) => name.toLowerCase());
  const options =
    dataset.key === home.key
      ? Object.fromEntries([...route().params].filter(([name]) => OPTIONS.includes(name)))
      : { timezone: home.timezone, fiscal_year_start: home.fiscal_year_start };
  return {
    // At the top of a query's filter these flags would ask for the rows that they hide, and under `$and` they do not.
    deleted: names.includes("_deleted") ? "include" : undefined,
    versions: names.includes("_current") ? "all" : undefined,
    ...options,
    ...selection.search,
    filter: filters.length > 0 ? { $and: filters } : undefined,
  };
}

/**
 * Asks apart from the page's batch. Numbers come as strings, so that none loses a digit.
 * @param {Dataset} dataset
 * @param {object} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export function ask(dataset, query, signal) {
  return send("POST", `datasets/${dataset.key}/query`, { limit: 0, numbers: "string", ...query }, signal);
}

/**
 * Asks about the scope's rows, and again after each swap. `read` runs with the query that was answered, so a tile
 * that waits for its next answer goes on drawing the last one whole.
 * @template T @param {Scope} scope @param {string} shape Names what `read` gives, so that no other view is handed it.
 * @param {object} members @param {(answer: Answer) => T} read
 */
export function useQuery(scope, shape, members, read) {
  return useAnswer(`${shape} of ${scope.name}`, scope.dataset, { ...matching(scope), ...members }, read);
}
