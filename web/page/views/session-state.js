// The words for a session's state.

import { element } from "../lib/dom.js";
import { clockTime, cost, lastPart, withInvisibleShown } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge, lineCounts } from "../lib/widgets.js";

/**
 * @param {Session} session
 * @returns {[words: string, tone: Tone]}
 */
export function stateOf(session) {
  if (session.host?.online === false) return ["Host offline", "neutral"];
  const tone = session.needs_person ? "attention" : "neutral";
  switch (session.state) {
    case "blocked":
      return ["Needs an answer", "attention"];
    case "limited":
      if (session.limit?.cause === "logged_out") return ["Logged out", tone];
      return [
        session.limit?.until ? `At its limit until ${clockTime(session.limit.until)}` : "At its limit",
        tone,
      ];
    case "starting":
      return ["Starting", "busy"];
    case "working":
      return ["Working", "busy"];
    case "exited":
      return [session.course === "stopped" || session.course === "reaped" ? "Stopped" : "Exited", tone];
    case "idle":
      if (session.needs_person) return ["Messages held", tone];
      return session.unread ? ["Finished", "good"] : ["Idle", tone];
    default:
      return ["State unknown", tone];
  }
}

/** @param {Session} session */
export function stateBadge(session) {
  return badge(...stateOf(session));
}

/**
 * The session's agent, branch or folder, changed lines and cost.
 * @param {Session} session
 */
export function sessionFacts(session) {
  const { agent, branch, folder, changes, usage } = session;
  const place = withInvisibleShown(branch ?? lastPart(folder));
  return element(
    "span",
    { class: "facts" },
    element("span", {}, agent),
    element("span", { class: "place", title: folder }, branch && icon("branch"), place),
    changes && changes.files > 0 && lineCounts(changes),
    usage && element("span", {}, cost(usage)),
    usage?.context_percent != null &&
      element("span", { class: "context" }, `${usage.context_percent}% of context`),
  );
}

/**
 * Changes when `stateBadge` or `sessionFacts` would draw something else.
 * @param {Session} session
 */
export function shownState(session) {
  const { shown_name, agent, branch, folder, changes, usage } = session;
  return [
    shown_name,
    stateOf(session),
    agent,
    branch,
    folder,
    changes,
    usage && cost(usage),
    usage?.context_percent,
  ];
}
