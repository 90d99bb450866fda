// Plans: where their schedules stand, and running or pausing them.

import { get, send } from "../api/client.js";
import { resource } from "../api/resource.js";
import { unlessCancelled } from "../api/starting.js";
import { findDataset, latest, store } from "../api/store.js";
import { local, set } from "../core/app.js";
import { h } from "../core/dom.js";
import { joined, moment } from "../core/format.js";
import { href } from "../core/route.js";
import { button } from "../ui/controls.js";
import { confirm } from "../ui/dialog.js";
import { awaited, badge, blank, notice, when } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card, facts, pageHead } from "../ui/layout.js";
import { attempt } from "../ui/toast.js";
import { discardsHeld, forces, goesOffline } from "./consequences.js";
import { fileLink, newFileButton } from "./file.js";
import { jobBadges, jobLink, showJob } from "./jobs.js";
import { sourcesPhrase, sparesSources } from "./sources.js";

/** @import {Job, Plan} from "../api/types.js" */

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
function consequences({ steps }) {
  const reset = steps.filter((step) => step.reset).map(resetSubject);
  const others = steps.flatMap((step) => {
    const dataset = findDataset(step.dataset);
    return dataset ? [step.force && forces(dataset), goesOffline(dataset, step), discardsHeld(dataset)] : [];
  });
  const resets = reset.length > 0 && `It resets ${joined(reset)}, dropping the rows, history and last runs there. `;
  return [...new Set([resets, ...others])].filter(Boolean);
}

/** @param {Plan} plan */
function runButton(plan) {
  const state = local(`run ${plan.key}`, () => ({ busy: false }));
  const submit = (cancelled = new AbortController().signal) =>
    unlessCancelled(send("POST", `plans/${plan.key}/runs`), cancelled).then(showJob);
  const run = async () => {
    if (state.busy) return;
    const text = consequences(plan);
    const action = plan.steps.some(({ reset }) => reset) ? "Reset and run" : "Run";
    set(state, { busy: true });
    await (text.length > 0 ? confirm({ title: `Run ${plan.key}?`, text, action, submit }) : attempt(submit));
    set(state, { busy: false });
  };
  return button([icon("play"), "Run now"], run, { class: "small primary", "aria-disabled": state.busy });
}

/** @param {number} id */
function latestRun(id) {
  const state = resource(`latest run ${id}`, store.jobsVersion, (signal) => get(`jobs/${id}`, signal));
  /** @type {Job | undefined} */
  const job = state.value && latest(state.value);
  return h("span.inline-list", jobLink(id), job && jobBadges(job), job?.error && h("span.muted", job.error.message));
}

/** @param {Plan} plan */
function stateOf({ paused, skipped, schedule }) {
  if (paused) return "paused";
  if (skipped) return "run skipped";
  return schedule ? "scheduled" : "manual";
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
      ["State", badge(stateOf(plan))],
      ["Schedule", schedule ? [h("code", schedule), ` ${plan.timezone}`] : "None"],
      ["Next run", plan.next_run ? [moment(plan.next_run), h("span.muted", " · ", when(plan.next_run))] : "–"],
      ["Latest run", plan.last_job === null ? "None" : latestRun(plan.last_job)],
      ["Last runs", plan.micro ? "Its own (micro)" : "The datasets’ own"],
      ["Retries", plan.retries > 0 ? `Up to ${plan.retries} after a failure` : "None"],
      ["Steps", h("ol.plan-steps", steps)],
    ]),
  ];
  return card(key, content, [
    schedule && button(paused ? "Resume" : "Pause", toggle, { class: "small" }),
    fileLink("plans", key, { class: "small" }),
    runButton(plan),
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
  return [pageHead("Plans", "Loads that run together and swap in as one", newFileButton("plans", "New plan")), list];
}
