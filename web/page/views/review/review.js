// The changes tab: a session's diff by file, and the actions that finish a review.

import { element, fill, whenNearScreen } from "../../lib/dom.js";
import { actionButton } from "../../lib/feedback.js";
import { counted, withInvisibleShown } from "../../lib/format.js";
import { emptyState, errorState, lineCounts, loadingState } from "../../lib/widgets.js";
import { request, sessionPath } from "../../state/api.js";
import { mayWrite } from "../../state/device.js";
import { overviewChanges } from "../../state/overview.js";
import { openReviewForm, ReviewComments } from "./comments.js";
import { fileDiff } from "./file.js";
import { mergeStatus, openMergeForm, openPullRequestForm } from "./merge.js";

/** The files are drawn in groups of this size, each when the one before it has been scrolled through. */
const FILES_AT_ONCE = 20;
/** Each patch costs the daemon a run of git, and the browser one of its six connections. */
const PATCHES_AT_ONCE = 2;

/**
 * Returns a function that fetches one file's patch, in turn with the other files.
 * @param {AbortSignal} signal
 * @param {() => Session} session
 */
function patchFetcher(signal, session) {
  /** @type {Promise<unknown>[]} */
  const latest = [];
  // Git would otherwise read `*` or a leading `:` in a file's name as a pattern.
  const literal = (/** @type {string | null} */ path) => path && `:(literal)${path}`;
  return (/** @type {ChangedFile} */ file) => {
    const query = { path: literal(file.path), old_path: literal(file.old_path) };
    const turn = latest.length < PATCHES_AT_ONCE ? null : latest.shift();
    /** @type {Promise<Diff>} */
    const patch = Promise.resolve(turn).then(() =>
      request(sessionPath(session(), "diff", query), { signal }),
    );
    latest.push(patch.catch(() => {}));
    return patch;
  };
}

/** @param {Diff} diff */
function diffSummary({ branch, base, stat, commits }) {
  const commitList = commits.map(({ id, subject }) =>
    element("li", {}, element("code", {}, id.slice(0, 7)), " ", withInvisibleShown(subject)),
  );
  return element(
    "div",
    { class: "diff-summary" },
    element(
      "p",
      {},
      element("strong", {}, counted(stat.files, "file")),
      " ",
      lineCounts(stat),
      ` on ${branch}`,
      base && `, against ${base}`,
    ),
    commits.length > 0 &&
      element(
        "details",
        {},
        element("summary", {}, counted(commits.length, "commit")),
        element("ul", {}, commitList),
      ),
    mayWrite() && element("p", { class: "muted" }, "Choose a line to comment on it."),
  );
}

/**
 * @param {Session} session
 * @returns {HTMLElement | null} Why the session has no diff here, if that is so.
 */
function whyNoDiff({ host, branch }) {
  if (host)
    return emptyState(
      "changes",
      `This session is on ${host.name}`,
      "Its changes can be reviewed and merged only on that host.",
    );
  const words =
    "So its work cannot be told from anyone else's. Start an agent with a worktree to review and merge here.";
  return branch ? null : emptyState("changes", "This session has no worktree", words);
}

/**
 * @param {AbortSignal} signal
 * @param {() => Session} session
 */
export function reviewTab(signal, session) {
  const content = element("div", { class: "column wide" });
  const panel = element("section", { class: "panel", tabindex: 0, "aria-label": "Changes" }, content);
  const actions = element("div", { class: "buttons review-actions" });
  const obstacle = whyNoDiff(session());
  if (obstacle) {
    content.append(obstacle);
    return { panel, actions };
  }

  const comments = new ReviewComments(session().id);
  const fetchPatch = patchFetcher(signal, session);
  const files = element("div", { class: "diff-files" }, loadingState("the changes"));
  // The diff is not replaced by itself, because lines would move under the person who is reading them.
  const outdated = element(
    "div",
    { class: "callout busy outdated", hidden: true },
    "The agent may have changed more.",
    actionButton("Refresh", showDiff, "small"),
  );
  let shownAt = session().changed_at;
  /** @type {string[]} The diff's size, as the overview had it and as the diff itself has it. */
  let knownSizes = [];

  /** @param {ChangedFile[]} remaining */
  function appendFiles(remaining) {
    const [group, rest] = [remaining.slice(0, FILES_AT_ONCE), remaining.slice(FILES_AT_ONCE)];
    files.append(...group.map((file) => fileDiff(file, () => fetchPatch(file), comments)));
    if (rest.length === 0) return;
    const more = files.appendChild(element("p", { class: "muted" }, `${counted(rest.length, "more file")}…`));
    whenNearScreen(more, () => {
      more.remove();
      appendFiles(rest);
    });
  }

  async function showDiff() {
    try {
      const { changed_at, changes } = session();
      /** @type {Diff} */
      const diff = await request(sessionPath(session(), "diff", { stat: true }), { signal });
      [shownAt, knownSizes] = [changed_at, [changes, diff.stat].map((size) => JSON.stringify(size))];
      outdated.hidden = true;
      fill(
        files,
        diff.files.length > 0
          ? diffSummary(diff)
          : emptyState("changes", "No changes yet", `${diff.branch} is as it was at the start.`),
      );
      appendFiles(diff.files);
    } catch (error) {
      fill(files, errorState(error, actionButton("Try again", showDiff)));
    }
  }

  overviewChanges.follow(signal, () => {
    const { changed_at, changes } = session();
    const hasMoved = changed_at !== shownAt || !knownSizes.includes(JSON.stringify(changes));
    if (knownSizes.length > 0 && hasMoved) outdated.hidden = false;
  });
  showDiff();
  content.append(outdated, files);

  const send = actionButton("", () => openReviewForm(session(), comments, showDiff), "primary");
  comments.changes.follow(signal, () => {
    const { length } = comments.all();
    send.hidden = length === 0;
    send.textContent = `Send ${counted(length, "comment")}`;
  });
  const pullRequest = actionButton("Pull request", () => openPullRequestForm(session()));
  if (mayWrite())
    actions.append(
      pullRequest,
      actionButton("Merge", () => openMergeForm(session())),
      send,
    );
  return { panel, actions: element("div", {}, mergeStatus(signal, session().id), actions) };
}
