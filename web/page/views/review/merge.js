// Starts a merge or a pull request, and shows how far each has got.

import { element, updateChildren } from "../../lib/dom.js";
import { actionButton, showError, showSuccess } from "../../lib/feedback.js";
import { capitalized } from "../../lib/format.js";
import { openForm } from "../../lib/modal.js";
import {
  checkboxField,
  dropDown,
  externalLink,
  field,
  literalInput,
  output,
  withCode,
} from "../../lib/widgets.js";
import { postOnce, sessionPath } from "../../state/api.js";
import { mayWrite } from "../../state/device.js";
import { detailsOf, findSession, overviewChanges, requireSession } from "../../state/overview.js";

/** @param {Session} session */
export function openMergeForm(session) {
  const strategy = dropDown([
    ["", "The project's choice, or else squash"],
    ["squash", "Squash into one commit"],
    ["rebase", "Rebase the commits"],
    ["merge", "Make a merge commit"],
  ]);
  const check = literalInput({ placeholder: "The project's check, if it has one" });
  const keep = element("input", { type: "checkbox" });
  const explanation =
    "Uncommitted work, a conflict or a failed check goes back to the agent. The branch moves only to a commit that has passed.";
  const content = [
    element("p", { class: "muted" }, explanation),
    field("Strategy", strategy),
    field("Check", check, "A command that must pass on the merged tree, such as `make test`."),
    checkboxField(keep, "Keep the session and its worktree afterwards"),
  ];
  const submit = () => {
    const options = {
      strategy: strategy.value || null,
      check: check.value.trim() || null,
      keep: keep.checked,
    };
    return postOnce(sessionPath(requireSession(session), "merge"), options);
  };
  openForm({
    title: `Merge ${session.branch} into ${session.base ?? "its base"}`,
    content,
    action: "Merge",
    submit,
  });
}

/** @param {Session} session */
export function openPullRequestForm(session) {
  const title = element("input", { placeholder: "The subject of the first commit" });
  const body = element("textarea", { rows: 4, placeholder: "The rest of the commits' messages" });
  const draft = element("input", { type: "checkbox" });
  const content = [
    element(
      "p",
      { class: "muted" },
      `This pushes ${session.branch}. If it has a pull request, that one is updated.`,
    ),
    field("Title", title),
    field("Description", body),
    checkboxField(draft, "Open it as a draft"),
  ];
  const submit = async () => {
    const options = {
      title: title.value.trim() || null,
      body: body.value.trim() || null,
      draft: draft.checked,
    };
    /** @type {{url: string, created: boolean, warnings: string[]}} */
    const { url, created, warnings } = await postOnce(sessionPath(requireSession(session), "pr"), options);
    showSuccess(created ? "Opened the pull request" : `Pushed to ${url}`);
    warnings.forEach(showError);
  };
  openForm({ title: "Open a pull request", content, action: "Push and open", submit });
}

/**
 * @param {Merge} merge
 * @returns {[words: string, tone: Tone]}
 */
function mergeHeadline({ state, into, commit, previous, check }) {
  if (state === "merged" && commit === previous) return [`${into} had all of this work already`, "good"];
  /** @type {Record<Merge["state"], [string, Tone]>} */
  const headlines = {
    waiting: [`Waiting to merge into ${into}`, "busy"],
    checking: [`Checking the merge into ${into}`, "busy"],
    fixing: ["The agent is fixing a problem with the merge", "busy"],
    moving: [`Moving ${into}`, "busy"],
    cleaning_up: [`${into} has the work. Cleaning up`, "busy"],
    merged: [
      `Merged into ${into} as ${commit?.slice(0, 10)}, ${check ? "and the check passed" : "with no check"}`,
      "good",
    ],
    error: [`Not merged into ${into}`, "bad"],
    cancelled: ["The merge was cancelled", "neutral"],
  };
  return headlines[state];
}

/**
 * @param {Merge} merge
 * @param {number} sessionId
 */
function mergeCallout(merge, sessionId) {
  const [words, tone] = mergeHeadline(merge);
  const session = findSession(sessionId);
  const canCancel = mayWrite() && ["waiting", "checking", "fixing"].includes(merge.state);
  return element(
    "div",
    { class: `callout ${tone}` },
    element("strong", {}, words),
    [merge.detail, ...merge.warnings].map((line) => line && element("p", {}, withCode(capitalized(line)))),
    merge.state !== "merged" && merge.output && output(merge.output, "What went wrong"),
    canCancel &&
      session &&
      actionButton(
        "Cancel the merge",
        () => postOnce(sessionPath(requireSession(session), "merge/cancel")),
        "small",
      ),
  );
}

/** @param {NonNullable<SessionDetails["pull_request"]>} pullRequest */
function pullRequestCallout({ url, stage }) {
  const isFollowed = stage !== null && stage !== "closing";
  return element(
    "div",
    { class: "callout" },
    element("strong", {}, "Pull request"),
    externalLink(url, url),
    element(
      "p",
      {},
      isFollowed
        ? "It is open. Its reviews and failed checks go to the agent."
        : "ackmux is not following it.",
    ),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {number} sessionId
 */
export function mergeStatus(signal, sessionId) {
  const holder = element("div", { class: "merge-status", role: "status" });
  overviewChanges.follow(signal, () => {
    const { merge, pull_request } = detailsOf(sessionId) ?? {};
    updateChildren(holder, [
      merge && { key: "merge", version: merge, draw: () => mergeCallout(merge, sessionId) },
      pull_request && {
        key: "pull request",
        version: pull_request,
        draw: () => pullRequestCallout(pull_request),
      },
    ]);
  });
  return holder;
}
