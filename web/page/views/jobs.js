// The jobs: work that has been delegated to an agent, and how it has ended.

import { element, whenNearScreen } from "../lib/dom.js";
import { actionButton } from "../lib/feedback.js";
import { capitalized, clockTime } from "../lib/format.js";
import { openForm } from "../lib/modal.js";
import { badge, emptyState, field, literalInput, output, withCode } from "../lib/widgets.js";
import { postOnce, request, withQuery } from "../state/api.js";
import { mayWrite } from "../state/device.js";
import { findSession } from "../state/overview.js";
import { cachedText } from "../state/texts.js";
import { listPage, sessionLink, sessionMenu } from "./list-page.js";

/** @type {Record<Job["state"], [words: string, tone: Tone]>} */
const STATES = {
  waiting: ["Waiting", "neutral"],
  preparing: ["Preparing", "busy"],
  halted: ["Needs approval", "attention"],
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  checking: ["Checking", "busy"],
  completed: ["Completed", "good"],
  error: ["Failed", "bad"],
  cancelled: ["Cancelled", "neutral"],
};

/** @param {() => Promise<void>} refresh */
function openJobForm(refresh) {
  const { menu, chosen } = sessionMenu();
  const brief = element("textarea", { rows: 4, required: true });
  const check = literalInput();
  const submit = async () => {
    const { target, socket } = chosen();
    await postOnce(withQuery("/jobs", { socket }), {
      target,
      brief: brief.value,
      check: check.value.trim() || null,
    });
    refresh();
  };
  const help = "Optional. A command that must pass in the agent's folder, such as `make test`.";
  const content = [field("Session", menu), field("What to do", brief), field("Check", check, help)];
  openForm({ title: "Run a job", content, action: "Run", submit });
}

/**
 * @param {string} label
 * @param {string | null} text
 */
function folded(label, text) {
  return text && element("details", {}, element("summary", {}, label), output(text, label));
}

/**
 * The start of what the job asks for. It is fetched when the card comes near the screen.
 * @param {Job} job
 */
function briefOf({ id }) {
  const paragraph = element("p", { class: "excerpt" });
  whenNearScreen(paragraph, async () => {
    const brief = await cachedText(`/jobs/${id}/brief`).catch(() => "");
    paragraph.textContent = brief.slice(0, 1000);
  });
  return paragraph;
}

/**
 * @param {Job} job
 * @param {() => Promise<void>} refresh
 */
function jobCard(job, refresh) {
  const act = (/** @type {string} */ verb) => () => postOnce(`/jobs/${job.id}/${verb}`).then(refresh);
  const remarks = [
    job.asking && `The agent asks: ${job.asking}`,
    job.detail,
    job.report,
    job.unknown && "The job's text may have reached the agent.",
  ];
  const canAct = mayWrite() && !job.ended_at;
  return element(
    "li",
    { class: "card" },
    element(
      "div",
      { class: "card-title" },
      sessionLink(job.session, job.session_id),
      badge(...STATES[job.state]),
    ),
    briefOf(job),
    remarks.map((remark) => remark && element("p", {}, withCode(capitalized(remark)))),
    folded("The agent's answer", job.reply),
    folded("The check's output", job.check_output),
    element(
      "div",
      { class: "facts" },
      element("code", {}, job.id),
      element("span", {}, clockTime(job.created_at)),
      job.check && element("span", {}, "check: ", element("code", {}, job.check)),
      canAct && job.state === "halted" && actionButton("Approve", act("approve"), "small"),
      canAct && actionButton("Cancel", act("cancel"), "small"),
    ),
  );
}

/** @param {AbortSignal} signal */
export function jobsView(signal) {
  /** @param {() => Promise<void>} refresh */
  const fetchCards = async (refresh) => {
    /** @type {Job[]} */
    const jobs = await request("/jobs", { signal });
    const openFirst = jobs.reverse().sort((job, other) => Number(!other.ended_at) - Number(!job.ended_at));
    return openFirst.map((job) => {
      const hasSession = Boolean(job.session_id && findSession(job.session_id));
      return { key: job.id, version: [job, hasSession], draw: () => jobCard(job, refresh) };
    });
  };
  const empty = () =>
    emptyState(
      "jobs",
      "No jobs",
      "A job is work that ackmux follows to its end, and can check with a command.",
    );
  return listPage(signal, { title: "Jobs", action: "Run a job", add: openJobForm, fetchCards, empty });
}
