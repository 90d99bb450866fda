// A dataset's attributes, computed attributes and measures, and a form that writes one into its file.

import { readMembers, writeFile } from "../api/config.js";
import { set } from "../core/app.js";
import { h } from "../core/dom.js";
import { boundTo, button, field, iconButton, optionsOf, select } from "../ui/controls.js";
import { confirm, openDialog } from "../ui/dialog.js";
import { nothing } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card, paged, table } from "../ui/layout.js";
import { attempt, toast } from "../ui/toast.js";

/** @import {Attribute, Dataset, Defined} from "../api/types.js" */
/** @import {Column} from "../ui/layout.js" */
/** @typedef {"attributes" | "computed" | "measures"} Section */

const SECTIONS = {
  attributes: { noun: "attribute", short: "type", example: "" },
  computed: { noun: "computed attribute", short: "expr", example: "quantity * unit_price" },
  measures: { noun: "measure", short: "expr", example: "sum(quantity * unit_price)" },
};
const FORMATS = { "": "As its type", number: "Number", money: "Money", percent: "Percent", code: "Code" };

/**
 * The entry as it is in the file now, in its long form.
 * @param {Dataset} dataset
 * @param {Section} section
 * @param {string} name
 */
async function readEntry(dataset, section, name) {
  const file = /** @type {const} */ ({ kind: "datasets", key: dataset.key });
  const { members, version } = await readMembers(file);
  const entries = members[section] ?? {};
  const written = Object.keys(entries).find((one) => one.toLowerCase() === name.toLowerCase()) ?? name;
  const entry =
    typeof entries[written] === "string" ? { [SECTIONS[section].short]: entries[written] } : (entries[written] ?? {});
  /** @param {string} newName @param {object | undefined} changed */
  const write = async (newName, changed) => {
    if (!name && Object.hasOwn(entries, newName))
      throw new Error(`There is a ${SECTIONS[section].noun} named ${newName} already.`);
    const { warnings } = await writeFile(
      file,
      { ...members, [section]: { ...entries, [written || newName]: changed } },
      version,
    );
    for (const warning of warnings) toast(warning, "warn");
  };
  return { entry, write };
}

/**
 * Resolves to whether it was saved.
 * @param {Dataset} dataset
 * @param {Section} section
 * @param {string} [name] Empty for a new one.
 * @param {(name: string) => void} [saved]
 */
export async function editEntry(dataset, section, name = "", saved = undefined) {
  const { entry, write } = await readEntry(dataset, section, name);
  const { noun, example } = SECTIONS[section];
  const form = { name, expr: "", label: "", format: "", currency: "", decimals: "", ...entry };
  // A currency alone makes it money.
  if (!form.format && (entry?.currency || entry?.currency_attribute)) form.format = "money";
  const formats = optionsOf(FORMATS);
  const names = dataset.attributes.map((attribute) => attribute.name).join(", ");
  return openDialog({
    title: name ? `Change the ${noun} ${name}` : `Add a ${noun} to ${dataset.key}`,
    action: "Save",
    body: () => [
      !name &&
        field(
          "Name",
          h("input", { required: true, ...boundTo(form, "name") }),
          "Queries and other expressions call it by this.",
        ),
      example &&
        field(
          "Expression",
          h("textarea.code", {
            required: true,
            rows: 3,
            spellcheck: false,
            placeholder: example,
            ...boundTo(form, "expr"),
          }),
          `In SQL, over ${names}.`,
        ),
      field("Label", h("input", boundTo(form, "label"))),
      h(
        "div.fields",
        field(
          "Format",
          select("Format", formats, form.format, (format) => set(form, { format })),
        ),
        form.format === "money" &&
          field("Currency", h("input", { placeholder: "EUR", maxLength: 3, ...boundTo(form, "currency") })),
        field("Decimals", h("input", { type: "number", min: 0, ...boundTo(form, "decimals") })),
      ),
    ],
    async submit() {
      const { expr, label, format, currency, decimals } = form;
      const given = {
        expr,
        label,
        format,
        ...(format === "money" ? { currency: currency.toUpperCase() } : { currency: "", currency_attribute: "" }),
        decimals: decimals === "" ? "" : Number(decimals),
      };
      const changed = Object.entries({ ...entry, ...given }).filter(([, value]) => value !== "");
      await write(form.name.trim(), changed.length > 0 ? Object.fromEntries(changed) : undefined);
      saved?.(form.name.trim());
    },
  });
}

/** @param {Dataset} dataset @param {Section} section @param {string} name */
function removeEntry(dataset, section, name) {
  return confirm({
    title: `Remove the ${SECTIONS[section].noun} ${name}?`,
    text: "Tiles and queries that use it will fail.",
    action: "Remove",
    submit: async () => (await readEntry(dataset, section, name)).write(name, undefined),
  });
}

/** @param {Dataset} dataset @param {Section} section @param {string} name */
const editButton = (dataset, section, name) =>
  iconButton("edit", `Change ${name}`, () => attempt(() => editEntry(dataset, section, name)));

/** @param {Dataset} dataset @param {"computed" | "measures"} section @param {string} title */
function definitionsCard(dataset, section, title) {
  /** @type {Column<Defined>[]} */
  const columns = [
    { title: "Name", cell: ({ name }) => name },
    { title: "Label", cell: ({ label }) => label },
    {
      title: "Expression",
      class: "wrapped",
      cell: ({ expr, error }) => [h("code", expr), error && h("p.change.bad.wrapped", error)],
    },
    {
      title: "Actions",
      class: "row-actions",
      cell: ({ name }) => [
        editButton(dataset, section, name),
        iconButton("trash", `Remove ${name}`, () => removeEntry(dataset, section, name)),
      ],
    },
  ];
  const add = button(
    [icon("plus"), `Add a ${SECTIONS[section].noun}`],
    () => attempt(() => editEntry(dataset, section)),
    { class: "small" },
  );
  return card(
    title,
    dataset[section].length > 0 ? table(columns, dataset[section], ({ name }) => name) : nothing("None."),
    add,
  );
}

/** @param {Dataset} dataset */
function attributesCard(dataset) {
  const { key, attributes, key_attributes } = dataset;
  const notes = (/** @type {Attribute} */ { name, multi, search }) =>
    [key_attributes.includes(name) && "key", multi && "several values", search && "searched"]
      .filter(Boolean)
      .join(", ");
  /** @type {Column<Attribute>[]} */
  const columns = [
    { title: "Name", cell: ({ name }) => name },
    { title: "Label", cell: ({ label }) => label },
    { title: "Type", cell: ({ type }) => h("code", type) },
    { title: "Notes", class: "muted", cell: notes },
    { title: "Actions", class: "row-actions", cell: ({ name }) => editButton(dataset, "attributes", name) },
  ];
  return (
    attributes.length > 0 &&
    card(
      "Attributes",
      paged(`attributes ${key}`, attributes, (page) => table(columns, page), 15),
    )
  );
}

/** @param {Dataset} dataset */
export function modelCards(dataset) {
  return [
    definitionsCard(dataset, "measures", "Measures"),
    definitionsCard(dataset, "computed", "Computed attributes"),
    attributesCard(dataset),
  ];
}
