// Where a row leads: to its own page here, and to its page in another system.

import { h } from "../core/dom.js";
import { editedHref, parsedParam, route } from "../core/route.js";
import { icon } from "../ui/icons.js";
import { attributeOf } from "./attributes.js";

/** @import {Dataset, Row} from "../api/types.js" */

const PLACEHOLDER = /\{([^}]+)\}/g;

/** @param {string | null | undefined} link */
const namesIn = (link) => [...(link ?? "").matchAll(PLACEHOLDER)].map(([, name = ""]) => name);

/** What must be selected for a row's links. @param {Dataset} dataset @param {string | null} [link] */
export const linkedAttributes = (dataset, link) => [
  ...dataset.key_attributes,
  ...namesIn(link).map((name) => attributeOf(dataset, name).name),
];

/**
 * A row that lacks one of the values has no page there.
 * @param {Dataset} dataset
 * @param {string | null | undefined} link
 * @param {Row} row
 */
export function outsideAddress(dataset, link, row) {
  const value = (/** @type {string} */ name) => row[attributeOf(dataset, name).name] ?? null;
  if (!link || !/^https?:\/\//i.test(link) || namesIn(link).some((name) => value(name) === null)) return undefined;
  return link.replace(PLACEHOLDER, (_, name) => encodeURIComponent(String(value(name))));
}

export const OUTSIDE = { target: "_blank", rel: "noopener noreferrer" };

/** @param {Dataset} dataset @param {Row} row */
export function recordHref(dataset, row) {
  const key = JSON.stringify([dataset.key, ...dataset.key_attributes.map((name) => row[name])]);
  return editedHref((params) => params.set("row", key));
}

/** The dataset and the key of the row that the address names. */
export function openedRecord() {
  const parsed = parsedParam(route().params.get("row"));
  return Array.isArray(parsed) ? { dataset: String(parsed[0]), key: parsed.slice(1) } : undefined;
}

/** @param {Dataset} dataset @param {string | null} [link] */
export function rowLinks(dataset, link) {
  const hasKey = dataset.key_attributes.length > 0;
  if (!hasKey && !link) return undefined;
  return (/** @type {Row} */ row) => {
    const name = dataset.key_attributes.map((attribute) => row[attribute]).join(", ");
    const outside = outsideAddress(dataset, link, row);
    const labelled = (/** @type {string} */ label) => ({ "aria-label": label, title: label });
    return [
      hasKey && h("a.icon-button", { href: recordHref(dataset, row), ...labelled(`Open row ${name}`) }, icon("open")),
      outside &&
        h(
          "a.icon-button",
          { href: outside, ...OUTSIDE, ...labelled(`Follow the link of row ${name}`) },
          icon("outside"),
        ),
    ];
  };
}
