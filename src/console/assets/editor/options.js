// What the editor's lists offer.

import { isCode, isNumber, isTime, labelOf, offeredAttributes } from "../data/attributes.js";
import { measureOptions } from "../data/measures.js";

/** @import {Attribute, Dataset} from "../api/types.js" */
/** @import {Option} from "../ui/controls.js" */

/** @param {Attribute} attribute */
const groupOf = ({ related, name }) => (related ? name.slice(0, name.lastIndexOf(".")) : undefined);

/** @param {Dataset} dataset @param {(attribute: Attribute) => boolean} [fits] @returns {Option[]} */
export function attributeOptions(dataset, fits = () => true) {
  return offeredAttributes(dataset, 3)
    .filter(fits)
    .map((attribute) => ({ value: attribute.name, label: labelOf(attribute), group: groupOf(attribute) }));
}

/** @param {Dataset} dataset */
export const metricOptions = (dataset) => measureOptions(dataset, offeredAttributes(dataset));

/** @param {Dataset} dataset @param {number} fiscalYearStart @returns {Option[]} */
export function byOptions(dataset, fiscalYearStart) {
  const units = [
    "year",
    "quarter",
    "month",
    "week",
    "day",
    ...(fiscalYearStart === 1 ? [] : ["fiscal_year", "fiscal_quarter"]),
  ];
  const periods = attributeOptions(dataset, isTime).flatMap(({ value, label }) =>
    units.map((unit) => ({ value: `${unit}(${value})`, label: `${unit.replace("_", " ")} of ${label}`, group: label })),
  );
  return [...attributeOptions(dataset, (attribute) => !isTime(attribute) && attribute.type !== "text"), ...periods];
}

/** One that is likely to have few values, for a new tile to start from. @param {Dataset} dataset */
export function likelyCategory(dataset) {
  const all = offeredAttributes(dataset).filter(({ name }) => !dataset.key_attributes.includes(name));
  const texts = all.filter((attribute) => attribute.type === "string");
  const fallback = all.find((attribute) => !isNumber(attribute) || isCode(attribute)) ?? dataset.attributes[0];
  return (
    (texts.find(({ name }) => /status|type|category|country|kind/i.test(name)) ?? texts[0] ?? fallback)?.name ?? ""
  );
}
