// Refines a number or a time by its two ends, or a time by a named period.

import { Debouncer, local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { newGesture } from "../core/route.js";
import { localTime } from "../core/zone.js";
import { button, closeMenus, select } from "../ui/controls.js";
import { isTime, labelOf } from "./attributes.js";
import { chosenPeriod, periodsOf } from "./periods.js";
import { isBound } from "./refinement.js";
import { chosen, refinements, setBound, setRange, toggleValue } from "./selection.js";

/** @import {Attribute, Dataset, Scalar} from "../api/types.js" */

const PAUSE_MS = 500;

/**
 * What the field shows of the address. A relative time is no date.
 * @param {Attribute} attribute
 * @param {"min" | "max"} end
 */
function boundText(attribute, end) {
  const value = chosen(end, attribute.name).at(-1) ?? "";
  if (!isTime(attribute)) return value;
  return /^\d{4}-\d\d-\d\d/.exec(localTime(value, attribute.timezone))?.[0] ?? "";
}

/**
 * All that is typed during one visit to the field is one step in the history.
 * @param {Attribute} attribute
 * @param {"min" | "max"} end
 * @param {Scalar} [extreme]
 */
function boundInput(attribute, end, extreme) {
  const applied = boundText(attribute, end);
  const field = local(`${end} ${attribute.name}`, () => ({
    applied,
    text: applied,
    gesture: newGesture(),
    typing: new Debouncer(),
  }));
  if (field.applied !== applied) Object.assign(field, { applied, text: applied });
  const apply = (/** @type {HTMLInputElement} */ input) => {
    field.typing.cancel();
    // A date is valid at each digit of its year.
    const isUnfinished = !input.validity.valid || (isTime(attribute) && input.value.startsWith("0"));
    if (input.isConnected && !isUnfinished && field.text !== field.applied)
      setBound(attribute.name, end, field.text, { gesture: field.gesture });
  };
  const finish = (/** @type {Event} */ { currentTarget }) => {
    apply(/** @type {HTMLInputElement} */ (currentTarget));
    field.gesture = newGesture();
  };
  const kind = isTime(attribute)
    ? { type: "date", max: "9999-12-31", class: !field.text && "unset" }
    : { type: "number", step: "any", placeholder: extreme ?? end };
  return h("input", {
    ...kind,
    "aria-label": `${labelOf(attribute)} ${end === "min" ? "from" : "to"}`,
    value: field.text,
    oninput: ({ currentTarget }) => {
      set(field, { text: currentTarget.value });
      field.typing.later(() => apply(currentTarget), PAUSE_MS);
    },
    onkeydown: (event) => event.key === "Enter" && finish(event),
    onblur: finish,
  });
}

/** @param {Attribute} attribute @param {(Scalar | undefined)[]} [extremes] */
export function boundInputs(attribute, [least, most] = []) {
  return h("div.bounds", boundInput(attribute, "min", least), boundInput(attribute, "max", most));
}

/** Keeps or excludes the rows that have no value, which no range holds. @param {Attribute} attribute */
export function emptyChoice(attribute) {
  const { name } = attribute;
  const current = refinements(name).find(({ value }) => value === null)?.test ?? "";
  const options = [
    { value: "", label: "With or without a value" },
    { value: "not", label: "Only with a value" },
    { value: "is", label: "Only with no value" },
  ];
  const choose = (/** @type {string} */ test) => toggleValue((test || current) === "is" ? "is" : "not", name, null);
  return select(`Empty ${labelOf(attribute)}`, options, current, choose);
}

/** "Last month", or what else the range is. @param {Attribute} attribute */
export function periodName({ name }) {
  return chosenPeriod(name)?.label ?? (refinements(name).some(isBound) ? "Custom" : "Any time");
}

/** @param {Dataset} dataset */
const choicesOf = (dataset) => [{ label: "Any time", min: "", max: "" }, ...periodsOf(dataset)];

/** @param {Dataset} dataset @param {Attribute} attribute */
export function periodSelect(dataset, attribute) {
  const periods = choicesOf(dataset);
  const choose = (/** @type {string} */ chosenLabel) =>
    setRange(attribute.name, periods.find(({ label }) => label === chosenLabel) ?? {});
  const options = periods.map(({ label }) => ({ value: label, label }));
  return select(`Period of ${labelOf(attribute)}`, options, periodName(attribute), choose);
}

/** For a menu, which a choice closes. @param {Dataset} dataset @param {Attribute} attribute */
export function periodButtons(dataset, attribute) {
  const buttons = choicesOf(dataset).map((period) => {
    const choose = () => {
      closeMenus();
      setRange(attribute.name, period);
    };
    return button(period.label, choose, {
      class: "quiet small",
      "aria-pressed": period.label === periodName(attribute),
    });
  });
  return h("div.periods", buttons);
}
