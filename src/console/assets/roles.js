// Lets an admin see the console as a role does.

import { assumedRole, assumeRole } from "./api/session.js";
import { store } from "./api/store.js";
import { set } from "./core/app.js";
import { h } from "./core/dom.js";
import { boundTo, button, field, iconButton, select } from "./ui/controls.js";
import { openDialog } from "./ui/dialog.js";
import { notice } from "./ui/feedback.js";

/** @import {Role} from "./api/types.js" */

/** @param {Role[]} roles */
function chooseRole(roles) {
  const form = { role: roles[0]?.name ?? "", typed: /** @type {Record<string, string>} */ ({}) };
  const claimNames = () => roles.find(({ name }) => name === form.role)?.claims ?? [];
  const valuesOf = (/** @type {string} */ name) =>
    (form.typed[name] ?? "")
      .split(",")
      .map((value) => value.trim())
      .filter(Boolean);
  const claimField = (/** @type {string} */ name) => {
    const input = h("input", boundTo(form.typed, name));
    return field(
      `The claim ${name}`,
      input,
      "Values, separated by commas. With none, the filter that reads it gives no rows.",
    );
  };
  const options = roles.map(({ name }) => ({ value: name, label: name }));
  return openDialog({
    title: "See the console as a role",
    action: "Show",
    body: () => [
      field(
        "Role",
        select("Role", options, form.role, (role) => set(form, { role })),
      ),
      claimNames().map(claimField),
    ],
    submit: async () =>
      assumeRole({ role: form.role, claims: Object.fromEntries(claimNames().map((name) => [name, valuesOf(name)])) }),
  });
}

export function roleButton() {
  const roles = store.session?.roles ?? [];
  return roles.length > 0 && iconButton("eye", "See as a role", () => chooseRole(roles));
}

/** It is there even if nothing else can be shown, since the role may be why. */
export function roleBanner() {
  const assumed = assumedRole();
  const stop = button("Be yourself again", () => assumeRole(undefined), { class: "small" });
  return (
    assumed &&
    h(
      "div.role-banner",
      notice("warn", ["You see the console as the role ", h("strong", assumed.role), " does."], stop),
    )
  );
}
