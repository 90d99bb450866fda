// A filter as a list of conditions that must all hold. One that the form cannot spell is shown as it is written.

import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { attributeOf, isTime, labelOf } from "../data/attributes.js";
import { PERIODS, periodsOf } from "../data/periods.js";
import { boundTo, button, iconButton, optionsOf, select } from "../ui/controls.js";
import { attributeOptions } from "./options.js";

/** @import {Dataset, Filter} from "../api/types.js" */
/** @typedef {[string, unknown]} Condition One entry of a filter. */

const OPERATORS = { eq: "is", ne: "is not", gte: "≥", gt: ">", lte: "≤", lt: "<", like: "is like" };
const SQL = "$expr";

/** @param {Filter} filter @returns {Condition[]} */
function conditionsOf(filter) {
  return Object.entries(filter).flatMap(([name, value]) =>
    name === "$and" && Array.isArray(value) ? value.flatMap(conditionsOf) : [[name, value]],
  );
}

/** An attribute's second condition goes under `$and`. @param {Condition[]} conditions @returns {Filter} */
export function filterOf(conditions) {
  const isFirst = (/** @type {Condition} */ condition) =>
    conditions.find(([name]) => name === condition[0]) === condition;
  const others = conditions.filter((condition) => !isFirst(condition)).map(([name, value]) => ({ [name]: value }));
  return { ...Object.fromEntries(conditions.filter(isFirst)), ...(others.length > 0 && { $and: others }) };
}

/** @param {Dataset} dataset @param {Condition} condition */
function inWords(dataset, [name, test]) {
  if (name.startsWith("$")) return name === SQL ? String(test) : `${name} ${JSON.stringify(test)}`;
  const label = labelOf(attributeOf(dataset, name));
  if (typeof test !== "object" || Array.isArray(test) || test === null)
    return `${label} is ${[test].flat().join(" or ")}`;
  const period = PERIODS.find(({ min, max }) => JSON.stringify(test) === JSON.stringify({ gte: min, lte: max }));
  const parts = Object.entries(test).map(
    ([operator, value]) => `${Reflect.get(OPERATORS, operator) ?? operator} ${value}`,
  );
  return `${label} ${period ? `is in: ${period.label}` : parts.join(" and ")}`;
}

/** @param {{attribute: string, operator: string, value: string}} form @returns {Condition} */
function conditionOf({ attribute, operator, value }) {
  const period = PERIODS.find(({ label }) => label === operator);
  if (period) return [attribute, { gte: period.min, lte: period.max }];
  return [attribute, attribute === SQL || operator === "eq" ? value : { [operator]: value }];
}

/** @param {Dataset} dataset @param {(condition: Condition) => void} add */
function conditionForm(dataset, add) {
  const form = local(`condition ${dataset.key}`, () => ({ attribute: "", operator: "eq", value: "" }));
  const attributes = [
    { value: "", label: "Add a condition…" },
    ...attributeOptions(dataset),
    { value: SQL, label: "One in SQL" },
  ];
  const periods = isTime(attributeOf(dataset, form.attribute)) ? periodsOf(dataset) : [];
  const operators = [...optionsOf(OPERATORS), ...periods.map(({ label }) => ({ value: label, label, group: "Is in" }))];
  const finish = () => {
    add(conditionOf(form));
    set(form, { attribute: "" });
  };
  const value = h("input", {
    "aria-label": "Value",
    placeholder: form.attribute === SQL ? "paid < amount / 2" : "",
    ...boundTo(form, "value"),
    onkeydown: (event) => event.key === "Enter" && finish(),
  });
  return [
    select("Add a condition", attributes, form.attribute, (attribute) =>
      set(form, { attribute, operator: "eq", value: "" }),
    ),
    form.attribute &&
      h(
        "div.fields",
        form.attribute !== SQL && select("Test", operators, form.operator, (operator) => set(form, { operator })),
        form.operator in OPERATORS && value,
        button("Add", finish, { "aria-label": "Add the condition" }),
      ),
  ];
}

/** @param {Dataset} dataset @param {Filter | null | undefined} filter @param {(filter: Filter) => void} change */
export function filterField(dataset, filter, change) {
  const conditions = conditionsOf(filter ?? {});
  const rows = conditions.map((condition, index) => {
    const words = inWords(dataset, condition);
    return h(
      "li",
      h("span.name", words),
      iconButton("close", `Remove the condition ${words}`, () => change(filterOf(conditions.toSpliced(index, 1)))),
    );
  });
  return h(
    "fieldset.list-field",
    h("legend", "Only rows where"),
    rows.length > 0 && h("ul", rows),
    conditionForm(dataset, (added) => change(filterOf([...conditions, added]))),
  );
}
