// Starts one dashboard, without the console's frame, inside another page.

import { takeTokensFrom } from "./api/handed-token.js";
import { findDataset, isInTouch, store } from "./api/store.js";
import { connect } from "./api/sync.js";
import { mount } from "./core/app.js";
import { h } from "./core/dom.js";
import { capitalised } from "./core/format.js";
import { dashboardBody, dashboardFreshness } from "./dashboard/index.js";
import { blank, guarded, outageNotice } from "./ui/feedback.js";
import { pageHead } from "./ui/layout.js";
import { listenToPage } from "./ui/page.js";
import { toasts } from "./ui/toast.js";

const KEY = location.pathname.split("/").at(-1);

function dashboardView() {
  const dashboard = store.dashboards.find(({ key }) => key === KEY);
  const dataset = findDataset(dashboard?.dataset);
  if (!dashboard || !dataset) {
    const refusal = store.refused.find(({ key }) => key === dashboard?.dataset)?.error.message;
    return blank(
      "No such dashboard",
      capitalised(refusal ?? `There is no dashboard “${KEY}”, or the token does not allow it.`),
    );
  }
  document.title = dashboard.title ?? dashboard.key;
  return [pageHead(document.title, dashboardFreshness(dashboard, dataset)), dashboardBody(dashboard, dataset)];
}

function app() {
  if (store.phase !== "ready") {
    const waiting = h("p.loading", h("span.spinner"), "Waiting for the page around this one…");
    return h("main.gate", store.problem ? blank("The dashboard cannot be shown", capitalised(store.problem)) : waiting);
  }
  const page = guarded(dashboardView);
  return [h("main.page", { class: !isInTouch() && "stale" }, outageNotice(), page), toasts()];
}

const { origins = "", needsToken } = document.body.dataset;
listenToPage();
mount(app);
if (needsToken === "true") takeTokensFrom(origins.split(" "));
else connect();
