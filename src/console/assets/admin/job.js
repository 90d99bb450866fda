// One job: its steps as they happen, and what can be done with it.

import { get, send } from "../api/client.js";
import { resource } from "../api/resource.js";
import { latest, store } from "../api/store.js";
import { h } from "../core/dom.js";
import { capitalised, duration, exact, moment } from "../core/format.js";
import { button } from "../ui/controls.js";
import { confirm } from "../ui/dialog.js";
import { awaited, notice, progress, when } from "../ui/feedback.js";
import { icon } from "../ui/icons.js";
import { card, facts, pageHead } from "../ui/layout.js";
import { attempt } from "../ui/toast.js";
import { awaitsRetry, jobBadges, jobDuration, jobKind, loadsOf, partState } from "./jobs.js";
import { loadReport } from "./load-report.js";

/** @import {Job, Step} from "../api/types.js" */
/** @import {IconName} from "../ui/icons.js" */

/** @type {Record<string, IconName>} */
const MARKS = {
  succeeded: "check",
  failed: "close",
  skipped: "minus",
  held: "pause",
  objected: "close",
  overridden: "alert",
  stopped: "minus",
};

/** Whether a check held it, and not a request for a review. @param {Job} job */
function failedCheck({ state, hold, error }) {
  const reason = hold?.reason ?? (state === "held" ? error : null);
  return reason !== null && reason.code !== "held";
}

/** What became of a job that was held, if someone has decided. @param {Job} job */
function decision({ state, hold, error, steps }) {
  if (!hold?.decided_by || state === "held") return null;
  // A job that was published and then stopped has a later step that was cut short.
  const wasStopped = steps.some((step) => step.name !== "check" && step.state === "failed");
  return error?.code === "cancelled" && !wasStopped ? "discarded" : "published";
}

/** A job's steps do not say where it waits, or that it went on despite a check. @param {Job} job @param {Step} step */
function shownState(job, step) {
  if (step.name === "check" && failedCheck(job)) return decision(job) === "published" ? "overridden" : "objected";
  if (step.name === "swap" && job.state === "held") return "held";
  return partState(job, step);
}

/** @param {Job} job @param {Step} step */
function stepView(job, step) {
  const state = shownState(job, step);
  const mark = MARKS[state];
  const percent = state === "running" && step.name === "build" && job.progress !== null && `${job.progress}%`;
  return h(
    "li.step",
    { key: step.name, class: state, "aria-label": `${step.name}: ${state}` },
    h("span.mark", state === "running" ? h("span.spinner") : mark && icon(mark)),
    h("strong", capitalised(step.name)),
    h("span.hint", state === "succeeded" ? duration(step.ms) : percent || capitalised(state)),
  );
}

/** @param {Job} job @param {"publish" | "cancel" | "resume"} verb */
const steer = (job, verb) => send("POST", `jobs/${job.id}/${verb}`);

/** @param {Job} job */
function publish(job) {
  const changed = loadsOf(job).filter((load) => load.generation);
  const text = changed.map(
    (load) => `${load.dataset} goes from ${exact(load.rows_before ?? 0)} rows to ${exact(load.rows_after ?? 0)}. `,
  );
  return confirm({
    title: `Publish job ${job.id}?`,
    text: [text, failedCheck(job) && "It failed a check, and will go live all the same."],
    action: "Publish",
    danger: failedCheck(job),
    submit: () => steer(job, "publish"),
  });
}

/** @param {Job} job @param {string} action @param {string} text */
function cancel(job, action, text) {
  return confirm({
    title: `${action} job ${job.id}?`,
    text,
    action,
    dismiss: "Keep it",
    submit: () => steer(job, "cancel"),
  });
}

/** @param {Job} job */
function actions(job) {
  if (job.state === "held") {
    return [
      button("Discard", () => cancel(job, "Discard", "What it built is deleted. The live data stays as it is.")),
      button([icon("check"), "Publish"], () => publish(job), { class: "primary" }),
    ];
  }
  if (awaitsRetry(job)) return button("Stop", () => cancel(job, "Stop", "It will not be tried again."));
  if (job.state === "queued" || job.state === "running") {
    return button("Stop", () => cancel(job, "Stop", "What it has built so far is thrown away."));
  }
  return [
    job.keeps_upload && button("Discard", () => cancel(job, "Discard", "The rows that were pushed are deleted.")),
    job.resumable && button([icon("play"), "Resume"], () => attempt(() => steer(job, "resume")), { class: "primary" }),
  ];
}

/** @param {Job} job */
function outcome(job) {
  const { state, error } = job;
  if (awaitsRetry(job)) return notice("warn", "It failed, and waits to be tried again. Other jobs run meanwhile.");
  if (!error || decision(job) === "discarded") return null;
  if (error.code === "held") return notice("warn", "Held for review. The live data stays as it is until you publish.");
  const heading = h(
    "p",
    h("strong", state === "failed" ? "The job failed" : capitalised(state)),
    " ",
    h("code", error.code),
  );
  return notice(state === "failed" ? "bad" : "warn", [heading, h("p", error.message)]);
}

/** Why a job that no longer waits was held, and who decided. @param {Job} job */
function pastHold(job) {
  const { hold } = job;
  if (!hold || job.state === "held") return null;
  const { reason, decided_by, decided_at } = hold;
  const decided = decision(job);
  return card(
    "Hold",
    facts([
      ["Why it was held", failedCheck(job) ? [h("code", reason.code), " ", reason.message] : "A review was asked for."],
      decided ? [`${capitalised(decided)} by`, decided_by] : ["Decided by", "Nobody"],
      ["Decided at", decided_at ? moment(decided_at) : "–"],
    ]),
    null,
    { class: "hold" },
  );
}

/** @param {Job} job */
function jobView(job) {
  const details = [
    jobBadges(job),
    h("span", `${jobKind(job)}, ${job.mode}`),
    h("span", "Submitted ", when(job.submitted_at), ` by ${job.submitted_by}`),
    job.finished_at && job.started_at && h("span", `Took ${jobDuration(job)}`),
  ];
  const timeline = h(
    "ol.timeline",
    job.steps.map((step) => stepView(job, step)),
  );
  return h(
    "div.stack",
    pageHead(`Job ${job.id}`, details, actions(job)),
    outcome(job),
    job.warnings.map((warning) => notice("warn", warning)),
    pastHold(job),
    card("Steps", timeline, job.state === "running" && progress(job.progress)),
    loadsOf(job).map((load, index) => loadReport(job, load, `${job.id}/${index}`)),
  );
}

/** @param {number} id */
export function jobPage(id) {
  const state = resource(`job ${id}`, store.jobsVersion, (signal) => get(`jobs/${id}`, signal));
  return awaited(state, (job) => jobView(latest(job)));
}
