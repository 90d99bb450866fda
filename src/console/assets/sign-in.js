// Leads to the provider, or asks for a token, when the server has an `[auth]` section.

import { ApiError, addressOf } from "./api/client.js";
import { resource } from "./api/resource.js";
import { signIn, signOn } from "./api/session.js";
import { store } from "./api/store.js";
import { local, set } from "./core/app.js";
import { h } from "./core/dom.js";
import { capitalised } from "./core/format.js";
import { button, choice, field, submitting } from "./ui/controls.js";
import { awaited, notice } from "./ui/feedback.js";

/** @param {boolean} isOnlyWay */
function tokenForm(isOnlyWay) {
  const form = local("sign in", () => ({ token: "", lasting: false }));
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    created: (element) => isOnlyWay && element.focus(),
    oninput: (event) => set(form, { token: event.currentTarget.value.trim() }),
  });
  return h(
    "form.stack",
    { onsubmit: submitting(() => signIn(form.token, form.lasting)) },
    field("Token", input, "The admin token, the read token or a JWT."),
    choice("checkbox", "Stay signed in on this device", null, {
      onchange: (event) => set(form, { lasting: event.currentTarget.checked }),
    }),
    h("button.button", { type: "submit", class: isOnlyWay && "primary" }, "Sign in"),
  );
}

/** @param {AbortSignal} signal @returns {Promise<{sign_on: boolean}>} */
function readMethods(signal) {
  return fetch(addressOf("auth/methods"), { signal })
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .catch(() => Promise.reject(new ApiError(0)));
}

export function signInPage() {
  const ways = awaited(resource("ways to sign in", null, readMethods), ({ sign_on }) => {
    if (!sign_on) return tokenForm(true);
    const byToken = h("details.more", h("summary", "Use a token instead"), tokenForm(false));
    return h("div.stack", button("Sign in with your organisation", signOn, { class: "primary" }), byToken);
  });
  return h(
    "main.gate",
    h(
      "div.card.sign-in",
      h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", "Sign in to Liveset"),
      store.problem && notice("bad", `${capitalised(store.problem)}.`),
      ways,
    ),
  );
}
