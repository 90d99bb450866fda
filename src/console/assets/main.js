// Starts the console, and draws the frame around the page that the address names.

import { signOut, start } from "./api/session.js";
import { isInTouch, store } from "./api/store.js";
import { mount } from "./core/app.js";
import { h } from "./core/dom.js";
import { href, route } from "./core/route.js";
import { roleBanner, roleButton } from "./roles.js";
import { SECTIONS } from "./sections.js";
import { signInPage } from "./sign-in.js";
import { button, iconButton } from "./ui/controls.js";
import { closeDialogs, dialogs } from "./ui/dialog.js";
import { blank, guarded, outageNotice } from "./ui/feedback.js";
import { tabs } from "./ui/layout.js";
import { listenToPage } from "./ui/page.js";
import { followTheme, themeButton } from "./ui/theme.js";
import { attempt, toasts } from "./ui/toast.js";

/** @param {string} current */
function topBar(current) {
  const links = SECTIONS.filter((section) => section.allowed()).map(({ name, label }) => ({
    label,
    href: href([name]),
    current: name === current,
  }));
  const logo = h("img", { src: "console/icon.svg", alt: "", width: 24, height: 24 });
  return h(
    "header.top-bar",
    button("Skip to content", () => document.querySelector("main")?.focus(), { class: "skip" }),
    h("a.brand", { href: href([]), title: `Liveset ${store.session?.version}` }, logo, h("span", "Liveset")),
    tabs("Sections", links),
    h(
      "div.actions",
      themeButton(),
      roleButton(),
      store.session?.auth && [
        h("span.caller", store.session.name),
        iconButton("leave", "Sign out", () => attempt(signOut)),
      ],
    ),
  );
}

/** @param {HTMLElement} main */
function arrive(main) {
  scrollTo(0, 0);
  if (history.length > 1 && document.activeElement === document.body) main.focus({ preventScroll: true });
}

function gate() {
  closeDialogs();
  if (store.phase === "signed-out") return signInPage();
  if (store.problem) return h("main.gate", blank("Liveset is not answering", `${store.problem} Trying again…`));
  return h("main.gate", { "aria-busy": true }, h("span.spinner"));
}

function app() {
  if (store.phase !== "ready") return [roleBanner(), gate()];
  const [name = store.dashboards.length > 0 ? "dashboards" : "explore", ...rest] = route().path;
  const section = SECTIONS.find((known) => known.name === name && known.allowed());
  document.title = [rest.findLast((part) => part !== "edit"), section?.label, "Liveset"].filter(Boolean).join(" · ");
  const home = h("a.button", { href: href([]) }, "Go to the start");
  const missing = blank("No such page", "The address is wrong, or your token does not allow it.", home);
  const page = guarded(() => section?.page(rest) ?? missing);
  const props = { key: [name, ...rest].join("/"), class: !isInTouch() && "stale", tabindex: -1, created: arrive };
  return [topBar(name), roleBanner(), h("main.page", props, outageNotice(), page), guarded(dialogs), toasts()];
}

addEventListener("hashchange", closeDialogs);
listenToPage();
followTheme();
mount(app);
start();
