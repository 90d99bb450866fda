// Asks for a token, when the server has an `[auth]` section.

import { signIn } from "./api/session.js";
import { store } from "./api/store.js";
import { local, set } from "./core/app.js";
import { h } from "./core/dom.js";
import { capitalised } from "./core/format.js";
import { choice, field, submitting } from "./ui/controls.js";
import { notice } from "./ui/feedback.js";

export function signInPage() {
  const form = local("sign in", () => ({ token: "", lasting: false }));
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    created: (element) => element.focus(),
    oninput: (event) => set(form, { token: event.currentTarget.value.trim() }),
  });
  return h(
    "main.gate",
    h(
      "form.card",
      { onsubmit: submitting(() => signIn(form.token, form.lasting)) },
      h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", "Sign in to Liveset"),
      field("Token", input, "The admin token, the read token or a JWT."),
      choice("checkbox", "Stay signed in on this device", null, {
        onchange: (event) => set(form, { lasting: event.currentTarget.checked }),
      }),
      store.problem && notice("bad", `${capitalised(store.problem)}.`),
      h("button.button.primary", { type: "submit" }, "Sign in"),
    ),
  );
}
