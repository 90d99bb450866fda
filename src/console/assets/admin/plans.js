// Plans: where their schedules stand, and running or pausing them.

import { get, send } from "../api/client.js";
import { resource } from "../api/resource.js";
import { findDataset, store } from "../api/store.js";
import { h } from "../core/dom.js";
import { joined, moment } from "../core/format.js";
import { href } from "../core/route.js";
import { button } from "../ui/controls.js";
import { confirm } from "../ui/dialog.js";
import { attempt, awaited, badge, blank, notice, when } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card, facts, pageHead } from "../ui/layout.js";
import { jobLink, showJob } from "./jobs.js";
import { sourcesPhrase, sparesSources } from "./sources.js";

/** @import {Plan} from "../api/types.js" */

/** @param {Plan["steps"][number]} step */
function resetSubject({ dataset, sources }) {
  const described = findDataset(dataset);
  return described && sources && sparesSources(described, sources)
    ? `${sourcesPhrase(sources)} of ${dataset}`
    : dataset;
}

/** @param {Plan["steps"][number]} step */
function stepDetails({ type, sources, reset, optional }) {
  const kind = sources?.length ? `${type} from ${joined(sources)}` : type;
  return [kind, reset && "reset", optional && "optional"].filter(Boolean).join(", ");
}

/** @param {Plan} plan */
function run({ key, steps }) {
  const submit = () => send("POST", `plans/${key}/runs`).then(showJob);
  const reset = steps.filter((step) => step.reset).map(resetSubject);
  if (reset.length === 0) return attempt(submit);
  const text = `It resets ${joined(reset)}, dropping the rows, history and last runs there.`;
  return confirm({ title: `Run ${key}?`, text, action: "Reset and run", submit });
}

/** @param {Plan} plan @param {() => void} changed */
function planCard(plan, changed) {
  const { key, schedule, paused, skipped } = plan;
  const toggle = () => attempt(() => send("POST", `plans/${key}/${paused ? "resume" : "pause"}`).then(changed));
  const steps = plan.steps.map((step) =>
    h(
      "li",
      h("a", { href: href(["admin", "datasets", step.dataset]) }, step.dataset),
      h("span.muted", ` ${stepDetails(step)}`),
    ),
  );
  const content = [
    skipped && notice("warn", ["A run was skipped ", when(skipped.at), `: ${skipped.reason}`]),
    facts([
      ["State", badge(paused ? "paused" : schedule ? "scheduled" : "manual")],
      ["Schedule", schedule ? [h("code", schedule), ` ${plan.timezone}`] : "None"],
      ["Next run", plan.next_run ? [moment(plan.next_run), h("span.muted", " · ", when(plan.next_run))] : "–"],
      ["Latest run", plan.last_job === null ? "None" : jobLink(plan.last_job)],
      ["Last runs", plan.micro ? "Its own (micro)" : "The datasets’ own"],
      ["Retries", plan.retries > 0 ? `Up to ${plan.retries} after a failure` : "None"],
      ["Steps", h("ol.plan-steps", steps)],
    ]),
  ];
  return card(key, content, [
    schedule && button(paused ? "Resume" : "Pause", toggle, { class: "small" }),
    button([icon("play"), "Run now"], () => run(plan), { class: "small primary" }),
  ]);
}

export function plansPage() {
  const state = resource("plans", store.jobsVersion, (signal) => get("plans", signal));
  const list = awaited(state, (/** @type {{plans: Plan[]}} */ { plans }) => {
    if (plans.length > 0)
      return h(
        "div.pair.plans",
        plans.map((plan) => planCard(plan, () => state.reload())),
      );
    return blank("No plans yet", [
      "A plan is a file, ",
      h("code", "config/plans/KEY.toml"),
      ", that lists loads and a schedule.",
    ]);
  });
  return [pageHead("Plans", "Loads that run together and swap in as one"), list];
}
